//! The events that imports record, as rows.

use std::sync::LazyLock;

use hostintel_model::{Confidence, Host, Label, Marks, Port, Sha256, Sighting, Time};

use crate::db::{Database, Row, Value, values};
use crate::{Error, FeedId, ImportId, Result, View};

pub(crate) const WIDTH: usize = 14;
const COLUMNS: &str = "host, feed_id, seen_at, source, feed_type, is_tags, label, port, sha256, import_id";
/// Hosts in one query of a [`Scope::Hosts`]. Always this many, so that the statement is prepared once.
const HOSTS_AT_ONCE: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Add = 1,
    Amend = 2,
    Relist = 3,
    Withdraw = 4,
}

impl Action {
    pub fn from_code(code: u8) -> Option<Self> {
        [Self::Add, Self::Amend, Self::Relist, Self::Withdraw].into_iter().find(|&action| action as u8 == code)
    }
}

/// What an import did to a sighting, or to a host.
pub(crate) struct Event {
    pub action: Action,
    /// `None` for a withdrawal.
    pub sighting: Option<Sighting>,
    pub marks: Marks,
    pub edited: Option<Time>,
}

pub(crate) struct StoredEvent {
    pub feed: FeedId,
    pub import: ImportId,
    pub event: Event,
}

impl StoredEvent {
    pub fn is_withdrawal(&self) -> bool {
        self.event.sighting.is_none()
    }

    fn read(row: &dyn Row, previous: Option<&Self>) -> Result<Self> {
        let previous_label = previous.and_then(|stored| Some(&stored.event.sighting.as_ref()?.label));
        let Some(action) = Action::from_code(row.get(10)?) else { return Err(Error::Damaged("event")) };
        let sighting = match action {
            Action::Withdraw => None,
            _ => Some(Sighting {
                time: row.get(2)?,
                source: row.get(3)?,
                feed_type: row.get(4)?,
                label: read_label(row.get(5)?, row.get(6)?, previous_label),
                port: Port::new(row.get(7)?),
                sha256: row.get::<&[u8]>(8)?.try_into().ok().map(Sha256),
            }),
        };
        let event = Event { action, sighting, marks: read_marks(row.get(11)?, row.get(12)?), edited: row.get(13)? };
        Ok(Self { feed: row.get(1)?, import: row.get(9)?, event })
    }
}

/// Which hosts to read.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    All,
    /// Those that writes after this serial touched.
    ChangedSince(u64),
    /// These, which must be distinct.
    Hosts(&'a [Host]),
}

impl Scope<'_> {
    /// Runs a query, with `{hosts}` in it replaced by this scope's condition. `changed` selects the hosts that
    /// changed since serial `?1`.
    pub(crate) fn query(
        self,
        db: &dyn Database,
        sql: &str,
        changed: &str,
        visit: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        static PLACEHOLDERS: LazyLock<String> =
            LazyLock::new(|| (1..=HOSTS_AT_ONCE).map(|n| format!("?{n}")).collect::<Vec<_>>().join(","));
        let among = |hosts: &str| sql.replace("{hosts}", &format!("host IN ({hosts})"));
        match self {
            Self::All => db.query(&sql.replace("{hosts}", "1 = 1"), &[], visit),
            Self::ChangedSince(serial) => db.query(&among(changed), &values![serial], visit),
            Self::Hosts(hosts) => {
                let sql = among(&PLACEHOLDERS);
                hosts.chunks(HOSTS_AT_ONCE).try_for_each(|hosts| {
                    let params: [Value; HOSTS_AT_ONCE] = std::array::from_fn(|n| hosts.get(n).into());
                    db.query(&sql, &params, visit)
                })
            }
        }
    }
}

impl View<'_> {
    /// The hosts that any import ever named and that `keep` accepts, in order.
    pub fn hosts_where(&self, keep: impl Fn(&Host) -> bool) -> Result<Vec<Host>> {
        let mut kept = Vec::new();
        self.0.query("SELECT DISTINCT host FROM events ORDER BY host", &[], &mut |row| {
            kept.extend(Some(row.get(0)?).filter(&keep));
            Ok(())
        })?;
        Ok(kept)
    }
}

/// Visits each host of the scope with all its events, counted or not, in key order: by feed, withdrawals first.
pub(crate) fn each_host(
    db: &dyn Database,
    scope: Scope,
    only_feed: Option<FeedId>,
    visit: &mut dyn FnMut(Host, &[StoredEvent]),
) -> Result<()> {
    const CHANGED: &str = "SELECT host FROM import_hosts WHERE import_id IN (
        SELECT object_id FROM changes WHERE serial > ?1 AND kind = 'import'
        UNION SELECT id FROM imports WHERE feed_id IN (
            SELECT object_id FROM changes WHERE serial > ?1 AND kind = 'feed'))";
    let of_feed = only_feed.map(|feed| format!("AND feed_id = {feed}")).unwrap_or_default();
    let sql = format!(
        "SELECT {COLUMNS}, action, confidence, marks, edited_at FROM events WHERE {{hosts}} {of_feed} ORDER BY {COLUMNS}"
    );
    let (mut current, mut events) = (None::<Host>, Vec::new());
    scope.query(db, &sql, CHANGED, &mut |row| {
        let name: &str = row.get(0)?;
        if current.as_ref().is_none_or(|host| host.as_str() != name)
            && let Some(finished) = current.replace(row.get(0)?)
        {
            visit(finished, &events);
            events.clear();
        }
        events.push(StoredEvent::read(row, events.last())?);
        Ok(())
    })?;
    if let Some(last) = current {
        visit(last, &events);
    }
    Ok(())
}

impl Event {
    pub fn row<'a>(&'a self, host: &'a Host, feed: FeedId, import: ImportId) -> [Value<'a>; WIDTH] {
        let seen = self.sighting.as_ref();
        values![
            host,
            feed,
            seen.map_or(Time::MIN, |seen| seen.time),
            seen.map_or(0, |seen| seen.source.code()),
            seen.map_or(0, |seen| seen.feed_type.code()),
            seen.is_some_and(|seen| matches!(seen.label, Label::Tags(_))),
            seen.map_or("", |seen| seen.label.as_str()),
            seen.and_then(|seen| seen.port).map_or(0, Port::get),
            seen.and_then(|seen| seen.sha256.as_ref()).map_or(&[][..], |hash| &hash.0),
            import,
            self.action as u8,
            self.marks.confidence.map(Confidence::percent),
            mark_bits(self.marks),
            self.edited,
        ]
    }
}

/// Shares the text of the label before it when that is the same, as it mostly is.
pub(crate) fn read_label(is_tags: bool, text: &str, previous: Option<&Label>) -> Label {
    match previous {
        _ if text.is_empty() => Label::None,
        Some(label) if label.as_str() == text && matches!(label, Label::Tags(_)) == is_tags => label.clone(),
        _ if is_tags => Label::Tags(text.into()),
        _ => Label::Family(text.into()),
    }
}

pub(crate) fn mark_bits(marks: Marks) -> u8 {
    u8::from(marks.compromised) | u8::from(marks.restricted) << 1 | u8::from(marks.undated) << 2
}

pub(crate) fn read_marks(confidence: Option<Confidence>, bits: u8) -> Marks {
    Marks { confidence, compromised: bits & 1 != 0, restricted: bits & 2 != 0, undated: bits & 4 != 0 }
}
