//! What the index must know of the past, to tell a client what has changed since its cursor.

use std::sync::Arc;

use crate::{Decision, Groups, Host, Rule, Sighting, Time};

/// A cursor works for this long, so the past is kept no longer.
pub const CURSOR_DAYS: i32 = 30;

/// A sighting on its way into the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Evidence<'a> {
    pub sighting: &'a Sighting,
    /// The groups from which its feed does not hide it.
    pub audience: Groups,
    /// The serial of the write that brought it.
    pub since: u64,
}

/// A sighting, and those that the same write brought which differ from it only by a later time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Repeated<'a> {
    pub first: Evidence<'a>,
    pub later: &'a [Time],
}

impl<'a> From<Evidence<'a>> for Repeated<'a> {
    fn from(first: Evidence<'a>) -> Self {
        Self { first, later: &[] }
    }
}

/// One write of the store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogEntry {
    /// Random, and never shown: it tells this write from the same serial of another history.
    pub tag: i64,
    pub at: Time,
    pub replaced: Option<Arc<Replaced>>,
}

/// The policy that a write replaced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Replaced {
    Review(Host, Option<Decision>),
    Rules {
        list: String,
        added: Vec<Rule>,
        removed: Vec<Rule>,
    },
    /// The guard list did not exist.
    NoList(String),
    Catalogue,
    /// An earlier time from which sightings were retained.
    Retention,
}
