//! From the bytes of a file to UTF-8 text with `\n` line ends.

mod decode;
mod magic;
mod text;
mod unpack;

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

pub use text::{Line, Text};
pub use unpack::{Visit, unpack, unpack_seekable};

use crate::ReadError;
use crate::spool::scratch_file;
use decode::Decoder;

/// Decoded text that can be read once more from its start, so that detection may look as far ahead as it needs to.
pub struct Rewindable<'a> {
    decoder: Decoder<'a>,
    copy: SpooledTempFile,
}

impl<'a> Rewindable<'a> {
    pub fn decoding(input: &'a mut dyn Read) -> Result<Self, ReadError> {
        Ok(Self { decoder: Decoder::new(input)?, copy: scratch_file() })
    }

    pub fn rewound(mut self) -> Result<impl Read, ReadError> {
        self.copy.rewind().map_err(ReadError::Scratch)?;
        Ok(self.copy.chain(self.decoder))
    }
}

impl Read for Rewindable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.copy.write_all(&buffer[..length]).map_err(ReadError::Scratch)?;
        Ok(length)
    }
}

/// Appends `count` bytes, or fewer at the end of the input, however few a pipe gives at a time.
fn read_up_to(input: &mut dyn Read, count: usize, buffer: &mut Vec<u8>) -> io::Result<usize> {
    buffer.reserve(count);
    input.take(count as u64).read_to_end(buffer)
}
