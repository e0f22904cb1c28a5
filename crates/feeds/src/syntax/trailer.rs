//! The count with which abuse.ch ends a file. It is the only sign of a download that stopped at a line end.

use crate::{ReadError, values};

#[derive(Default)]
pub struct Trailer {
    /// Counted since the last trailer, so that exports may be joined end to end.
    entries: u64,
    is_seen: bool,
}

impl Trailer {
    pub fn count_entry(&mut self) {
        self.entries += 1;
    }

    /// Checks a comment if it is `# Number of entries: 83`, `# of entries: 83` or `# END 83 entries`.
    pub fn check(&mut self, comment: &str, line: u64) -> Result<(), ReadError> {
        let words: Vec<&str> = values::words(comment).take(5).collect();
        let (["Number", "of", "entries", count] | ["of", "entries", count] | ["END", count, "entries"]) = words[..]
        else {
            return Ok(());
        };
        match count.parse() {
            Ok(stated) if stated != self.entries => Err(ReadError::WrongCount { line, stated, found: self.entries }),
            Ok(_) => {
                *self = Self { entries: 0, is_seen: true };
                Ok(())
            }
            Err(_) => Ok(()),
        }
    }

    /// Whether every entry so far is covered by a trailer.
    pub fn is_last(&self) -> bool {
        self.is_seen && self.entries == 0
    }
}
