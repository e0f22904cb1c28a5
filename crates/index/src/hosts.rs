//! Every known host, by number and by name, in pieces that snapshots share.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;
use hostintel_model::{Context, Group, Host, Review, ReviewStatus};

use crate::activity::{Activity, Series};
use crate::shared_vec::SharedVec;

const NAME_SHARDS: usize = 1024;

/// Numbers are never reused, so they mean the same in every later snapshot.
pub(crate) type HostId = u32;

#[derive(Debug, Clone)]
pub(crate) struct HostRecord {
    pub name: Host,
    pub activity: Activity,
    /// Newest first. Most hosts have none: their past is their activity less what arrived later.
    pub eras: Option<Arc<Vec<Era>>>,
    pub context: Option<Arc<Context>>,
    /// The serials of the last writes that changed its sightings, and its context.
    pub activity_serial: u32,
    pub context_serial: u32,
    pub review: Option<Review>,
    pub is_guarded: bool,
    /// Whether any feed ever named it, even where no group sees that.
    pub is_reported: bool,
}

/// A host's sightings just before a write withdrew, hid, restored or amended some.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Era {
    pub until: u32,
    pub activity: Activity,
}

impl HostRecord {
    pub fn new(name: Host, is_guarded: bool) -> Self {
        let (activity, eras, context, activity_serial, context_serial, review, is_reported) = Default::default();
        Self { name, activity, eras, context, activity_serial, context_serial, review, is_guarded, is_reported }
    }

    pub fn status(&self) -> ReviewStatus {
        ReviewStatus::of(self.review.map(|review| review.decision), || self.is_guarded)
    }

    /// The one way out. Whatever a group learns of a host, by any route, comes from these series.
    pub fn shown_to(&self, group: Group) -> impl Iterator<Item = Series<'_>> {
        let is_published = self.status().is_published();
        let series = self.activity.series().take_while(move |_| is_published);
        series.filter(move |series| series.traits.groups.contains(group))
    }

    pub fn has_row(&self, group: Group, window: &Range<u32>) -> bool {
        self.shown_to(group).any(|series| series.latest_in(window).is_some())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct HostTable {
    records: SharedVec<HostRecord>,
    /// Each id lies beside half of its name's hash, so that growing a shard reads no names.
    names: Vec<Arc<HashTable<(HostId, u32)>>>,
    /// Seeded, because outsiders choose the names.
    hasher: foldhash::quality::RandomState,
}

impl Default for HostTable {
    fn default() -> Self {
        let names = std::iter::repeat_n(Arc::default(), NAME_SHARDS).collect();
        Self { records: SharedVec::default(), names, hasher: Default::default() }
    }
}

impl HostTable {
    pub fn get(&self, id: HostId) -> &HostRecord {
        &self.records[id as usize]
    }

    /// `None` for a host that only a later snapshot knows.
    pub fn get_if_known(&self, id: HostId) -> Option<&HostRecord> {
        self.records.get(id as usize)
    }

    pub fn get_mut(&mut self, id: HostId) -> &mut HostRecord {
        &mut self.records[id as usize]
    }

    pub fn find(&self, name: &str) -> Option<HostId> {
        let (shard, half) = self.place(name);
        let is_it = |&(id, other_half): &(HostId, u32)| other_half == half && self.get(id).name.as_str() == name;
        self.names[shard].find(spread(half), is_it).map(|&(id, _)| id)
    }

    pub fn named(&self, name: &str) -> Option<&HostRecord> {
        self.find(name).map(|id| self.get(id))
    }

    /// The record's name must be new.
    pub fn push(&mut self, record: HostRecord) -> HostId {
        let (id, (shard, half)) = (self.records.len() as HostId, self.place(record.name.as_str()));
        Arc::make_mut(&mut self.names[shard]).insert_unique(spread(half), (id, half), |&(_, half)| spread(half));
        self.records.push(record);
        id
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostId, &HostRecord)> {
        (0..).zip(self.records.iter())
    }

    fn place(&self, name: &str) -> (usize, u32) {
        let hash = self.hasher.hash_one(name);
        ((hash >> 32) as usize % NAME_SHARDS, hash as u32)
    }
}

/// The table takes its slot from a hash's low bits and its tag from the high ones.
fn spread(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}
