//! Finds a table's header among its titles and comments, and with it the delimiter and the layout.

use hostintel_model::Locator;

use super::{Head, SAMPLE_LINES};
use crate::Format;
use crate::formats::{LAYOUTS, native, vendor_csv};
use crate::input::Line;
use crate::layout::{Layout, has_name};
use crate::syntax::Row;
use crate::syntax::table::Header;

/// Tab comes first: it is the safest choice for a table of one column, whose URLs may hold any of the others.
pub const DELIMITERS: [u8; 4] = [b'\t', b',', b';', b'|'];

const BANNERS: [(&str, Format); 4] = [
    ("ThreatFox IOCs", Format::ThreatFox),
    ("abuse.ch URLhaus", Format::Urlhaus),
    ("abuse.ch Feodo Tracker", Format::Feodo),
    ("abuse.ch SSL", Format::Sslbl),
];

struct Candidate {
    header: Header,
    known_columns: usize,
    is_comment: bool,
}

pub fn find_header(head: &Head, wanted: Option<Format>) -> Option<Header> {
    let says = |words: &str| head.banner().any(|line| line.contains(words));
    let named = BANNERS.iter().find(|(words, _)| says(words)).map(|&(_, format)| format);

    let (mut best, mut data_lines): (Option<Candidate>, usize) = (None, 0);
    // Each try looks ahead for the first row, and a file may be all comments.
    let mut tries = 0..SAMPLE_LINES;
    let last_line = head.sample().nth(SAMPLE_LINES - 1).map_or(u64::MAX, |line| line.number);
    for line in head.lines().take_while(|line| line.number <= last_line) {
        for candidate in DELIMITERS.into_iter().filter_map(|delimiter| candidate(line, delimiter, wanted.or(named))) {
            if best.as_ref().is_some_and(|best| candidate.strength() <= best.strength()) {
                continue;
            }
            // One familiar word proves little in a comment, or below what may be the first entry of a list.
            let is_plausible = if candidate.is_comment {
                data_lines == 0
                    && candidate.known_columns > 1
                    && tries.next().is_some()
                    && row_delimiter(head, &candidate.header).is_some()
            } else {
                data_lines == 0 || candidate.known_columns > 1
            };
            if is_plausible {
                best = Some(candidate);
            }
        }
        data_lines += usize::from(starts_with_host(line.text));
        // A title may look like a host, as a file name does. Two such lines are data.
        if data_lines > 1 {
            break;
        }
    }
    let Candidate { header, is_comment, .. } = best?;
    let delimiter = if is_comment { row_delimiter(head, &header)? } else { header.delimiter };
    Some(Header { delimiter, ..header })
}

/// A header that is a comment may keep its commas when the rows are saved with something else. `None` if the first row
/// has a single cell: the comment then only describes a list.
fn row_delimiter(head: &Head, header: &Header) -> Option<u8> {
    let is_row = |line: &Line| line.number > header.line && !line.text.trim_start_matches([' ', '"']).starts_with('#');
    let Some(first) = head.lines().find(is_row) else { return Some(header.delimiter) };
    let mut row = Row::default();
    let is_as_wide = |&delimiter: &u8| row.split(first.text, delimiter).is_ok() && row.width() >= header.names.len();
    let own = header.delimiter;
    std::iter::once(own).chain(DELIMITERS).find(is_as_wide).or(first.text.contains(char::from(own)).then_some(own))
}

impl Candidate {
    fn strength(&self) -> (bool, usize, usize) {
        (self.known_columns > 1 && !self.is_comment, self.known_columns, self.header.names.len())
    }
}

fn candidate(line: Line, delimiter: u8, expected: Option<Format>) -> Option<Candidate> {
    let commented = line.text.trim_start_matches(' ').strip_prefix('#');
    let mut row = Row::default();
    row.split(commented.unwrap_or(line.text), delimiter).ok()?;
    // Most comments are prose, and looking names up is the costly part.
    if commented.is_some() && row.width() < 2 {
        return None;
    }
    let names: Vec<&str> = row.cells().collect();
    let layout = layout(&names, expected)?;
    let known_columns = names.iter().filter(|name| layout.knows(name)).count();
    // `domain,a.example,malware` is a row, although two of its cells could name columns.
    if known_columns < 3 && names.iter().any(|name| Locator::parse(name).is_ok()) {
        return None;
    }
    let names = names.into_iter().map(str::to_owned).collect();
    let header = Header { layout, line: line.number, delimiter, names };
    Some(Candidate { header, known_columns, is_comment: commented.is_some() })
}

fn layout(names: &[&str], expected: Option<Format>) -> Option<&'static Layout> {
    if let Some(expected) = expected {
        return LAYOUTS.into_iter().find(|layout| layout.format == expected && layout.has_host_in(names));
    }
    let layout = LAYOUTS.into_iter().find(|layout| layout.has_signature_in(names))?;
    // Our own format may leave its time and source to flags, and then looks much like a vendor's table.
    let ours = &native::LAYOUT;
    let is_ours = layout.format == Format::Csv
        && ours.has_host_in(names)
        && names.iter().filter(|name| native::is_own_name(name)).count() > 1
        && names.iter().all(|name| native::is_own_name(name) || !layout.knows(name) || is_remark(name));
    Some(if is_ours { ours } else { layout })
}

/// A column that anyone may add to any table.
fn is_remark(name: &str) -> bool {
    has_name(&["comment", "comments", "note", "notes", "remark", "remarks"], name)
}

fn starts_with_host(line: &str) -> bool {
    let first = line.split(['\t', ',', ';', '|', ' ', '"']).find(|cell| !cell.is_empty());
    first.is_some_and(|cell| Locator::parse(cell).is_ok())
}

/// Whether the file is headed as a log or a ranking is. Its rows could otherwise pass for a list with counts.
pub fn is_lookalike(head: &Head) -> bool {
    let mut row = Row::default();
    head.sample().take_while(|line| !starts_with_host(line.text)).any(|line| {
        DELIMITERS.into_iter().any(|delimiter| {
            row.split(line.text, delimiter).is_ok() && vendor_csv::LAYOUT.is_vetoed_in(&Vec::from_iter(row.cells()))
        })
    })
}

/// Whether a line under the header is a record. A title has one cell, which is no host.
pub fn is_row(line: &str, header: &Header) -> bool {
    let mut row = Row::default();
    row.split(line, header.delimiter).is_err() || row.filled_cells().nth(1).is_some() || starts_with_host(line)
}
