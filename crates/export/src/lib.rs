//! Rows to the formats that consumers read. No text from a feed can add a line, field, rule or formula to any.
//!
//! This crate is internal: its interface may change in any release.

mod csv;
mod json;
mod lists;
mod row;
mod rpz;
mod stix;

use hostintel_index::{Selection, Snapshot};
use hostintel_model::{Day, Group, HostType, word_enum};
pub use json::Json;
pub use row::write_row;
pub use rpz::{DEFAULT_ZONE, ZoneOptions};

word_enum! {
    Format, "format", {
        Ndjson = 1 "ndjson",
        Csv = 2 "csv",
        Domains = 3 "domains",
        Ips = 4 "ips",
        Hosts = 5 "hosts",
        Adblock = 6 "adblock",
        Rpz = 7 "rpz",
        Suricata = 8 "suricata",
        Zeek = 9 "zeek",
        Stix = 10 "stix",
    }
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Ndjson => "application/x-ndjson",
            Self::Csv => "text/csv; charset=utf-8",
            Self::Stix => "application/stix+json;version=2.1",
            _ => "text/plain; charset=utf-8",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    pub format: Format,
    pub zone: ZoneOptions,
    /// What a Suricata dataset holds, since it has one type.
    pub dataset: HostType,
}

/// What an export is made of.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub snapshot: &'a Snapshot,
    pub selection: &'a Selection,
    pub group: Group,
    pub today: Day,
}

/// Writes one format, a stretch of the selection at a time, so that an export is never whole in memory.
pub trait Writer: Send {
    /// `source` holds every row.
    fn begin(&mut self, _source: Source) -> Vec<u8> {
        Vec::new()
    }

    /// `source` holds the next rows.
    fn rows(&mut self, source: Source) -> Vec<u8>;

    fn end(&mut self) -> Vec<u8> {
        Vec::new()
    }
}

pub fn writer(options: Options) -> Box<dyn Writer> {
    match options.format {
        Format::Ndjson => Box::new(row::Ndjson),
        Format::Csv => Box::new(csv::Csv),
        Format::Domains => Box::new(lists::Bare(HostType::Domain)),
        Format::Ips => Box::new(lists::Bare(HostType::Ip)),
        Format::Hosts => Box::new(lists::HostsFile),
        Format::Adblock => Box::new(lists::Adblock::default()),
        Format::Rpz => Box::new(rpz::Zone::new(options.zone)),
        Format::Suricata if options.dataset == HostType::Ip => Box::new(lists::Bare(HostType::Ip)),
        Format::Suricata => Box::new(lists::SuricataNames),
        Format::Zeek => Box::new(lists::Zeek),
        Format::Stix => Box::new(stix::Bundle::default()),
    }
}

/// Appends the pieces and a line end.
fn put_line<const N: usize>(text: &mut Vec<u8>, pieces: [&str; N]) {
    pieces.iter().for_each(|piece| text.extend_from_slice(piece.as_bytes()));
    text.push(b'\n');
}
