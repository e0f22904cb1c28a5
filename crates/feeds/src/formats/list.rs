//! Plain lists: one host, address or URL a line. Lists get merged, so hosts and adblock lines are understood too.

use hostintel_model::Locator;

use super::adblock::{self, Rule};
use super::{exceptions, hosts};
use crate::driver::Driver;
use crate::entry::{Draft, Entry, Fault};
use crate::input::Text;
use crate::syntax::is_comment;
use crate::{ReadError, values};

pub fn read(text: &mut Text, driver: &mut Driver) -> Result<(), ReadError> {
    exceptions::read_list(text, driver, |line, draft| match hosts::split(line.text) {
        // Outside a hosts file, an address and a word are more likely an entry and its family than a mapping.
        Some((address, names)) if hosts::is_special(address) => hosts::read_line(address, names, draft),
        _ => add(line.text, draft),
    })
}

pub fn add(line: &str, draft: &mut Draft) -> Result<(), Fault> {
    let locator = entry(line);
    draft.mention(match &locator {
        Ok(locator) => locator.host.as_str(),
        Err(_) => line.split_whitespace().next().unwrap_or(line),
    });
    draft.add(Entry::new(locator?))
}

/// A value may be followed by a count or a comment. Anything else is a sentence that only mentions a host.
pub fn entry(line: &str) -> Result<Locator, Fault> {
    // `a.example##.banner` hides an element on a sound site, and would pass for a URL with a fragment.
    if adblock::is_rule(line) {
        return match adblock::rule(line)? {
            Rule::Block { host, .. } => Ok(Locator { host, port: None }),
            Rule::Except { .. } => Err(Fault::Skip),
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
