//! Block counts, from resolvers' logs. Nothing of a client is kept.

mod calendar;
mod lines;
mod log;

use std::io;

pub use calendar::{Calendar, Zone};
use foldhash::{HashMap, HashSet};
use hostintel_model::{Day, Host};
use lines::Line;
pub use log::{Log, Mark, Start};

/// Hosts times days that are counted before they are handed over. It bounds memory, whatever the log's size.
const MAX_COUNTERS: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(io::Error),
    #[error("its gzip data is damaged or cut off: {0}")]
    Gzip(io::Error),
    #[error("no line of it is from Unbound, BIND, PowerDNS Recursor, dnsmasq, Pi-hole or AdGuard Home")]
    UnknownFormat,
    #[error("its blocks have no time that can be read; make the resolver log one (in BIND, print-time yes)")]
    Undated,
}

/// What a line says was blocked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Blocked {
    /// The host of the rule that matched.
    Rule(Host),
    /// The name that was asked for, which a wildcard rule for a name above it may have matched.
    Query(Host),
    /// The name that was asked for, matched by a rule for that very name.
    Exact(Host),
}

/// What a stretch of a log holds.
#[derive(Debug, Default)]
pub struct Tally {
    blocks: HashMap<(Blocked, Day), u64>,
    pub lines: u64,
    /// Blocks before the days that count, or more than a day ahead.
    pub out_of_range: u64,
    pub undated: u64,
}

/// Blocks by host and day.
pub type Credits = HashMap<Host, Vec<(Day, u64)>>;

impl Tally {
    pub fn total(&self) -> u64 {
        self.blocks.values().sum()
    }

    /// Gives each block to its rule's host, or to the nearest listed host at or above the name that was asked for. A
    /// query beneath no listed host is nobody's, since clients choose such names without limit.
    pub fn credit<E>(&self, mut listed_among: impl FnMut(&[Host]) -> Result<HashSet<Host>, E>) -> Result<Credits, E> {
        let (mut credits, mut queries) = (Credits::default(), Vec::new());
        let mut add = |host: Host, day: Day, count: u64| {
            let days = credits.entry(host).or_default();
            match days.iter_mut().find(|(known, _)| *known == day) {
                Some((_, total)) => *total += count,
                None => days.push((day, count)),
            }
        };
        for ((blocked, day), &count) in &self.blocks {
            match blocked {
                Blocked::Rule(host) => add(host.clone(), *day, count),
                Blocked::Query(name) => queries.push((name.clone(), *day, count, true)),
                Blocked::Exact(name) => queries.push((name.clone(), *day, count, false)),
            }
        }
        // One label up in each round, so that names of many labels cost no more memory than others.
        while !queries.is_empty() {
            let mut names: Vec<Host> = queries.iter().map(|(name, ..)| name.clone()).collect();
            names.sort_unstable();
            names.dedup();
            let listed = listed_among(&names)?;
            for (name, day, count, may_climb) in std::mem::take(&mut queries) {
                if listed.contains(&name) {
                    add(name, day, count);
                } else if may_climb
                    && let Some(parent) = name.as_str().split_once('.').and_then(|(_, parent)| parent.parse().ok())
                {
                    queries.push((parent, day, count, true));
                }
            }
        }
        Ok(credits)
    }
}

impl From<io::Error> for LogError {
    fn from(error: io::Error) -> Self {
        // What does not come from the system comes from the decoder.
        if error.raw_os_error().is_some() { Self::Io(error) } else { Self::Gzip(error) }
    }
}

impl Log {
    /// Counts on from the mark, to the last whole line or until the tally is full.
    pub fn count(&mut self, calendar: &Calendar) -> Result<Tally, LogError> {
        let is_first = self.mark().length == 0;
        let (mut tally, mut is_understood, mut has_text) = (Tally::default(), false, false);
        while tally.blocks.len() < MAX_COUNTERS
            && let Some(bytes) = self.next_line()?
        {
            let text = String::from_utf8_lossy(bytes);
            let text = text.trim_start_matches('\u{feff}').trim();
            let line = lines::read(text);
            tally.lines += 1;
            has_text |= !text.is_empty();
            is_understood |= line != Line::Foreign;
            if let Line::Block(blocked, time) = line {
                match calendar.read(&time).map(|time| calendar.counted_day(time)) {
                    Some(Some(day)) => *tally.blocks.entry((blocked, day)).or_default() += 1,
                    Some(None) => tally.out_of_range += 1,
                    None => tally.undated += 1,
                }
            }
        }
        if is_first && !is_understood {
            let rest = String::from_utf8_lossy(self.unfinished_line());
            if (has_text || !rest.trim().is_empty()) && lines::read(&rest) == Line::Foreign {
                return Err(LogError::UnknownFormat);
            }
        }
        if tally.undated > 0 && tally.blocks.is_empty() && tally.out_of_range == 0 {
            return Err(LogError::Undated);
        }
        Ok(tally)
    }
}
