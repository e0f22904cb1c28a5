//! An input that arrives a few bytes at a time, as from a pipe.

use std::io::{self, Read};

pub struct Trickle<'a>(pub &'a [u8]);

impl Read for Trickle<'_> {
    /// The next byte chooses the length, so the fuzzer moves the cuts.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.first().map_or(0, |byte| usize::from(byte % 13) + 1).min(buffer.len());
        self.0.read(&mut buffer[..length])
    }
}
