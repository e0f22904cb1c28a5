//! The truth: transactions, migrations and the change log. All SQL is in this crate.
//!
//! Writes are methods of [`Store`]. Reads are methods of a [`View`], which sees one state of the store.
//!
//! This crate is internal: its interface may change in any release.

mod batch;
mod context;
mod db;
mod enrichers;
mod error;
mod events;
mod families;
mod feeds;
mod guard;
mod history;
mod import;
mod keys;
mod log;
mod reviews;
mod schema;
mod spool;
mod story;

use std::path::{Path, PathBuf};

pub use batch::Progress;
pub use context::{ContextCounts, ContextSpool, StoredContext};
use db::{Access, Database, Transaction};
pub use enrichers::{Enricher, EnricherStatus, LogMark, Lookup, LookupQueue, LookupRules, Turn};
pub use error::{Error, Result};
pub use events::Scope;
pub use feeds::{Feed, FeedId, FeedSettings, PullSource, PullStatus};
pub use history::{Fact, History, Withdrawal};
use hostintel_model::{Clock, Time};
pub use import::{Counts, Effect, Import, ImportId, ImportRequest, Listing, Outcome, ReportSpool};
pub use keys::KeyRecord;
pub use log::{AuditEntry, Change, Position};
pub use reviews::ReviewRecord;
pub use schema::FORMAT_VERSION;
pub use story::Story;

/// One connection to a store.
pub struct Store {
    db: Box<dyn Database>,
    /// Where large imports are sorted. Beside the store, because a system's temporary folder is often memory.
    scratch: PathBuf,
    actor: String,
    clock: Clock,
}

/// One state of the store, which later commits do not alter, and the time at which it was taken.
pub struct View<'a>(Transaction<'a>, Time);

impl Store {
    /// Opens a SQLite store, creating or migrating it if need be. `actor` is who the audit names for each write.
    pub fn open(path: &Path, actor: &str, clock: Clock) -> Result<Self> {
        let db = db::Sqlite::open(path, |db| schema::prepare(db, clock()))?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let store = Self { db: Box::new(db), scratch: folder.to_owned(), actor: actor.to_owned(), clock };
        store.adopt_built_in_policy().map(|()| store)
    }

    pub fn view(&mut self) -> Result<View<'_>> {
        Transaction::begin(&*self.db, Access::Read).map(|tx| View(tx, self.now()))
    }

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    fn write(&self) -> Result<Transaction<'_>> {
        Transaction::begin(&*self.db, Access::Write)
    }
}
