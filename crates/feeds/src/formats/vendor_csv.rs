//! Tables of indicators from vendors and researchers, recognised by the names that they commonly give their columns.

use hostintel_model::{FeedType, Label, Locator, Marks};

use crate::entry::{Draft, Entry, Fault};
use crate::layout::{Field, Kind, Layout, same_letters};
use crate::record::Record;
use crate::{Format, tlp, values};

#[rustfmt::skip]
pub static LAYOUT: Layout = Layout {
    format: Format::Csv,
    fields: &[
        Field(Kind::Text, &["indicator", "indicator_value", "ioc_value", "ioc", "observable", "value"]),
        Field(Kind::Text, &["domain", "domain_name", "fqdn", "host", "hostname", "c2"]),
        Field(Kind::Text, &["url"]),
        Field(Kind::Text, &["ip", "ip_address", "ipv4", "ipv6"]),
        Field(Kind::Text, &["indicator_type", "ioc_type", "type"]),
        Field(Kind::List, &["classification", "category", "threat_type", "threat", "label", "labels", "tag", "tags"]),
        Field(Kind::List, &[
            "verdict", "disposition", "reputation", "status", "action", "description", "comment", "note", "notes",
        ]),
        Field(Kind::Scalar, &["to_ids", "block", "is_malicious", "malicious"]),
        Field(Kind::Scalar, &["false_positive", "legitimate", "benign", "allowlisted", "whitelisted"]),
        Field(Kind::Text, &["malware_family", "family", "malware", "malware_name"]),
        Field(Kind::Time, &[
            "first_seen", "first_seen_date", "seen_at", "detected_date", "detection_date", "detected", "date_added",
            "added", "date", "timestamp", "datetime", "created", "created_at", "reported", "submission_time",
        ]),
        Field(Kind::Time, &["last_seen", "last_seen_date", "last_online"]),
        Field(Kind::Scalar, &["port"]),
        Field(Kind::Scalar, &["confidence", "confidence_level"]),
        Field(Kind::Text, &["tlp"]),
    ],
    signatures: &[
        &["indicator"], &["indicator_value"], &["ioc_value"], &["ioc"], &["observable"], &["value", "type"], &["url"],
        &["domain"], &["domain_name"], &["fqdn"], &["host"], &["hostname"], &["c2"], &["ip"], &["ip_address"],
        &["ipv4"], &["ipv6"],
    ],
    // Popularity lists and traffic logs.
    vetoes: &["rank", "global_rank", "src_ip", "source_ip", "client_ip"],
    unnamed_column: None,
    read,
};

const HOST_TYPES: &[&str] = &["domain", "hostname", "host", "fqdn", "url", "ip", "ipv4", "ipv6"];
/// These matter because `invoice.zip` reads as a host.
const OTHER_TYPES: &[&str] = &[
    "file",
    "filename",
    "filepath",
    "path",
    "attachment",
    "process",
    "service",
    "mutex",
    "registry",
    "regkey",
    "email",
    "subject",
    "package",
    "app",
    "link",
    "reference",
    "yara",
    "cve",
];
/// A label that starts with one of these says that the host is not to be blocked.
const HARMLESS_OPENINGS: &[&str] = &[
    "legit",
    "benign",
    "harmless",
    "falsepositive",
    "notmalicious",
    "nonmalicious",
    "knowngood",
    "allowlist",
    "whitelist",
    "donotblock",
    "victim",
];
/// These say so only as the whole label: `Safe Browsing hit` does not.
const HARMLESS_WORDS: &[&str] = &["clean", "safe", "good", "trusted", "allow", "allowed", "fp", "revoked"];
const ROLES: &[(FeedType, &[&str])] = &[
    (FeedType::C2, &["c2", "c&c", "cnc", "botnet_cc", "command and control", "c2 server", "c2 domain", "c2 ip"]),
    (FeedType::Distribution, &["distribution", "payload_delivery", "malware_download", "malware distribution"]),
];

fn read(record: &Record, draft: &mut Draft) -> Result<(), Fault> {
    let [indicator, name, url, ip, kind, classes, remarks, block, harmless, family, first, last, port, rating] =
        record.cells();
    // Beside a name, a URL may be the report about it. And an address is where it is hosted, perhaps among thousands.
    let host = [name, url, ip].into_iter().find(|cell| !cell.is_empty()).unwrap_or_default();
    // Some lists call their column of descriptions `ioc`: "Possible Cobaltstrike C2 IP".
    let is_prose = !host.is_empty() && indicator.contains(' ') && !indicator.contains('.');
    let (value, prose) = if is_prose || indicator.is_empty() { (host, indicator) } else { (indicator, "") };
    let labels = || [kind, classes, remarks].into_iter().flat_map(|list| list.split([',', ';']));
    let is_host_type = values::has_word(kind, HOST_TYPES);
    if value.is_empty()
        || labels().any(says_harmless)
        || values::has_word(prose, &["fronting", "fronted"])
        || values::has_word(kind, OTHER_TYPES) && !is_host_type
    {
        return Err(Fault::Skip);
    }
    draft.is_restricted |= labels().any(tlp::has_restricted_marking);
    draft.mention(value);
    if values::flag("the column that says to block", block)? == Some(false)
        || values::flag("the column that says not to block", harmless)? == Some(true)
    {
        return Err(Fault::Skip);
    }
    // Under a type that we do not know, a value that is no host is no mistake.
    let locator =
        values::indicator(value).map_err(|fault| if kind.is_empty() || is_host_type { fault } else { Fault::Skip })?;
    let url_port = Locator::parse(url).ok().filter(|url| url.host == locator.host).and_then(|url| url.port);
    let locator = Locator { port: locator.port.or(url_port), ..locator };
    let role = ROLES.iter().find(|(_, names)| labels().any(|label| names.iter().any(|name| same_letters(label, name))));
    draft.add(Entry {
        first_seen: draft.time(first)?,
        last_seen: draft.time(last)?,
        feed_type: role.map(|&(role, _)| role).or(values::has_word(prose, &["c2"]).then_some(FeedType::C2)),
        label: match (family, prose) {
            ("", "") => draft.tags(classes),
            ("", prose) => family_in(prose, draft)?,
            (family, _) => Label::family(family)?,
        },
        marks: Marks {
            // Vendors also rate in words, and those stay unrated.
            confidence: values::confidence(rating).unwrap_or(None),
            ..Marks::default()
        },
        ..Entry::with_port(locator, values::port(port)?)
    })
}

fn says_harmless(label: &str) -> bool {
    let letters = values::words(label).take(3).collect::<String>().to_ascii_lowercase();
    HARMLESS_WORDS.contains(&&*letters) || HARMLESS_OPENINGS.iter().any(|opening| letters.starts_with(opening))
}

/// The first two words, or else the first word, that the catalogue knows.
fn family_in(prose: &str, draft: &Draft) -> Result<Label, Fault> {
    let words = || values::words(prose);
    let pairs = words().zip(words().skip(1)).map(|(first, second)| format!("{first} {second}"));
    let name = pairs.chain(words().map(str::to_owned)).find(|name| draft.catalogue.known(name).is_some());
    Ok(Label::family(&name.unwrap_or_default())?)
}
