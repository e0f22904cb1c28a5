//! Named feeds: their settings, and how their pulls went.

use hostintel_model::{Confidence, FeedName, FeedPolicy, FeedType, Groups, SourceKind, Time};

use crate::db::{Database, Row, Transaction, values};
use crate::{Change, Error, Result, Store, View};

pub type FeedId = i64;

const SELECT: &str = "SELECT id, name, group_bits, min_confidence, hide_compromised, format, date_order, source,
    family, feed_type, seen_at, complete, restricted, url, every_seconds, key_env, last_success, last_failure,
    last_error, last_gap, failures, next_pull, bookmark FROM feeds";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Feed {
    pub id: FeedId,
    pub name: FeedName,
    pub settings: FeedSettings,
    pub status: PullStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FeedSettings {
    pub policy: FeedPolicy,
    pub format: Option<String>,
    pub date_order: Option<String>,
    pub source: Option<SourceKind>,
    pub family: Option<String>,
    pub feed_type: Option<FeedType>,
    pub seen_at: Option<Time>,
    pub complete: bool,
    pub restricted: bool,
    pub pull: Option<PullSource>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullSource {
    pub url: String,
    pub every_seconds: u32,
    /// The name of the variable that holds the credential.
    pub key_env: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PullStatus {
    pub last_success: Option<Time>,
    pub last_failure: Option<Time>,
    pub last_error: Option<String>,
    /// The last stretch of time that the provider could no longer supply.
    pub last_gap: Option<String>,
    /// Failures since the last success.
    pub failures: u32,
    /// `None` means at once.
    pub next_pull: Option<Time>,
    /// Where the last pull stopped, in the puller's own words.
    pub bookmark: String,
}

impl Store {
    /// Changes a feed's settings under the write lock, so that two commands lose neither's change. `edit` is given
    /// `None` for a new feed, and returns the settings with a description for the audit.
    pub fn configure_feed<E: From<Error>>(
        &mut self,
        name: &FeedName,
        action: &str,
        edit: impl FnOnce(Option<FeedSettings>) -> Result<(FeedSettings, String), E>,
    ) -> Result<FeedSettings, E> {
        let tx = self.write()?;
        let old = find(&*tx, name)?.map(|feed| feed.settings);
        let (new, detail) = edit(old.clone())?;
        let (old, id) = (old.unwrap_or_default(), find_or_create(&tx, name)?);
        save_settings(&tx, id, &new)?;
        if new.policy != old.policy {
            self.log(&tx, &Change::FeedPolicy(id))?;
        }
        // What was pulled under other settings may read differently now, so the next pull starts afresh.
        if (FeedSettings { policy: old.policy, ..new.clone() }) != old {
            tx.execute("UPDATE feeds SET failures = 0, next_pull = NULL, bookmark = '' WHERE id = ?1", &values![id])?;
        }
        self.audit(&tx, action, name.as_str(), &detail)?;
        tx.commit()?;
        Ok(new)
    }

    /// Changes a feed's pull status under the write lock.
    pub fn update_pull_status<T>(&mut self, name: &FeedName, edit: impl FnOnce(&mut Feed) -> T) -> Result<T> {
        let tx = self.write()?;
        let mut feed = find(&*tx, name)?.ok_or_else(|| Error::NoSuchFeed(name.clone()))?;
        let answer = edit(&mut feed);
        let PullStatus { last_success, last_failure, last_error, last_gap, failures, next_pull, bookmark } =
            &feed.status;
        tx.execute(
            "UPDATE feeds SET last_success = ?2, last_failure = ?3, last_error = ?4, last_gap = ?5, failures = ?6,
             next_pull = ?7, bookmark = ?8 WHERE id = ?1",
            &values![
                feed.id,
                *last_success,
                *last_failure,
                last_error.as_ref(),
                last_gap.as_ref(),
                *failures,
                *next_pull,
                bookmark
            ],
        )?;
        tx.commit().map(|()| answer)
    }
}

impl View<'_> {
    pub fn feeds(&self) -> Result<Vec<Feed>> {
        self.0.all(&format!("{SELECT} ORDER BY name"), &[], read)
    }

    pub fn feed(&self, name: &FeedName) -> Result<Option<Feed>> {
        find(&*self.0, name)
    }
}

pub(crate) fn find(db: &dyn Database, name: &FeedName) -> Result<Option<Feed>> {
    Ok(db.all(&format!("{SELECT} WHERE name = ?1"), &values![name], read)?.pop())
}

pub(crate) fn find_or_create(tx: &Transaction, name: &FeedName) -> Result<FeedId> {
    let create = "INSERT INTO feeds (id, name) SELECT coalesce(max(id), 0) + 1, ?1 FROM feeds RETURNING id";
    find(&**tx, name)?.map_or_else(|| tx.scalar(create, &values![name]), |feed| Ok(feed.id))
}

fn save_settings(tx: &Transaction, id: FeedId, settings: &FeedSettings) -> Result<()> {
    let (policy, pull) = (settings.policy, settings.pull.as_ref());
    let sql = "UPDATE feeds SET group_bits = ?2, min_confidence = ?3, hide_compromised = ?4, format = ?5,
               date_order = ?6, source = ?7, family = ?8, feed_type = ?9, seen_at = ?10, complete = ?11,
               restricted = ?12, url = ?13, every_seconds = ?14, key_env = ?15 WHERE id = ?1";
    let params = values![
        id,
        policy.groups.map(Groups::bits),
        policy.min_confidence.map(Confidence::percent),
        policy.hide_compromised,
        settings.format.as_ref(),
        settings.date_order.as_ref(),
        settings.source.map(SourceKind::code),
        settings.family.as_ref(),
        settings.feed_type.map(FeedType::code),
        settings.seen_at,
        settings.complete,
        settings.restricted,
        pull.map(|pull| &pull.url),
        pull.map(|pull| pull.every_seconds),
        pull.and_then(|pull| pull.key_env.as_ref()),
    ];
    tx.execute(sql, &params).map(drop)
}

fn read(row: &dyn Row) -> Result<Feed> {
    let pull = match row.get(13)? {
        Some(url) => Some(PullSource { url, every_seconds: row.get(14)?, key_env: row.get(15)? }),
        None => None,
    };
    let settings = FeedSettings {
        policy: FeedPolicy { groups: row.get(2)?, min_confidence: row.get(3)?, hide_compromised: row.get(4)? },
        format: row.get(5)?,
        date_order: row.get(6)?,
        source: row.get(7)?,
        family: row.get(8)?,
        feed_type: row.get(9)?,
        seen_at: row.get(10)?,
        complete: row.get(11)?,
        restricted: row.get(12)?,
        pull,
    };
    let status = PullStatus {
        last_success: row.get(16)?,
        last_failure: row.get(17)?,
        last_error: row.get(18)?,
        last_gap: row.get(19)?,
        failures: row.get(20)?,
        next_pull: row.get(21)?,
        bookmark: row.get(22)?,
    };
    Ok(Feed { id: row.get(0)?, name: row.get(1)?, settings, status })
}
