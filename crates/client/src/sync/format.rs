//! What a line of each export format may be.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use hostintel_export::Format;
use hostintel_model::Host;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    /// One listed host.
    Entry,
    /// What a file of the format has exactly one of: a table's header, or a zone's SOA.
    Header,
    /// A comment, a directive, an exception, or the wildcard twin of an entry.
    Other,
}

pub(super) trait Grammar {
    fn has_header(self) -> bool;
    /// Whether it leaves out no row, for being a name, an address or too long.
    fn holds_every_row(self) -> bool;
    /// `None` if no export of this format has such a line.
    fn classify(self, line: &str) -> Option<Line>;
}

impl Grammar for Format {
    fn has_header(self) -> bool {
        matches!(self, Self::Csv | Self::Zeek | Self::Rpz)
    }

    fn holds_every_row(self) -> bool {
        matches!(self, Self::Ndjson | Self::Csv | Self::Zeek | Self::Stix)
    }

    fn classify(self, line: &str) -> Option<Line> {
        let entry_if = |is_so: bool| is_so.then_some(Line::Entry);
        match self {
            _ if line.is_empty() => Some(Line::Other),
            Self::Ndjson => entry_if(line.starts_with('{') && serde_json::from_str::<Row>(line).is_ok()),
            Self::Csv if line.starts_with("host,") => Some(Line::Header),
            // An apostrophe keeps `-a.example` from being a formula.
            Self::Csv => entry_if(line.split_once(',').is_some_and(|(host, _)| is_host(host.trim_start_matches('\'')))),
            Self::Domains => entry_if(is_host(line) && !is_address(line)),
            Self::Ips => entry_if(is_address(line)),
            Self::Hosts if line.starts_with('#') => Some(Line::Other),
            Self::Hosts => {
                entry_if(line.split_once([' ', '\t']).is_some_and(|(to, name)| is_nowhere(to) && is_host(name)))
            }
            Self::Adblock => adblock_line(line),
            Self::Rpz => zone_line(line),
            Self::Suricata => entry_if(is_address(line) || is_encoded_name(line)),
            Self::Zeek if line.starts_with("#fields\t") => Some(Line::Header),
            Self::Zeek => entry_if(line.split_once("\tIntel::").is_some_and(|(host, _)| is_host(host))),
            Self::Stix => Some(if line.contains(r#""type":"indicator""#) { Line::Entry } else { Line::Other }),
        }
    }
}

#[derive(Deserialize)]
struct Row {
    #[serde(rename = "host")]
    _host: serde::de::IgnoredAny,
}

fn is_host(text: &str) -> bool {
    Host::parse(text).is_ok()
}

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

/// Any other address in a hosts file would redirect the name.
fn is_nowhere(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified() || address.is_loopback())
}

fn is_encoded_name(text: &str) -> bool {
    BASE64_STANDARD.decode(text).is_ok_and(|name| str::from_utf8(&name).is_ok_and(is_host))
}

fn adblock_line(line: &str) -> Option<Line> {
    if line.starts_with('!') || line.starts_with("[Adblock") {
        return Some(Line::Other);
    }
    let (rule, kind) = line.strip_prefix("@@").map_or((line, Line::Entry), |rule| (rule, Line::Other));
    is_host(rule.trim_start_matches('|').trim_end_matches(['^', '|'])).then_some(kind)
}

/// Nothing else may be in the zone: `$INCLUDE` would read a file, and an address record would redirect a name.
fn zone_line(line: &str) -> Option<Line> {
    let mut words = line.split(';').next()?.split_ascii_whitespace();
    let Some(owner) = words.next() else { return Some(Line::Other) };
    let kind = words.find(|word| *word != "IN" && word.parse::<u32>().is_err());
    match (owner, kind, words.next()) {
        ("$TTL" | "$ORIGIN", _, None) | ("@", Some("NS"), Some(_)) => Some(Line::Other),
        ("@", Some("SOA"), Some(_)) => Some(Line::Header),
        (_, Some("CNAME"), Some(action @ ("." | "rpz-passthru."))) => {
            let name = owner.strip_prefix("*.").unwrap_or(owner);
            // With a final dot the owner is outside the zone, which then does not load.
            (is_host(name) && !name.ends_with('.')).then_some(if name == owner && action == "." {
                Line::Entry
            } else {
                Line::Other
            })
        }
        _ => None,
    }
}
