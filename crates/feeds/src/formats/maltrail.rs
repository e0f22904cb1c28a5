//! Maltrail's trails: a plain list that also holds URL paths, suffixes and regular expressions.
//!
//! The family is only in the file's name. The `# Aliases:` comment lumps different families together, and is not used.

use super::list;
use crate::driver::Driver;
use crate::entry::{Entry, Fault};
use crate::input::Text;
use crate::{ReadError, values};

pub fn is_banner(comment: &str) -> bool {
    values::has_word(comment, &["Maltrail"]) && values::has_word(comment, &["developers"])
}

pub fn read(text: &mut Text, driver: &mut Driver) -> Result<(), ReadError> {
    list::for_each_line(text, |number, line| {
        driver.take(number, |draft| match list::entry(line) {
            Err(_) if is_pattern(line) => Err(Fault::Skip),
            locator => draft.add(Entry::new(locator?)),
        })
    })
}

fn is_pattern(line: &str) -> bool {
    line.starts_with('.') || line.contains(['\\', '*', '[', '(', '{', '?', '+', '|'])
}
