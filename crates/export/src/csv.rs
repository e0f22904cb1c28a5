//! RFC 4180, with one line a row. Lists are joined by spaces.

use std::collections::BTreeSet;
use std::fmt::Display;

use hostintel_index::Row;
use hostintel_model::Group;

use crate::{Source, Writer};

const FORMULA_SIGNS: [char; 4] = ['=', '+', '-', '@'];

type Column = (&'static str, fn(&Row) -> String);

const COLUMNS: [Column; 18] = [
    ("host", |row| row.host.to_string()),
    ("feedType", |row| row.feed_type.to_string()),
    ("reviewStatus", |row| row.review_status.to_string()),
    ("sources", |row| joined(row.sources)),
    ("families", |row| joined(row.families)),
    ("seenAt", |row| row.seen_at.to_string()),
    ("firstSeen", |row| row.first_seen.to_string()),
    ("lastSeen", |row| row.last_seen.to_string()),
    ("ports", |row| joined(row.slots.iter().map(|slot| slot.port).collect::<BTreeSet<_>>())),
    ("samples", |row| joined(row.slots.iter().filter_map(|slot| Some(slot.sample?.sha256)).collect::<BTreeSet<_>>())),
    ("dnsStatus", |row| joined(row.context.dns_status)),
    ("resolvedIps", |row| joined(row.context.resolved_ips())),
    ("country", |row| joined(row.country)),
    ("asn", |row| joined(row.context.asn)),
    ("asOrg", |row| joined(row.context.as_org)),
    ("infraType", |row| joined(row.context.infra_type)),
    ("DNSHits", |row| row.recent_blocks.to_string()),
    ("passiveDnsHits", |row| row.context.passive_dns_hits.to_string()),
];

pub(crate) struct Csv;

impl Writer for Csv {
    fn begin(&mut self, source: Source) -> Vec<u8> {
        let heading = |(name, _): &Column| match *name {
            "DNSHits" if source.group == Group::Infostealer => "resolverHits".to_owned(),
            name => name.to_owned(),
        };
        line(columns(source.group).map(heading)).into_bytes()
    }

    fn rows(&mut self, source: Source) -> Vec<u8> {
        let mut text = String::new();
        source.snapshot.each_row(source.selection, source.today, |row| {
            text += &line(columns(row.group).map(|(_, value)| cell(&value(row))));
        });
        text.into_bytes()
    }
}

fn columns(group: Group) -> impl Iterator<Item = &'static Column> {
    COLUMNS.iter().filter(move |(name, _)| group != Group::Infostealer || *name != "sources")
}

fn joined(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}

fn line(cells: impl Iterator<Item = String>) -> String {
    cells.collect::<Vec<_>>().join(",") + "\r\n"
}

fn cell(text: &str) -> String {
    let one_line = text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ");
    // A spreadsheet that expects semicolons starts a cell after each one, whatever the quotes say.
    let defuse = |part: &str| {
        let is_formula = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_SIGNS);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    let safe = one_line.split(';').map(defuse).collect::<Vec<_>>().join(";");
    if safe.contains([',', '"', ';']) { format!("\"{}\"", safe.replace('"', "\"\"")) } else { safe }
}
