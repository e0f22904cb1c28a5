//! Tells the formats that have one entry a line, once a file has proved to be neither JSON nor a known table.

use super::table::DELIMITERS;
use super::{Head, Shape};
use crate::entry::Fault;
use crate::formats::{adblock, hosts, list, maltrail, misp_feed};
use crate::syntax::Row;
use crate::{Format, ReadError};

pub fn detect(head: &Head, wanted: Option<Format>) -> Result<(Format, Shape), ReadError> {
    if head.sample().next().is_some() && head.sample().all(|line| misp_feed::is_hash_line(line.text)) {
        return Ok((Format::Misp, Shape::List(misp_feed::read_hashes)));
    }
    let format = match wanted {
        Some(format @ (Format::List | Format::Hosts | Format::Adblock | Format::Maltrail)) => format,
        _ => guess(head)?,
    };
    let read = match format {
        Format::Adblock => adblock::read,
        Format::Hosts => hosts::read,
        Format::Maltrail => maltrail::read,
        _ => list::read,
    };
    Ok((format, Shape::List(read)))
}

fn guess(head: &Head) -> Result<Format, ReadError> {
    let count = |test: fn(&str) -> bool| head.sample().filter(|line| test(line.text.trim())).count();
    let lines = count(|_| true);
    if head.banner().any(maltrail::is_banner) {
        Ok(Format::Maltrail)
    } else if count(adblock::is_banner) > 0 || 4 * count(adblock::is_rule) > lines {
        Ok(Format::Adblock)
    } else if 2 * count(|line| hosts::split(line).is_some()) > lines && count(hosts::is_block) > 0 {
        Ok(Format::Hosts)
    } else if is_table(head) {
        Err(ReadError::UnknownColumns)
    } else if lines == 0 || count(is_entry) > 0 || count(hosts::is_block) > 0 {
        Ok(Format::List)
    } else {
        Err(ReadError::UnknownFormat)
    }
}

/// Whether a line starts as an entry does, even if the rest of it is bad.
pub fn is_record(line: &str) -> bool {
    is_entry(line)
        || hosts::split(line).is_some()
        || line.split_whitespace().next().is_some_and(|word| list::entry(word).is_ok())
}

fn is_entry(line: &str) -> bool {
    !matches!(list::entry(line), Err(Fault::Reject(_)))
}

/// Whether the first lines have the same several cells. The columns that we cannot read may say "legitimate".
fn is_table(head: &Head) -> bool {
    let mut row = Row::default();
    let mut width = |line: &str, delimiter| row.split(line, delimiter).map_or(0, |_| row.filled_cells().count());
    let mut lines = head.sample().map(|line| line.text);
    let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return false };
    let splits_evenly = |delimiter| width(first, delimiter) > 1 && width(first, delimiter) == width(second, delimiter);
    !is_entry(first.trim()) && DELIMITERS.into_iter().any(splits_evenly)
}
