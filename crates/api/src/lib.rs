//! HTTP only: routes, parameters, keys, errors and compression. Every answer comes from one snapshot.
//!
//! This crate is internal: its interface may change in any release.

mod auth;
mod cache;
mod coding;
mod envelope;
mod error;
mod params;
mod reply;
mod request_id;
mod routes;
mod server;
mod socket;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use arc_swap::ArcSwapOption;
use cache::PageCache;
use hostintel_index::Snapshot;
use hostintel_model::Clock;
use hyper::header::HeaderValue;
use request_id::RequestIds;
pub use server::serve;
use tokio::sync::Semaphore;

/// The service. It answers 503 until a snapshot is published.
pub struct Api {
    served: ArcSwapOption<Served>,
    clock: Clock,
    cache_bytes: u64,
    request_ids: RequestIds,
    /// Turns at making large answers, which bounds the memory and the processors that they take.
    heavy_turns: Arc<Semaphore>,
    /// When the snapshot was last known to be the store's newest state, in seconds since 1970.
    current_at: AtomicU32,
}

/// A snapshot and the pages made from it. They are replaced together, so no cached page can be stale.
struct Served {
    snapshot: Snapshot,
    version: HeaderValue,
    pages: PageCache,
}

impl Api {
    pub fn new(clock: Clock, cache_bytes: u64) -> Self {
        Self {
            served: ArcSwapOption::empty(),
            current_at: AtomicU32::new(clock().unix()),
            clock,
            cache_bytes,
            request_ids: RequestIds::new(),
            heavy_turns: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get))),
        }
    }

    /// Answers from this snapshot from now on. Requests in flight finish with the one that they began with.
    pub fn publish(&self, snapshot: Snapshot) {
        let version = snapshot.version().to_string().try_into().expect("a version is digits and a dash");
        self.served.store(Some(Arc::new(Served { snapshot, version, pages: PageCache::new(self.cache_bytes) })));
    }

    /// Notes that the store holds nothing newer than the snapshot. `/readyz` shows how long ago that was.
    pub fn confirm_current(&self) {
        self.current_at.store((self.clock)().unix(), Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.served.load().is_some()
    }
}
