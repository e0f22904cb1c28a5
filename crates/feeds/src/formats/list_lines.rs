//! The lines of a list that are entries, as opposed to its titles, comments, markings and count.

use hostintel_model::Locator;

use super::{adblock, list};
use crate::driver::Driver;
use crate::entry::{Draft, Fault};
use crate::input::Text;
use crate::syntax::{COUNTED_LISTS, Trailer, is_comment, is_web_page};
use crate::{ReadError, tlp, values};

/// More prose than this is no heading, and must count against the file.
const MAX_TITLES: usize = 2;

#[derive(Clone, Copy)]
pub struct ListLine<'a> {
    pub number: u64,
    /// Trimmed.
    pub text: &'a str,
    /// A line above it is a TLP amber or red marking.
    pub is_restricted: bool,
    /// A line above it is an `[Adblock Plus]` banner.
    pub is_for_browsers: bool,
}

impl ListLine<'_> {
    /// Takes the line as one record, under the marking above it or in its own comment.
    pub fn take(
        self,
        driver: &mut Driver,
        read: impl FnOnce(&mut Draft) -> Result<(), Fault>,
    ) -> Result<(), ReadError> {
        let comment = self.text.split_once(char::is_whitespace).and_then(|(_, rest)| rest.split_once(['#', ';', '!']));
        driver.take(self.number, |draft| {
            draft.is_restricted |=
                self.is_restricted || comment.is_some_and(|(_, text)| tlp::is_restricted_marking(text));
            read(draft)
        })
    }
}

/// A list with no entry is refused, so that it cannot empty a feed.
pub fn for_each(text: &mut Text, mut visit: impl FnMut(ListLine) -> Result<(), ReadError>) -> Result<(), ReadError> {
    let (mut trailer, mut has_entries, mut is_from_abuse_ch) = (Trailer::new(COUNTED_LISTS), false, false);
    let (mut is_restricted, mut is_for_browsers, mut titles) = (false, false, 0);
    while let Some(line) = text.next_line()? {
        let (number, text) = (line.number, values::trim(line.text));
        if is_web_page(text) {
            return Err(ReadError::WebPage);
        } else if tlp::is_marking(text) {
            is_restricted |= tlp::is_restricted_marking(text);
        } else if adblock::is_banner(text) {
            is_for_browsers = true;
        } else if is_comment(text) {
            if !has_entries {
                trailer.read_banner(text);
                is_from_abuse_ch |= text.starts_with("# abuse.ch ") || text.starts_with("# ThreatFox ");
            } else if is_from_abuse_ch {
                trailer.check(text, number)?;
            }
        } else if !has_entries && titles < MAX_TITLES && is_title(text) {
            titles += 1;
        } else {
            has_entries = true;
            trailer.count_entry();
            visit(ListLine { number, text, is_restricted, is_for_browsers })?;
        }
    }
    match (has_entries, is_from_abuse_ch) {
        (false, _) => Err(ReadError::Empty),
        (true, true) => trailer.finish(),
        (true, false) => Ok(()),
    }
}

/// Words that name no host. What may be a mistyped entry is no title.
fn is_title(line: &str) -> bool {
    let is_prose = match line.split_once(char::is_whitespace) {
        Some((first, _)) => !first.contains('.'),
        None => !line.contains(|c: char| c == '.' || c.is_ascii_digit()),
    };
    is_prose
        && matches!(list::entry(line), Err(Fault::Reject(_)))
        && line.split_whitespace().all(|word| Locator::parse(word).is_err())
}
