//! One pass over a list file: how many entries it has, whether it is sound, and what tells it from another.

use std::io::{self, BufReader, Read, Seek};

use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::format::{Format, Grammar, Line};
use crate::lines::Lines;

/// An `ndjson` row lists every sample of its host.
const LONGEST_LINE: u64 = 256 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Survey {
    pub entries: u64,
    /// The hex SHA-256 of all but a zone's serial.
    pub fingerprint: String,
    /// The first thing wrong. It never quotes the file, which a server wrote.
    pub flaw: Option<Flaw>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is a web page")]
    WebPage,
    #[error("line {0} does not belong in one")]
    ForeignLine(u64),
    #[error("it ends in the middle of a line")]
    Unended,
    #[error("its header is missing")]
    NoHeader,
    #[error("it is not one whole bundle")]
    NoBundle,
}

impl Survey {
    pub fn of_file(mut file: impl Read + Seek, format: Format) -> io::Result<Self> {
        file.rewind()?;
        let mut survey = Self::of_lines(&mut file, format)?;
        if format == Format::Stix && survey.flaw.is_none() {
            file.rewind()?;
            survey.flaw = (!is_bundle(file)).then_some(Flaw::NoBundle);
        }
        Ok(survey)
    }

    fn of_lines(input: impl Read, format: Format) -> io::Result<Self> {
        let (mut lines, mut hasher) = (Lines::new(input, LONGEST_LINE), Sha256::new());
        let (mut number, mut entries, mut flaw) = (0, 0, None);
        let mut awaits_header = format.has_header();
        while let Some(bytes) = lines.next_line()? {
            number += 1;
            let text = str::from_utf8(bytes).map(str::trim_end).ok();
            let line = text.and_then(|text| format.classify(text));
            match text {
                Some(soa) if format == Format::Rpz && line == Some(Line::Header) => hasher.update(without_serial(soa)),
                _ => hasher.update(bytes),
            }
            entries += u64::from(line == Some(Line::Entry));
            let problem = match line {
                _ if number == 1 && bytes.trim_ascii_start().starts_with(b"<") => Some(Flaw::WebPage),
                None => Some(Flaw::ForeignLine(number)),
                Some(Line::Header) if !awaits_header => Some(Flaw::ForeignLine(number)),
                Some(Line::Entry) if awaits_header => Some(Flaw::NoHeader),
                // `shop.example.co` is somebody else's name. A bundle shows a cut by itself.
                _ if format != Format::Stix && !bytes.ends_with(b"\n") => Some(Flaw::Unended),
                _ => None,
            };
            awaits_header &= line != Some(Line::Header);
            flaw = flaw.or(problem);
        }
        let flaw = flaw.or(awaits_header.then_some(Flaw::NoHeader));
        Ok(Self { entries, fingerprint: hex(hasher), flaw })
    }
}

pub(super) fn hex(hasher: Sha256) -> String {
    hostintel_model::Sha256(hasher.finalize().into()).to_string()
}

/// The serial follows `SOA` and two names.
fn without_serial(soa: &str) -> String {
    let mut words: Vec<&str> = soa.split([' ', '\t', '(']).filter(|word| !word.is_empty()).collect();
    if let Some(serial) = words.iter().position(|&word| word == "SOA").and_then(|at| words.get_mut(at + 3)) {
        *serial = "";
    }
    words.join(" ")
}

fn is_bundle(input: impl Read) -> bool {
    #[derive(Deserialize)]
    struct Bundle {
        r#type: String,
        #[serde(default, rename = "objects")]
        _objects: IgnoredAny,
    }
    serde_json::from_reader(BufReader::new(input)).is_ok_and(|bundle: Bundle| bundle.r#type == "bundle")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const SOA: &str = "$TTL 60\n@ SOA localhost. root.localhost. 7 3600 600 86400 60\n@ NS localhost.\n";

    fn survey(format: Format, text: &str) -> Survey {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        Survey::of_file(&file, format).unwrap()
    }

    #[test]
    fn counts_hosts_and_not_lines() {
        let zone = format!("; a note\n{SOA}a.example CNAME .\n*.a.example CNAME .\nb.a.example CNAME rpz-passthru.\n");
        let cases = [
            (Format::Rpz, zone.as_str()),
            (Format::Adblock, "! a note\n||a.example^\n@@||b.a.example^\n"),
            (Format::Hosts, "# a note\n\n0.0.0.0 a.example\n"),
            (Format::Csv, "host,asOrg\r\n'-a.example,\"Net,host,\"\r\n"),
            (Format::Zeek, "#fields\tindicator\tindicator_type\n192.0.2.7\tIntel::ADDR\n"),
            (Format::Suricata, "YS5leGFtcGxl\n"),
            (Format::Stix, "{\"type\":\"bundle\",\"objects\":[\n{\"type\":\"indicator\"}\n]}"),
        ];
        for (format, text) in cases {
            let Survey { entries, flaw, .. } = survey(format, text);
            assert_eq!((entries, flaw), (1, None), "{format}");
        }
    }

    #[test]
    fn finds_what_no_export_holds() {
        let cases = [
            (Format::Domains, "<!doctype html>\n".to_owned(), Flaw::WebPage),
            (Format::Domains, "a.example\nshop.example.exam".to_owned(), Flaw::Unended),
            (Format::Domains, "a.example\n192.0.2.7\n".to_owned(), Flaw::ForeignLine(2)),
            (Format::Ips, "192.0.2.7 }; flush ruleset\n".to_owned(), Flaw::ForeignLine(1)),
            (Format::Hosts, "a.example\n".to_owned(), Flaw::ForeignLine(1)),
            (Format::Hosts, "203.0.113.9 bank.example\n".to_owned(), Flaw::ForeignLine(1)),
            (Format::Rpz, format!("{SOA}a.example. CNAME .\n"), Flaw::ForeignLine(4)),
            (Format::Ndjson, "{\"error\":{}}\n".to_owned(), Flaw::ForeignLine(1)),
            (Format::Csv, "a.example,c2\n".to_owned(), Flaw::NoHeader),
            (Format::Zeek, String::new(), Flaw::NoHeader),
            (Format::Rpz, "a.example CNAME .\n".to_owned(), Flaw::NoHeader),
            (Format::Rpz, format!("{SOA}$INCLUDE other.zone\n"), Flaw::ForeignLine(4)),
            (Format::Rpz, format!("{SOA}bank.example A 192.0.2.7\n"), Flaw::ForeignLine(4)),
            (Format::Rpz, format!("{SOA}* CNAME .\n"), Flaw::ForeignLine(4)),
            (Format::Rpz, format!("{SOA}{SOA}"), Flaw::ForeignLine(5)),
            (Format::Stix, "{\"type\":\"bundle\",\"objects\":[\n{\"type\":\"indicator\"}\n".to_owned(), Flaw::NoBundle),
        ];
        for (format, text, flaw) in cases {
            assert_eq!(survey(format, &text).flaw, Some(flaw), "{text}");
        }
    }

    #[test]
    fn only_the_serial_is_left_out_of_the_fingerprint() {
        let fingerprint = |from, to| survey(Format::Rpz, &SOA.replace(from, to)).fingerprint;
        assert_eq!(fingerprint(" 7 ", " 7 "), fingerprint(" 7 ", " 1234 "));
        assert_ne!(fingerprint(" 7 ", " 7 "), fingerprint(" 3600 ", " 1800 "));
    }
}
