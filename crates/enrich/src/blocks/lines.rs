//! Tells what one log line is. Rules that match a client or a name server block no host, and count for none.

use std::borrow::Cow;
use std::net::IpAddr;

use hostintel_model::Host;
use serde::Deserialize;

use super::Blocked;
use crate::names::name_and_ancestors;

/// What shows that a line which is no block still comes from a resolver.
const SIGNATURES: [&str; 9] = [
    "unbound[",
    "unbound: ",
    "named[",
    "named: ",
    "client @0x",
    "rpz: ",
    "pdns_recursor",
    "pdns-recursor",
    "subsystem=\"",
];
const PI_HOLE_EXACT: [&str; 3] = ["gravity blocked", "exactly blacklisted", "exactly denied"];
const PI_HOLE_PATTERNS: [&str; 2] = ["regex blacklisted", "regex denied"];
/// AdGuard Home's `FilteredBlockList`.
const ADGUARD_BLOCK_LIST: u8 = 3;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    Foreign,
    /// A resolver's, but not a block.
    Other,
    /// With a text that starts with its time.
    Block(Blocked, Cow<'a, str>),
}

pub(super) fn read(line: &str) -> Line<'_> {
    let after = |marker: &str| line.contains(marker).then(|| line.split_once(marker)).flatten().map(|(_, rest)| rest);
    let mut time = line;
    // dnsmasq is first because it does not escape spaces in names, so a client could mimic the others.
    let blocked = if line.starts_with('{') && line.contains("\"QH\"") {
        return adguard(line).unwrap_or(Line::Foreign);
    } else if let Some(rest) = ["dnsmasq[", "dnsmasq:", "pihole-FTL["].into_iter().find_map(after) {
        dnsmasq(rest)
    } else if let Some(rest) = after("rpz: applied ").or_else(|| after("RPZ applied ")) {
        unbound(rest)
    } else if let Some(rest) = after(": rpz ") {
        bind(rest)
    } else if let Some(rest) = after("RPZ Hit; ") {
        let field = |key: &str| rest.split("; ").find_map(|field| field.strip_prefix(key));
        power_dns(field("Type="), field("Kind="), field("Trigger="))
    } else if line.contains("\"RPZ Hit\"") {
        time = structured_field(line, "ts").unwrap_or(line);
        power_dns(structured_field(line, "type"), structured_field(line, "kind"), structured_field(line, "trigger"))
    } else if SIGNATURES.iter().any(|signature| line.contains(signature)) {
        None
    } else {
        return Line::Foreign;
    };
    blocked.map_or(Line::Other, |blocked| Line::Block(blocked, time.into()))
}

/// `[LOGNAME] KIND TRIGGER ACTION CLIENT@PORT NAME TYPE CLASS`, where the first two and the client are optional.
fn unbound(text: &str) -> Option<Blocked> {
    let text = if text.starts_with('[') { text.split_once("] ")?.1 } else { text };
    let mut words = text.strip_prefix("qname ").unwrap_or(text).split(' ');
    // After any other KIND, this takes the trigger for the action, and so finds no block.
    let (trigger, action) = (words.next()?, words.next()?);
    if !matches!(action.trim_start_matches("rpz-"), "nxdomain" | "nodata" | "drop" | "local-data" | "cname-override") {
        return None;
    }
    let Some((address, length)) = trigger.split_once('/') else { return name_rule(trigger) };
    let client = words.next().and_then(|client| client.split_once('@'));
    address_rule(address, length).filter(|_| client.is_none_or(|(client, _)| client != address))
}

/// `TRIGGER POLICY rewrite NAME/TYPE/CLASS via OWNER`. The owner of a wildcard rule is logged expanded.
fn bind(text: &str) -> Option<Blocked> {
    let mut words = text.split(' ');
    let [trigger, policy, "rewrite", query, "via", owner] = std::array::from_fn(|_| words.next().unwrap_or_default())
    else {
        return None;
    };
    match trigger {
        _ if !matches!(policy, "NXDOMAIN" | "NODATA" | "DROP" | "Local-Data" | "CNAME") => None,
        "QNAME" => query_of(query.split('/').next()?),
        "IP" => rpz_ip_rule(owner),
        _ => None,
    }
}

fn power_dns(trigger_type: Option<&str>, kind: Option<&str>, trigger: Option<&str>) -> Option<Blocked> {
    match trigger_type? {
        _ if !matches!(kind?, "." | "*." | "rpz-drop." | "Local Data") => None,
        "QName" => name_rule(trigger?),
        "Response IP" => rpz_ip_rule(trigger?),
        _ => None,
    }
}

/// The value of `key="value"`, or of `"key": "value"`.
fn structured_field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.match_indices(key).filter(|&(at, _)| line[..at].ends_with([' ', '"'])).find_map(|(at, _)| {
        let rest = &line[at + key.len()..];
        let value = rest.strip_prefix('=').or_else(|| rest.strip_prefix("\":"))?;
        value.trim_start().strip_prefix('"')?.split('"').next()
    })
}

/// `PID]: SOURCE NAME is ANSWER`. With `log-queries=extra`, a serial and the client come before the source.
fn dnsmasq(text: &str) -> Option<Blocked> {
    let mut message = text.split_once(' ')?.1;
    message = ["UDP ", "TCP "].iter().find_map(|protocol| message.strip_prefix(protocol)).unwrap_or(message);
    if message.starts_with(|c: char| c.is_ascii_digit()) {
        message = message.splitn(3, ' ').nth(2)?;
    }
    let (subject, answer) = message.split_once(" is ")?;
    let (source, name) = subject.rsplit_once(' ')?;
    match source.trim_end_matches(" (CNAME)") {
        // `filter-AAAA` and `filter-A` answer so for every name.
        "config" if !matches!(answer, "NODATA-IPv6" | "NODATA-IPv4") => query_of(name),
        "reply" | "cached" if answer == "blocked during CNAME inspection" => query_of(name),
        file if file.starts_with('/') && matches!(answer, "0.0.0.0" | "::" | "127.0.0.1" | "::1") => exactly(name),
        verdict if PI_HOLE_EXACT.contains(&verdict) => exactly(name),
        verdict if PI_HOLE_PATTERNS.contains(&verdict) => query_of(name),
        _ => None,
    }
}

fn adguard(line: &str) -> Option<Line<'_>> {
    #[derive(Deserialize)]
    struct Entry<'a> {
        #[serde(rename = "T", borrow)]
        time: Cow<'a, str>,
        #[serde(rename = "QH", borrow)]
        name: Cow<'a, str>,
        #[serde(rename = "Result", default)]
        verdict: Verdict,
    }
    #[derive(Deserialize, Default)]
    #[serde(rename_all = "PascalCase", default)]
    struct Verdict {
        is_filtered: bool,
        reason: u8,
        rules: Option<Vec<Rule>>,
    }
    #[derive(Deserialize, Default)]
    #[serde(rename_all = "PascalCase", default)]
    struct Rule {
        text: String,
    }
    let Entry { time, name, verdict } = serde_json::from_str(line).ok()?;
    if !verdict.is_filtered || verdict.reason != ADGUARD_BLOCK_LIST {
        return Some(Line::Other);
    }
    // The rule may have matched a CNAME's target or an address, and not the name that was asked for.
    let of_rule = |rule: &Rule| match rule.text.strip_prefix("||") {
        Some(pattern) => name_rule(pattern.split_once('^')?.0),
        None => match rule.text.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [name] | [_, name] => name_rule(name),
            _ => None,
        },
    };
    let blocked = verdict.rules.iter().flatten().find_map(of_rule).or_else(|| query_of(&name));
    Some(blocked.map_or(Line::Other, |blocked| Line::Block(blocked, time)))
}

fn name_rule(trigger: &str) -> Option<Blocked> {
    Host::parse(trigger.strip_prefix("*.").unwrap_or(trigger)).ok().map(Blocked::Rule)
}

/// A client may ask for labels that no host can have. The rule that matched is for a name above those.
fn query_of(name: &str) -> Option<Blocked> {
    let host = name_and_ancestors(name).find_map(|name| Host::parse(name).ok())?;
    host.address().is_none().then_some(Blocked::Query(host))
}

fn exactly(name: &str) -> Option<Blocked> {
    Host::parse(name).ok().filter(|host| host.address().is_none()).map(Blocked::Exact)
}

fn address_rule(address: &str, prefix_length: &str) -> Option<Blocked> {
    let address: IpAddr = address.parse().ok()?;
    (prefix_length == if address.is_ipv4() { "32" } else { "128" }).then(|| Blocked::Rule(address.into()))
}

/// `32.7.2.0.192.rpz-ip` is 192.0.2.7, and `128.1.zz.db8.2001.rpz-ip` is 2001:db8::1.
fn rpz_ip_rule(owner: &str) -> Option<Blocked> {
    let (length, reversed) = owner.split_once(".rpz-ip")?.0.split_once('.')?;
    let parts: Vec<&str> = reversed.rsplit('.').collect();
    let ipv6 = || parts.join(":").replacen(":zz", "zz", 1).replacen("zz:", "zz", 1).replacen("zz", "::", 1);
    address_rule(&if length == "32" { parts.join(".") } else { ipv6() }, length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What a line counts for, a bar, and the line. `?` marks a name that was asked for, `=` one that was
    /// matched exactly, and `-` is nobody.
    const CASES: &str = r#"
c2.example | [1798169756] unbound[7:0] info: rpz: applied [our feed] c2.example. rpz-nxdomain ::1@4 C2.Example. A IN
wild.example | ns1 unbound: [7:0] info: rpz: applied *.wild.example. rpz-local-data a.b.wild.example. A IN
c2.example | [1798169756] unbound[7:0] info: RPZ applied [feed] c2.example. nxdomain 192.0.2.1@4 c2.example. A IN
192.0.2.66 | unbound[7:0] info: rpz: applied [feed] 192.0.2.66/32 rpz-drop 192.0.2.1@4 a.example. A IN
- | unbound[7:0] info: rpz: applied [feed] 192.0.2.0/24 rpz-drop 192.0.2.1@4 a.example. A IN
- | unbound[7:0] info: rpz: applied [feed] clientip 192.0.2.1/32 rpz-drop 192.0.2.1@4 a.example. A IN
- | unbound[7:0] info: rpz: applied [feed] 192.0.2.1/32 rpz-drop 192.0.2.1@4 a.example. A IN
- | unbound[7:0] info: rpz: applied [feed] nsdname ns.example. rpz-drop 192.0.2.1@4 a.example. A IN
- | unbound[7:0] info: rpz: applied [feed] c2.example. rpz-passthru 192.0.2.1@4 c2.example. A IN
- | unbound[7:0] info: rpz: applied [feed] c2.example. rpz-disabled 192.0.2.1@4 c2.example. A IN
- | [1798169753] unbound[7:0] info: start of service (unbound 1.17.1).
?c2.example | client @0x7f ::1#4 (c2.example): view lan: rpz QNAME DROP rewrite C2.example/A/IN via c2.example.rpz
?c2.example | client 192.0.2.1#4 (x): rpz QNAME NODATA rewrite a\032b.c2.example via a\032b.c2.example.rpz
192.0.2.66 | client @0x7f ::1#4 (a.example): rpz IP NXDOMAIN rewrite a.example/A/IN via 32.66.2.0.192.rpz-ip.rpz
2001:db8::1 | client @0x7f ::1#4 (a.example): rpz IP CNAME rewrite a.example/A/IN via 128.1.zz.db8.2001.rpz-ip.rpz
2001:db8:: | client @0x7f ::1#4 (a.example): rpz IP CNAME rewrite a.example/A/IN via 128.zz.db8.2001.rpz-ip.rpz
- | client @0x7f ::1#4 (a.example): rpz CLIENT-IP DROP rewrite a.example/A/IN via 32.1.2.0.192.rpz-client-ip.rpz
- | client @0x7f ::1#4 (c2.example): rpz QNAME PASSTHRU rewrite c2.example/A/IN via c2.example.rpz
- | client @0x7f ::1#4 (c2.example): disabled rpz QNAME NXDOMAIN rewrite c2.example/A/IN via c2.example.rpz
wild.example | [4] a.wild.example|A: RPZ Hit; PolicyName=f; Trigger=*.wild.example; Hit=a; Type=QName; Kind=*.
192.0.2.66 | [9] a.example|A: RPZ Hit; PolicyName=f; Trigger=32.66.2.0.192.rpz-ip; Hit=a; Type=Response IP; Kind=.
- | [8] c2.example|A: RPZ Hit; PolicyName=f; Trigger=c2.example; Hit=a; Type=QName; Kind=rpz-passthru.
c2.example | msg="RPZ Hit" ts="1798169756.1" qtype="A" kind="Local Data" trigger="c2.example" type="QName"
c2.example | {"msg": "RPZ Hit", "ts": "1798169756.1", "kind": ".", "trigger": "c2.example", "type": "QName"}
?c2.example | Dec 25 03:36:05 dnsmasq[7]: config C2.Example is NXDOMAIN
=c2.example | Dec 25 03:36:05 dnsmasq[7]: 12 192.0.2.1/5300 gravity blocked c2.example is 0.0.0.0
=c2.example | Dec 25 03:36:05 dnsmasq: exactly denied c2.example is ::
?c2.example | Dec 25 03:36:05 dnsmasq[7]: reply c2.example is blocked during CNAME inspection
=c2.example | Dec 25 03:36:05 dnsmasq[7]: /etc/blocked.hosts c2.example is 0.0.0.0
- | Dec 25 03:36:05 dnsmasq[7]: /etc/hosts printer.example is 192.0.2.9
- | Dec 25 03:36:05 dnsmasq[7]: reply c2.example is NXDOMAIN
- | Dec 25 03:36:05 dnsmasq[7]: config error is REFUSED
- | Dec 25 03:36:05 dnsmasq[7]: query[A] rpz: applied c2.example. rpz-drop config c2.example is x from 192.0.2.1
c2.example | {"T":"x","QH":"a.example","Result":{"IsFiltered":true,"Reason":3,"Rules":[{"Text":"||c2.example^"}]}}
c2.example | {"T":"x","QH":"a.example","Result":{"IsFiltered":true,"Reason":3,"Rules":[{"Text":":: c2.example"}]}}
?a.example | {"T":"x","QH":"a.example","IP":"192.0.2.1","Result":{"IsFiltered":true,"Reason":3}}
- | {"T":"x","QH":"a.example","Result":{"IsFiltered":true,"Reason":7}}
- | {"T":"x","QH":"a.example","Result":{}}
foreign | 192.0.2.1 - - [25/Dec/2026:03:36:05 +0000] "GET / HTTP/1.1" 200 5
foreign | {"host":"c2.example"}"#;

    fn cases() -> Vec<(&'static str, &'static str)> {
        CASES.trim().lines().map(|case| case.split_once(" | ").unwrap()).collect()
    }

    #[test]
    fn tells_whom_a_line_counts_for() {
        for (expected, line) in cases() {
            let found = match read(line) {
                Line::Foreign => "foreign".to_owned(),
                Line::Other => "-".to_owned(),
                Line::Block(Blocked::Rule(host), _) => host.to_string(),
                Line::Block(Blocked::Query(host), _) => format!("?{host}"),
                Line::Block(Blocked::Exact(host), _) => format!("={host}"),
            };
            assert_eq!(found, expected, "{line}");
        }
    }

    proptest! {
        #[test]
        fn a_mangled_line_never_counts_for_its_client(
            (_, line) in prop::sample::select(cases()), at in 0..140_usize, lost in 0..9_usize, junk in "\\PC{0,3}",
        ) {
            let mangled = [&line[..at.min(line.len())], &junk, &line[(at + lost).min(line.len())..]].concat();
            if let Line::Block(Blocked::Rule(host) | Blocked::Query(host) | Blocked::Exact(host), _) = read(&mangled) {
                prop_assert!(host.as_str() != "192.0.2.1" || line.contains("192.0.2.1/32"), "{mangled}");
            }
        }
    }
}
