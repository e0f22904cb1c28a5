//! Finished pages of one snapshot, for the many clients that poll the same lists.

use hostintel_model::{DAY_SECONDS, Day, Group};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::coding::Coding;
use crate::params::Query;
use crate::reply::Reply;

/// What an entry costs besides its body.
const ENTRY_BYTES: u64 = 256;
/// Sizes the cache's tables. A low estimate of the entries keeps it in few shards, each able to hold a large page.
const TYPICAL_PAGE_BYTES: u64 = 512 << 10;

/// All that an answer depends on, apart from the snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct PageKey {
    pub group: Group,
    pub query: Query,
    pub today: Day,
    pub coding: Coding,
}

impl PageKey {
    /// One host's row is cheaper to make than to keep, and a period that is not whole days is rarely asked twice.
    fn is_worth_keeping(&self) -> bool {
        let edges = [self.query.window.start(), self.query.window.end()];
        self.query.host.is_none() && edges.iter().all(|edge| edge.as_second() % i64::from(DAY_SECONDS) == 0)
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<PageKey, Reply> for BySize {
    fn weight(&self, _: &PageKey, reply: &Reply) -> u64 {
        ENTRY_BYTES + reply.body.len() as u64
    }
}

pub(crate) struct PageCache(Cache<PageKey, Reply, BySize>);

impl PageCache {
    pub fn new(bytes: u64) -> Self {
        Self(Cache::with_weighter((bytes / TYPICAL_PAGE_BYTES).clamp(1, 1 << 16) as usize, bytes, BySize))
    }

    pub fn get(&self, key: &PageKey) -> Option<Reply> {
        key.is_worth_keeping().then(|| self.0.get(key))?
    }

    pub fn offer(&self, key: PageKey, reply: &Reply) {
        if key.is_worth_keeping() {
            self.0.insert(key, reply.clone());
        }
    }
}
