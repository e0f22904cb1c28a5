//! Keeps a file equal to an export.
//!
//! ```text
//! lock ─► download a draft ─► survey ─► note the command as owed ─► rename ─► command ─► note that it ran
//! ```
//!
//! A crash at any step leaves the old list or the new one, and at worst makes the next run reload once more.

mod command;
mod format;
mod memo;
mod survey;
mod target;
mod unix;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use url::Url;

pub use self::command::CommandError;
pub use self::format::Format;
use self::format::Grammar;
use self::memo::{LockedMemo, Memo};
use self::survey::hex;
pub use self::survey::{Flaw, Survey};
use self::target::Target;
use crate::{Api, ApiError};

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum SyncError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("cannot open {}: {}", .0.display(), .1)]
    Lock(PathBuf, io::Error),
    #[error("its owner and mode cannot be kept: {0}")]
    Access(io::Error),
    #[error("another sync of this file has not ended")]
    Busy,
    #[error("the answer is not a list in the {0} format: {1}")]
    Unsound(Format, Flaw),
    #[error("the answer holds {found} of its {stated} rows")]
    Miscounted { found: u64, stated: u64 },
    #[error("the answer is empty, and does not say that it is an export")]
    Blank,
    #[error("the list is empty; if that is right, run once with --force")]
    Empty,
    #[error("the list shrank from {from} to {to} entries; if that is right, run once with --force")]
    Shrunk { from: u64, to: u64 },
    #[error("the --on-change command {0}; the next sync runs it again")]
    Command(CommandError),
}

/// Which export to install.
#[derive(Debug, Clone)]
pub struct Wanted {
    pub format: Format,
    /// The export's other parameters.
    pub parameters: Vec<(String, String)>,
    /// Accept a list that shrank by more than half, or that the server says is empty.
    pub force: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Unchanged { entries: u64 },
    Installed { entries: u64, before: Option<u64> },
}

/// A list file, locked against other runs until this is dropped.
pub struct ListFile {
    target: Target,
    memo: LockedMemo,
    on_change: Option<String>,
    timeout: Duration,
}

impl ListFile {
    /// `timeout` limits the wait for another run, and the command.
    pub fn lock(path: &Path, on_change: Option<String>, timeout: Duration) -> Result<Self, SyncError> {
        let target = Target::find(path)?;
        let locked = LockedMemo::open(&target.memo_path(), timeout);
        let memo = locked.map_err(|error| SyncError::Lock(target.memo_path(), error))?.ok_or(SyncError::Busy)?;
        Ok(Self { target, memo, on_change, timeout })
    }

    pub fn update(&mut self, api: &Api, wanted: &Wanted) -> Result<Outcome, SyncError> {
        let format = ("format".to_owned(), wanted.format.to_string());
        let url = api.url("export", &[&[format], &wanted.parameters[..]].concat());
        let old_file = self.target.open()?;
        let old = old_file.as_ref().map(|file| Survey::of_file(file, wanted.format)).transpose()?;
        let (before, memo) = (old.as_ref().map(|old| old.entries), self.memo.get().clone());
        let is_in_scope = old.as_ref().is_some_and(|old| etag_scope(&url, old) == memo.etag_scope);
        let Some(export) = api.export(&url, memo.etag.as_deref().filter(|_| is_in_scope))? else {
            return Ok(Outcome::Unchanged { entries: before.unwrap_or(0) });
        };

        let draft = self.target.draft()?;
        save(export.body, draft.as_file())?;
        let new = Survey::of_file(draft.as_file(), wanted.format)?;
        check_whole(&new, wanted.format, export.total_rows)?;
        let memo = Memo { etag: export.etag, etag_scope: etag_scope(&url, &new), ..memo };
        if old.is_some_and(|old| old.fingerprint == new.fingerprint) {
            self.memo.set(memo)?;
            return Ok(Outcome::Unchanged { entries: new.entries });
        }
        if !wanted.force {
            check_size(before.unwrap_or(0), new.entries)?;
        }

        let access = old_file.map(|file| file.metadata()).transpose()?;
        unix::inherit_access(draft.as_file(), access.as_ref()).map_err(SyncError::Access)?;
        draft.as_file().sync_all()?;
        self.memo.set(Memo { owes_command: memo.owes_command || self.on_change.is_some(), ..memo })?;
        self.target.replace(draft)?;
        Ok(Outcome::Installed { entries: new.entries, before })
    }

    /// Runs the command if this run or an earlier one replaced the file, and it has not succeeded since.
    pub fn run_owed_command(&mut self) -> Result<(), SyncError> {
        if let Some(on_change) = &self.on_change
            && self.memo.get().owes_command
            && self.target.open()?.is_some()
        {
            command::run(on_change, self.timeout).map_err(SyncError::Command)?;
            self.memo.set(Memo { owes_command: false, ..self.memo.get().clone() })?;
        }
        Ok(())
    }
}

fn etag_scope(url: &Url, list: &Survey) -> String {
    hex(Sha256::new_with_prefix(&list.fingerprint).chain_update(url.as_str()))
}

/// Unlike `io::copy`, it tells the server's failure from the disk's.
fn save(mut body: impl Read, mut file: &File) -> Result<(), SyncError> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match body.read(&mut buffer).map_err(ApiError::from_body)? {
            0 => return Ok(()),
            length => file.write_all(&buffer[..length])?,
        }
    }
}

/// What `--force` does not override.
fn check_whole(list: &Survey, format: Format, total_rows: Option<u64>) -> Result<(), SyncError> {
    match (list.flaw, total_rows) {
        (Some(flaw), _) => Err(SyncError::Unsound(format, flaw)),
        (_, Some(stated)) if format.holds_every_row() && stated != list.entries => {
            Err(SyncError::Miscounted { found: list.entries, stated })
        }
        (_, None) if list.entries == 0 => Err(SyncError::Blank),
        _ => Ok(()),
    }
}

fn check_size(from: u64, to: u64) -> Result<(), SyncError> {
    match to {
        0 => Err(SyncError::Empty),
        _ if to < from.div_ceil(2) => Err(SyncError::Shrunk { from, to }),
        _ => Ok(()),
    }
}
