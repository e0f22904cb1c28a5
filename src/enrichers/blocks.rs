//! `enrich blocks`: counts what is new in each log.

use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use hostintel_enrich::blocks::{Calendar, Log, Mark, Start, Tally, Zone};
use hostintel_model::{ContextUpdate, Patch, Time};
use hostintel_store::{ContextSpool, LogMark, View};

use super::files::{self, Stamp};
use super::{Run, storing};
use crate::output::counted;

/// Counts logs, and skips those that have not changed since it last did. That spares a server the old archives.
pub struct Counter {
    zone: Zone,
    finished: HashMap<PathBuf, Stamp>,
}

/// What was new in one log.
#[derive(Default)]
pub struct Summary {
    lines: u64,
    blocks: u64,
    unlisted: u64,
    out_of_range: u64,
    undated: u64,
    has_unfinished_line: bool,
}

/// A log, at the place where its counting stopped.
struct Resumed {
    log: Log,
    stamp: Stamp,
    /// Of it, and of any other log with the same first line.
    marks: Vec<LogMark>,
    start: Start,
    /// Where it really is, since a link may be how the current log is named.
    path: String,
}

impl Counter {
    pub fn new(zone: Zone) -> Self {
        Self { zone, finished: HashMap::default() }
    }

    /// A bad log does not keep the others from being counted.
    pub fn count(&mut self, run: &mut Run, logs: &[PathBuf], mut report: impl FnMut(&Path, Summary)) -> Result<()> {
        let (mut errors, finished) = (Vec::new(), std::mem::take(&mut self.finished));
        for pattern in logs {
            let paths = files::expand(pattern, &run.store_path).map_err(|error| errors.push(format!("{error:#}")));
            for path in paths.unwrap_or_default() {
                let stamp = match fs::metadata(&path) {
                    // A rotation renamed it just now, and the next run finds it under its new name.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    file => file.ok().map(|file| Stamp::of(&file)),
                };
                if stamp.is_none() || stamp.as_ref() != finished.get(&path) {
                    match self.count_log(run, &path).with_context(|| files::name(&path)) {
                        Ok(summary) => report(&path, summary),
                        Err(error) => {
                            errors.push(format!("{error:#}"));
                            continue;
                        }
                    }
                }
                self.finished.extend(stamp.map(|stamp| (path, stamp)));
            }
        }
        ensure!(errors.is_empty(), errors.join("; "));
        Ok(())
    }

    fn count_log(&self, run: &mut Run, path: &Path) -> Result<Summary> {
        let mut summary = Summary::default();
        while !self.count_on(run, path, &mut summary)? {}
        Ok(summary)
    }

    /// Returns false if another run counted some of the same lines first.
    fn count_on(&self, run: &mut Run, path: &Path, summary: &mut Summary) -> Result<bool> {
        let Resumed { mut log, stamp, mut marks, start, path } = resume(&run.store.view()?, path)?;
        let modified = stamp.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
        let calendar = Calendar::new(&self.zone, run.store.now(), Time::saturating(modified));
        let (place, number) = match start {
            Start::After(place) => (place, marks[place].number),
            Start::New => (marks.len(), marks.last().map_or(0, |last| last.number + 1)),
            Start::EarlierCopy => return Ok(true),
        };
        while !log.is_at_end() {
            let tally = log.count(&calendar)?;
            if tally.lines == 0 {
                break;
            }
            let mut spool = run.store.context_spool();
            let blocks = credit(&run.store.view()?, &tally, &mut spool)?;
            let Mark { opening, length, tail } = log.mark();
            let mark = LogMark { number, opening, length, tail, path: path.clone() };
            let Some(counts) = run.store.add_blocks(spool, &marks, &mark, &mut storing(run.meter.as_ref()))? else {
                return Ok(false);
            };
            run.changed += counts.changed;
            summary.add(&tally, blocks);
            // The marks as that commit left them.
            marks.iter_mut().filter(|other| other.path == path).for_each(|other| other.path.clear());
            marks.splice(place..marks.len().min(place + 1), [mark]);
        }
        summary.has_unfinished_line = !log.unfinished_line().is_empty();
        Ok(true)
    }
}

/// The bytes on disk that have yet to be counted.
pub fn backlog(view: &View, logs: &[PathBuf], store: &Path) -> u64 {
    let paths = logs.iter().flat_map(|pattern| files::expand(pattern, store).unwrap_or_default());
    let unread = |Resumed { log, stamp, start, .. }| match start {
        Start::New => stamp.length,
        Start::After(_) if !log.is_gzip() => stamp.length.saturating_sub(log.mark().length),
        Start::After(_) | Start::EarlierCopy => 0,
    };
    paths.flat_map(|path| resume(view, &path)).map(unread).sum()
}

fn resume(view: &View, path: &Path) -> Result<Resumed> {
    let file = File::open(path)?;
    let (stamp, path) = (Stamp::of(&file.metadata()?), fs::canonicalize(path)?.to_string_lossy().into_owned());
    let mut log = Log::open(file)?;
    let marks = log.head().map(|head| view.log_marks(head)).transpose()?.unwrap_or_default();
    let known = |stored: &LogMark| {
        (Mark { opening: stored.opening.clone(), length: stored.length, tail: stored.tail }, stored.path == path)
    };
    let start = log.resume(&marks.iter().map(known).collect::<Vec<_>>())?;
    Ok(Resumed { log, stamp, marks, start, path })
}

/// Spools each block for its host, and returns how many had one.
fn credit(view: &View, tally: &Tally, spool: &mut ContextSpool) -> Result<u64> {
    let mut credited = 0;
    for (host, days) in tally.credit(|names| view.sighted_among(names))? {
        credited += days.iter().map(|(_, count)| count).sum::<u64>();
        spool.push(&ContextUpdate { blocks: Patch::Set(days), ..ContextUpdate::new(host) })?;
    }
    Ok(credited)
}

impl Summary {
    fn add(&mut self, tally: &Tally, credited: u64) {
        self.lines += tally.lines;
        self.blocks += credited;
        self.unlisted += tally.total() - credited;
        self.out_of_range += tally.out_of_range;
        self.undated += tally.undated;
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} counted", counted(self.lines, "new line"), counted(self.blocks, "block"))?;
        let left_out = [
            (self.unlisted, "of names that are not listed"),
            (self.out_of_range, "outside the last 30 days"),
            (self.undated, "with no time"),
        ];
        left_out.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, why)| write!(f, ", {count} {why}"))?;
        f.write_str(if self.has_unfinished_line { "; the last line counts once it is ended" } else { "" })
    }
}
