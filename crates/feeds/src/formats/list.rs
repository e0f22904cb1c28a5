//! Plain lists: one host, address or URL a line. Lists get merged, so hosts and adblock lines are understood too.

use hostintel_model::Locator;

use super::adblock::{self, Rule};
use super::hosts;
use crate::driver::Driver;
use crate::entry::{Entry, Fault};
use crate::input::Text;
use crate::syntax::{Trailer, is_comment, is_web_page};
use crate::{ReadError, values};

pub fn read(text: &mut Text, driver: &mut Driver) -> Result<(), ReadError> {
    for_each_line(text, |number, line| {
        driver.take(number, |draft| match hosts::split(line) {
            Some((address, names)) => hosts::read(address, names, draft),
            None => draft.add(Entry::new(entry(line)?)),
        })
    })
}

/// Visits each line that is not a comment, trimmed. A list with none is refused, so that it cannot empty a feed.
pub fn for_each_line(
    text: &mut Text,
    mut visit: impl FnMut(u64, &str) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let (mut trailer, mut has_entries, mut is_from_abuse_ch) = (Trailer::default(), false, false);
    while let Some(line) = text.next_line()? {
        if is_web_page(line.text) {
            return Err(ReadError::WebPage);
        } else if !is_comment(line.text) {
            has_entries = true;
            trailer.count_entry();
            visit(line.number, values::trim(line.text))?;
        } else if !has_entries {
            is_from_abuse_ch |= line.text.starts_with("# abuse.ch ") || line.text.starts_with("# ThreatFox ");
        } else if is_from_abuse_ch {
            trailer.check(line.text, line.number)?;
        }
    }
    if has_entries { Ok(()) } else { Err(ReadError::Empty) }
}

/// A value may be followed by a count or a comment. Anything else is a sentence that only mentions a host.
pub fn entry(line: &str) -> Result<Locator, Fault> {
    // `a.example##.banner` hides an element on a sound site, and would pass for a URL with a fragment.
    if adblock::is_rule(line) {
        return match adblock::rule(line)? {
            Rule::Block { host, .. } => Ok(Locator { host, port: None }),
            Rule::Except(_) => Err(Fault::Skip),
        };
    }
    let (value, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if !is_comment(rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit())) {
        return Err(Fault::reject("line has more than one word"));
    }
    // A spreadsheet leaves quotes and empty cells around a single column.
    let value = value.trim_matches([',', ';']);
    values::indicator(value.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(value))
}
