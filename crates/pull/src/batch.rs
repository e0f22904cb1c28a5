//! What a round brings: documents on disk, and where the next round starts.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use hostintel_feeds::{Format, ReadError, ReadOptions, Rejection, Sink, Visit, read_reports, unpack};
use hostintel_model::{Report, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Key, PullError};

/// All the downloads of one round may take this much disk.
const MOST_BYTES: u64 = 8 << 30;
/// How much of a plain list is enough to tell it from a message.
const OPENING_BYTES: usize = 64 << 10;

/// How far a feed has been pulled.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// All that the provider had at this time has been fetched, or reported as a gap.
    pub caught_up_to: Option<Time>,
    /// What has been fetched and what is to be tried again, in each provider's own terms.
    pub bookmark: String,
}

impl Place {
    pub(crate) fn new(caught_up_to: Option<Time>, bookmark: &impl Serialize) -> Self {
        Self { caught_up_to, bookmark: serde_json::to_string(bookmark).unwrap_or_default() }
    }

    /// A bookmark of another provider or release reads as none.
    pub(crate) fn read<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_str(&self.bookmark).unwrap_or_default()
    }
}

pub struct Batch {
    pub documents: Documents,
    /// The documents are all that the feed lists.
    pub is_whole: bool,
    /// To be kept once the documents are stored.
    pub place: Place,
    /// Another round should follow at once.
    pub has_more: bool,
    /// What the provider can no longer supply.
    pub gap: Option<String>,
    /// What was left out for now, and will be tried again.
    pub left_out: Option<String>,
    /// What ended the round early. The documents that came before it are sound.
    pub interruption: Option<PullError>,
}

impl Batch {
    pub(crate) fn new(documents: Documents, place: Place) -> Self {
        Self { documents, is_whole: false, place, has_more: false, gap: None, left_out: None, interruption: None }
    }
}

/// Downloads, end to end in one file that has no name, so that a killed pull leaves nothing behind.
pub struct Documents {
    file: File,
    key: Option<Key>,
    kept: Vec<Document>,
}

pub struct Document {
    /// Safe to show.
    pub name: String,
    start: u64,
    end: u64,
}

impl Documents {
    pub(crate) fn new(folder: &Path, key: Option<Key>) -> Result<Self, PullError> {
        Ok(Self { file: tempfile::tempfile_in(folder).map_err(PullError::Scratch)?, key, kept: Vec::new() })
    }

    pub fn list(&self) -> &[Document] {
        &self.kept
    }

    /// Visits the document's content, or each member's if it is a zip.
    pub fn unpack(&self, document: &Document, visit: &mut Visit) -> Result<(), ReadError> {
        (&self.file).seek(SeekFrom::Start(document.start))?;
        unpack(&mut (&self.file).take(document.end - document.start), &mut |member, content| match &self.key {
            Some(key) => visit(member, &mut key.mask(content)),
            None => visit(member, content),
        })
    }

    /// Takes in what `write` writes. It is overwritten by the next download, unless it is kept.
    pub(crate) fn download(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), PullError>,
    ) -> Result<Document, PullError> {
        let start = self.kept.last().map_or(0, |last| last.end);
        if start > MOST_BYTES {
            return Err(PullError::TooLarge(MOST_BYTES));
        }
        self.file.seek(SeekFrom::Start(start)).map_err(PullError::Scratch)?;
        write(&mut self.file)?;
        Ok(Document { name: name.to_owned(), start, end: self.file.stream_position().map_err(PullError::Scratch)? })
    }

    pub(crate) fn keep(&mut self, document: Document) {
        self.kept.push(document);
    }

    /// Reads a document as the import will. One bad document would fail the import of all the others.
    pub(crate) fn check(&self, document: &Document, options: &ReadOptions) -> Result<(), ReadError> {
        let mut verdict = Ok(());
        self.unpack(document, &mut |_, content| {
            if verdict.is_ok() {
                verdict = read_reports(content, options, &mut Discard).map(drop);
            }
        })?;
        verdict
    }

    /// An error page in plain text may have a link on a line of its own, and nobody is watching a pull.
    pub(crate) fn refuse_prose(&self, document: &Document, options: &ReadOptions) -> Result<(), PullError> {
        let mut verdict = Ok(());
        // What cannot be read is left for the import to name.
        _ = self.unpack(document, &mut |_, content| {
            let mut opening = Vec::new();
            if verdict.is_ok() && content.take(OPENING_BYTES as u64).read_to_end(&mut opening).is_ok() {
                verdict = judge_list(&opening, options);
            }
        });
        verdict
    }

    pub(crate) fn keep_if_sound(&mut self, document: Document, options: &ReadOptions) -> Result<(), PullError> {
        self.check(&document, options)?;
        self.keep(document);
        Ok(())
    }
}

/// Lines are counted here because a reader passes over a title, which is also how a message begins.
pub fn judge_list(opening: &[u8], options: &ReadOptions) -> Result<(), PullError> {
    let summary = read_reports(&mut &*opening, options, &mut Discard).ok();
    let Some(tally) = summary.filter(|summary| summary.format == Format::List).map(|summary| summary.tally) else {
        return Ok(());
    };
    let is_remark = |line: &str| {
        line.is_empty() || ["#", ";", "!", "//", "```", "[adblock", "tlp:"].iter().any(|start| line.starts_with(start))
    };
    // Dropping these makes the markers of UTF-16 text readable too.
    let text = String::from_utf8_lossy(opening).replace(['\0', '\u{feff}', '\u{fffd}'], "").to_ascii_lowercase();
    let lines = text.split(['\n', '\r']).filter(|line| !is_remark(line.trim())).count() as u64;
    let entries = tally.accepted + tally.skipped;
    if entries * 2 > lines { Ok(()) } else { Err(PullError::Prose { entries, lines }) }
}

struct Discard;

impl Sink<Report> for Discard {
    fn accept(&mut self, _: Report) -> io::Result<()> {
        Ok(())
    }

    fn reject(&mut self, _: Rejection) {}
}
