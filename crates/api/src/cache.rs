//! What has been worked out from one snapshot, for the many clients that ask the same.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use hostintel_index::{Field, Postings, Question, Selection, Snapshot};
use hostintel_model::{DAY_SECONDS, Day, Group, HostRef, Sha256, Window};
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
    fn is_worth_keeping(&self) -> bool {
        is_common(&self.question)
    }
}

/// One host's row is cheaper to make than to keep, and a period that is not whole days is rarely asked twice.
fn is_common(question: &Question) -> bool {
    let edges = [question.window.start(), question.window.end()];
    question.host.is_none() && edges.iter().all(|edge| edge.as_second() % i64::from(DAY_SECONDS) == 0)
}

/// All the hosts that answer a question.
pub(crate) struct Set {
    pub selection: Selection,
    digest: OnceLock<Sha256>,
}

impl Set {
    pub fn sorted<'a>(&self, snapshot: &'a Snapshot) -> Vec<HostRef<'a>> {
        let mut hosts: Vec<HostRef> = snapshot.hosts(&self.selection).collect();
        hosts.sort_unstable();
        hosts
    }

    /// Of the hosts in byte order, each followed by a newline.
    pub fn digest(&self, snapshot: &Snapshot) -> Sha256 {
        *self.digest.get_or_init(|| {
            let add_line = |hasher: sha2::Sha256, host: HostRef| hasher.chain_update(host.as_str()).chain_update("\n");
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

impl Weighter<PostingsKey, Arc<Postings>> for BySize {
    fn weight(&self, _: &PostingsKey, postings: &Arc<Postings>) -> u64 {
        ENTRY_BYTES + postings.bytes() as u64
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

type PostingsKey = (Group, Window, Field);

pub(crate) struct SetCache {
    sets: Cache<Question, Arc<Set>, BySize>,
    postings: Cache<PostingsKey, Arc<Postings>, BySize>,
}

impl SetCache {
    pub fn new(bytes: u64) -> Self {
        Self { sets: Cache::with_weighter(1, bytes / 2, BySize), postings: Cache::with_weighter(1, bytes / 2, BySize) }
    }

    pub fn get(&self, question: &Question) -> Option<Arc<Set>> {
        self.sets.get(question)
    }

    /// Heavy work, unless the set is cached.
    pub fn get_or_select(&self, snapshot: &Snapshot, question: &Question) -> Arc<Set> {
        self.get(question).unwrap_or_else(|| {
            let set = Arc::new(Set { selection: self.select(snapshot, question), digest: OnceLock::new() });
            self.sets.insert(question.clone(), set.clone());
            set
        })
    }

    fn select(&self, snapshot: &Snapshot, question: &Question) -> Selection {
        let Question { group, window, ref filter, .. } = *question;
        if filter.is_empty() || !is_common(question) || self.postings.capacity() == 0 {
            return snapshot.select_all(question);
        }
        let all = &self.get_or_select(snapshot, &Question::all(group, window)).selection;
        snapshot.narrow(all, filter, |field| {
            let make = || Ok::<_, Infallible>(Arc::new(snapshot.postings(all, field)));
            let Ok(postings) = self.postings.get_or_insert_with(&(group, window, field), make);
            postings
        })
    }
}
