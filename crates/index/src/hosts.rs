//! Every known host, by number and by name, in pieces that snapshots share.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hostintel_model::{Context, Group, Host, Review, ReviewStatus};

use crate::activity::{Activity, Series};

const PAGE_RECORDS: usize = if cfg!(test) { 4 } else { 128 };
const SHELF_PAGES: usize = if cfg!(test) { 3 } else { 256 };
const SHELF_RECORDS: usize = PAGE_RECORDS * SHELF_PAGES;
const NAME_SHARDS: usize = 1024;

/// Numbers are never reused, so they mean the same in every later snapshot.
pub(crate) type HostId = u32;

#[derive(Debug, Clone)]
pub(crate) struct HostRecord {
    pub name: Host,
    pub activity: Activity,
    pub context: Option<Arc<Context>>,
    pub review: Option<Review>,
    pub is_guarded: bool,
}

impl HostRecord {
    pub fn status(&self) -> ReviewStatus {
        ReviewStatus::of(self.review.map(|review| review.decision), || self.is_guarded)
    }

    /// The one way out. Whatever a group learns of a host, by any route, comes from these series.
    pub fn shown_to(&self, group: Group) -> impl Iterator<Item = Series<'_>> {
        let is_published = self.status().is_published();
        self.activity
            .series()
            .take_while(move |_| is_published)
            .filter(move |series| series.traits.groups.contains(group))
    }
}

type Page = Arc<Vec<HostRecord>>;

#[derive(Debug, Clone)]
pub(crate) struct HostTable {
    shelves: Vec<Arc<Vec<Page>>>,
    len: usize,
    /// Each id lies beside half of its name's hash, so that growing a shard reads no names.
    names: Vec<Arc<HashTable<(HostId, u32)>>>,
    /// Seeded, because outsiders choose the names.
    hasher: foldhash::quality::RandomState,
}

impl Default for HostTable {
    fn default() -> Self {
        let names = std::iter::repeat_n(Arc::default(), NAME_SHARDS).collect();
        Self { shelves: Vec::new(), len: 0, names, hasher: Default::default() }
    }
}

impl HostTable {
    pub fn get(&self, id: HostId) -> &HostRecord {
        let id = id as usize;
        &self.shelves[id / SHELF_RECORDS][id / PAGE_RECORDS % SHELF_PAGES][id % PAGE_RECORDS]
    }

    /// `None` for a host that only a later snapshot knows.
    pub fn get_if_known(&self, id: HostId) -> Option<&HostRecord> {
        ((id as usize) < self.len).then(|| self.get(id))
    }

    /// Copies the record's page if another snapshot shares it.
    pub fn get_mut(&mut self, id: HostId) -> &mut HostRecord {
        let id = id as usize;
        let shelf = Arc::make_mut(&mut self.shelves[id / SHELF_RECORDS]);
        &mut Arc::make_mut(&mut shelf[id / PAGE_RECORDS % SHELF_PAGES])[id % PAGE_RECORDS]
    }

    pub fn find(&self, name: &Host) -> Option<HostId> {
        let (shard, half) = self.place(name);
        let is_it = |&(id, other_half): &(HostId, u32)| other_half == half && self.get(id).name == *name;
        self.names[shard].find(spread(half), is_it).map(|&(id, _)| id)
    }

    /// The record's name must be new.
    pub fn push(&mut self, record: HostRecord) -> HostId {
        let id = self.len;
        let (shard, half) = self.place(&record.name);
        Arc::make_mut(&mut self.names[shard])
            .insert_unique(spread(half), (id as HostId, half), |&(_, half)| spread(half));
        if id.is_multiple_of(SHELF_RECORDS) {
            self.shelves.push(Arc::default());
        }
        let shelf = Arc::make_mut(&mut self.shelves[id / SHELF_RECORDS]);
        if id.is_multiple_of(PAGE_RECORDS) {
            shelf.push(Arc::new(Vec::with_capacity(PAGE_RECORDS)));
        }
        Arc::make_mut(&mut shelf[id / PAGE_RECORDS % SHELF_PAGES]).push(record);
        self.len += 1;
        id as HostId
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostId, &HostRecord)> {
        (0..).zip(self.shelves.iter().flat_map(|shelf| shelf.iter()).flat_map(|page| page.iter()))
    }

    fn place(&self, name: &Host) -> (usize, u32) {
        let hash = self.hasher.hash_one(name);
        ((hash >> 32) as usize % NAME_SHARDS, hash as u32)
    }
}

/// The table takes its slot from a hash's low bits and its tag from the high ones.
fn spread(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}
