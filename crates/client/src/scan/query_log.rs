//! The queries in one log, a line at a time.

use std::io::{self, Read};

use super::formats::{LineReader, Query};
use crate::lines::Lines;

const LONGEST_LINE: u64 = 1 << 20;

pub struct QueryLog<R> {
    lines: Lines<R>,
    reader: LineReader,
    understood: u64,
}

impl<R: Read> QueryLog<R> {
    pub fn new(log: R) -> Self {
        Self { lines: Lines::new(log, LONGEST_LINE), reader: LineReader::default(), understood: 0 }
    }

    /// Gives `found` each query of the next line. False at the end of the log.
    pub fn read_line(&mut self, mut found: impl FnMut(Query)) -> io::Result<bool> {
        let Some(line) = self.lines.next_line()? else { return Ok(false) };
        let line = String::from_utf8_lossy(line);
        self.understood += u64::from(self.reader.read(line.trim_start_matches('\u{feff}').trim_ascii(), &mut found));
        Ok(true)
    }

    /// How many of the lines so far were those of a query log.
    pub fn understood(&self) -> u64 {
        self.understood
    }
}
