//! A queue for records that must wait for a later part of their file. A long one moves to disk.

use std::io::{self, BufRead, BufReader, Seek, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use crate::ReadError;

const BATCH_BYTES: usize = 64 << 10;

/// Memory until it grows, then a file that has no name and so cannot outlive the process.
pub fn scratch_file() -> SpooledTempFile {
    SpooledTempFile::new(4 << 20)
}

pub struct Spool<T> {
    /// JSON lines, the oldest in the file and the newest in the batch.
    file: SpooledTempFile,
    batch: Vec<u8>,
    item: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn new() -> Self {
        Self { file: scratch_file(), batch: Vec::new(), item: PhantomData }
    }

    pub fn push(&mut self, item: &T) -> Result<(), ReadError> {
        serde_json::to_writer(&mut self.batch, item).map_err(scratch)?;
        self.batch.push(b'\n');
        if self.batch.len() >= BATCH_BYTES {
            self.file.write_all(&self.batch).map_err(scratch)?;
            self.batch.clear();
        }
        Ok(())
    }

    pub fn drain(mut self, mut visit: impl FnMut(T) -> Result<(), ReadError>) -> Result<(), ReadError> {
        self.file.rewind().map_err(scratch)?;
        let mut lines = BufReader::new(io::Read::chain(self.file, &*self.batch));
        let mut line = String::new();
        while lines.read_line(&mut line).map_err(scratch)? > 0 {
            visit(serde_json::from_str(&line).map_err(scratch)?)?;
            line.clear();
        }
        Ok(())
    }
}

fn scratch(error: impl Into<io::Error>) -> ReadError {
    ReadError::Scratch(error.into())
}
