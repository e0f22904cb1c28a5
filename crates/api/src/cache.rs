//! What has been worked out from one snapshot, for the many clients that ask the same.

use std::sync::{Arc, OnceLock};

use hostintel_index::{Question, Selection, Snapshot};
use hostintel_model::{DAY_SECONDS, Day, Host, Sha256};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::Digest;

use crate::coding::Coding;
use crate::params::Page;
use crate::reply::Reply;

/// What an entry costs besides its content and its filter's values.
const ENTRY_BYTES: u64 = 1024;
/// Sizes the caches' tables. A low estimate of the entries keeps each in few shards, able to hold a large one.
const TYPICAL_BYTES: u64 = 512 << 10;

/// All that an answer depends on, apart from the snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct PageKey {
    pub question: Question,
    /// `None` for statistics.
    pub page: Option<Page>,
    pub today: Day,
    pub coding: Coding,
}

impl PageKey {
    /// One host's row is cheaper to make than to keep, and a period that is not whole days is rarely asked twice.
    fn is_worth_keeping(&self) -> bool {
        let edges = [self.question.window.start(), self.question.window.end()];
        self.question.host.is_none() && edges.iter().all(|edge| edge.as_second() % i64::from(DAY_SECONDS) == 0)
    }
}

/// All the hosts that answer a question.
pub(crate) struct Set {
    pub selection: Selection,
    digest: OnceLock<Sha256>,
}

impl Set {
    pub fn sorted<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Host> {
        let mut hosts: Vec<&Host> = snapshot.hosts(&self.selection).collect();
        hosts.sort_unstable();
        hosts
    }

    /// Of the hosts in byte order, each followed by a newline.
    pub fn digest(&self, snapshot: &Snapshot) -> Sha256 {
        *self.digest.get_or_init(|| {
            let add_line = |hasher: sha2::Sha256, host: &Host| hasher.chain_update(host.as_str()).chain_update("\n");
            Sha256(self.sorted(snapshot).into_iter().fold(sha2::Sha256::new(), add_line).finalize().into())
        })
    }

    pub fn has_digest(&self) -> bool {
        self.digest.get().is_some()
    }
}

#[derive(Clone)]
struct BySize;

fn key_bytes(question: &Question) -> u64 {
    ENTRY_BYTES + 128 * question.filter.values() as u64
}

impl Weighter<PageKey, Reply> for BySize {
    fn weight(&self, key: &PageKey, reply: &Reply) -> u64 {
        key_bytes(&key.question) + reply.body.len() as u64
    }
}

impl Weighter<Question, Arc<Set>> for BySize {
    fn weight(&self, question: &Question, set: &Arc<Set>) -> u64 {
        key_bytes(question) + 4 * set.selection.total()
    }
}

fn entries(bytes: u64) -> usize {
    (bytes / TYPICAL_BYTES).clamp(1, 1 << 16) as usize
}

pub(crate) struct PageCache(Cache<PageKey, Reply, BySize>);

impl PageCache {
    pub fn new(bytes: u64) -> Self {
        Self(Cache::with_weighter(entries(bytes), bytes, BySize))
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

pub(crate) struct SetCache(Cache<Question, Arc<Set>, BySize>);

impl SetCache {
    pub fn new(bytes: u64) -> Self {
        Self(Cache::with_weighter(entries(bytes), bytes, BySize))
    }

    pub fn get(&self, question: &Question) -> Option<Arc<Set>> {
        self.0.get(question)
    }

    /// Heavy work, unless the set is cached.
    pub fn get_or_select(&self, snapshot: &Snapshot, question: &Question) -> Arc<Set> {
        self.get(question).unwrap_or_else(|| {
            let set = Arc::new(Set { selection: snapshot.select_all(question), digest: OnceLock::new() });
            self.0.insert(question.clone(), set.clone());
            set
        })
    }
}
