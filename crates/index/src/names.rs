//! From a name to its number, in shards that snapshots share. The names themselves are kept elsewhere.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;

const SHARDS: usize = if cfg!(test) { 2 } else { 1024 };

/// Each number lies beside half of its name's hash, so that growing a shard reads no names.
type Shard = HashTable<(u32, u32)>;

#[derive(Debug, Clone)]
pub(crate) struct NameIndex {
    shards: Arc<Vec<Arc<Shard>>>,
    /// Seeded, because outsiders choose the names.
    hasher: foldhash::quality::RandomState,
}

impl Default for NameIndex {
    fn default() -> Self {
        Self { shards: Arc::new(vec![Arc::default(); SHARDS]), hasher: Default::default() }
    }
}

impl NameIndex {
    /// `has_name` says whether a number is that of this name.
    #[inline]
    pub fn find(&self, name: &str, has_name: impl Fn(u32) -> bool) -> Option<u32> {
        let (shard, half) = self.place(name);
        let found = self.shards[shard].find(spread(half), |&(number, other)| other == half && has_name(number));
        found.map(|&(number, _)| number)
    }

    /// The name must be new.
    pub fn insert(&mut self, name: &str, number: u32) {
        let (shard, half) = self.place(name);
        let shard = Arc::make_mut(&mut Arc::make_mut(&mut self.shards)[shard]);
        shard.insert_unique(spread(half), (number, half), |&(_, half)| spread(half));
    }

    /// The same for many. Each shard is filled in one go, since placing them one by one would miss the cache each time.
    pub fn extend<'a>(&mut self, names: impl ExactSizeIterator<Item = (&'a str, u32)>) {
        if names.len() < SHARDS {
            return names.for_each(|(name, number)| self.insert(name, number));
        }
        let mut by_shard = vec![Vec::new(); SHARDS];
        for (name, number) in names {
            let (shard, half) = self.place(name);
            by_shard[shard].push((number, half));
        }
        for (shard, entries) in Arc::make_mut(&mut self.shards).iter_mut().zip(by_shard) {
            let shard = Arc::make_mut(shard);
            shard.reserve(entries.len(), |&(_, half)| spread(half));
            for (number, half) in entries {
                shard.insert_unique(spread(half), (number, half), |&(_, half)| spread(half));
            }
        }
    }

    fn place(&self, name: &str) -> (usize, u32) {
        let hash = self.hasher.hash_one(name);
        ((hash >> 32) as usize % SHARDS, hash as u32)
    }
}

/// The table takes its slot from a hash's low bits and its tag from the high ones.
fn spread(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}
