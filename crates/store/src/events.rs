//! The events that imports record, and the sightings that they add up to.

use std::sync::LazyLock;

use hostintel_model::{Confidence, Host, Label, Marks, Port, Sha256, Sighting, Time};

use crate::db::{Database, Row, Value, values};
use crate::{FeedId, ImportId, Result, View, batch};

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

/// A sighting as the store now has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    pub feed: FeedId,
    pub sighting: Sighting,
    pub marks: Marks,
    pub edited: Option<Time>,
    /// The import that first brought it.
    pub first_import: ImportId,
}

/// A feed took a host back, and has not listed it since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Withdrawal {
    pub feed: FeedId,
    pub import: ImportId,
    /// When the provider retracted the host. `None` if a complete list merely lacked it.
    pub retracted: Option<Time>,
}

/// What the committed imports that are not undone say of one host.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct History {
    /// Withdrawn ones too.
    pub facts: Vec<Fact>,
    pub withdrawals: Vec<Withdrawal>,
}

impl History {
    /// The feed's latest withdrawal of the host, if one stands.
    pub fn withdrawal(&self, feed: FeedId) -> Option<&Withdrawal> {
        self.withdrawals.iter().rfind(|withdrawal| withdrawal.feed == feed)
    }

    /// The sightings that are not withdrawn.
    pub fn standing(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(|fact| self.withdrawal(fact.feed).is_none())
    }

    /// Takes in the next event, in key order.
    fn absorb(&mut self, row: &dyn Row, import: ImportId) -> Result<()> {
        let (feed, edited) = (row.get(1)?, row.get(13)?);
        if row.get::<u8>(10)? == Action::Withdraw as u8 {
            self.withdrawals.push(Withdrawal { feed, import, retracted: edited });
            return Ok(());
        }
        // A feed's withdrawals sort before its sightings, and any later event of the host lifts them.
        self.withdrawals.retain(|withdrawal| withdrawal.feed != feed || withdrawal.import > import);
        let previous = self.facts.last_mut();
        let sighting = Sighting {
            time: row.get(2)?,
            source: row.get(3)?,
            feed_type: row.get(4)?,
            label: read_label(row.get(5)?, row.get(6)?, previous.as_ref().map(|fact| &fact.sighting.label)),
            port: Port::new(row.get(7)?),
            sha256: row.get::<&[u8]>(8)?.try_into().ok().map(Sha256),
        };
        let marks = read_marks(row.get(11)?, row.get(12)?);
        match previous {
            Some(fact) if fact.feed == feed && fact.sighting == sighting => {
                (fact.marks, fact.edited) = (marks, edited);
            }
            _ => self.facts.push(Fact { feed, sighting, marks, edited, first_import: import }),
        }
        Ok(())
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
    /// Visits each host of the scope that any import ever named. A history is empty if all of them were undone.
    pub fn each_history(&self, scope: Scope, mut visit: impl FnMut(Host, &History)) -> Result<()> {
        each_history(&*self.0, scope, None, &mut visit)
    }

    pub fn history(&self, host: &Host) -> Result<History> {
        let mut found = History::default();
        self.each_history(Scope::Hosts(std::slice::from_ref(host)), |_, history| found.clone_from(history))?;
        Ok(found)
    }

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

pub(crate) fn each_history(
    db: &dyn Database,
    scope: Scope,
    only_feed: Option<FeedId>,
    visit: &mut dyn FnMut(Host, &History),
) -> Result<()> {
    const CHANGED: &str = "SELECT host FROM import_hosts WHERE import_id IN (
        SELECT object_id FROM changes WHERE serial > ?1 AND kind = 'import'
        UNION SELECT id FROM imports WHERE feed_id IN (
            SELECT object_id FROM changes WHERE serial > ?1 AND kind = 'feed'))";
    let of_feed = only_feed.map(|feed| format!("AND feed_id = {feed}")).unwrap_or_default();
    let sql = format!(
        "SELECT {COLUMNS}, action, confidence, marks, edited_at FROM events WHERE {{hosts}} {of_feed} ORDER BY {COLUMNS}"
    );
    let ignored = batch::ignored(db)?;
    let (mut current, mut history) = (None::<Host>, History::default());
    scope.query(db, &sql, CHANGED, &mut |row| {
        let name: &str = row.get(0)?;
        if current.as_ref().is_none_or(|host| host.as_str() != name)
            && let Some(finished) = current.replace(row.get(0)?)
        {
            visit(finished, &history);
            history.facts.clear();
            history.withdrawals.clear();
        }
        let import = row.get(9)?;
        if ignored.contains(&import) { Ok(()) } else { history.absorb(row, import) }
    })?;
    if let Some(last) = current {
        visit(last, &history);
    }
    Ok(())
}

/// An event on its way into the store.
pub(crate) struct NewEvent {
    pub action: Action,
    /// `None` for a withdrawal.
    pub sighting: Option<Sighting>,
    pub marks: Marks,
    pub edited: Option<Time>,
}

impl NewEvent {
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
