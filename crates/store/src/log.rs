//! The change log, which servers follow, and the audit, which people read.

use hostintel_model::{Host, Time};

use crate::db::{Row, Transaction, values};
use crate::{Error, FeedId, ImportId, Result, Store, View};

/// A point in a store's history. The tag tells it from the same serial of a restored backup or another store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub serial: u64,
    pub tag: i64,
}

/// What one write touched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Keys,
    Review(Host),
    GuardList(String),
    Families,
    FeedPolicy(FeedId),
    /// An import was committed or undone.
    Import(ImportId),
    Context {
        batch: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditEntry {
    pub at: Time,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

impl Change {
    fn columns(&self) -> (&str, &str, i64) {
        match self {
            Self::Keys => ("keys", "", 0),
            Self::Review(host) => ("review", host.as_str(), 0),
            Self::GuardList(list) => ("guard", list, 0),
            Self::Families => ("families", "", 0),
            Self::FeedPolicy(feed) => ("feed", "", *feed),
            Self::Import(import) => ("import", "", *import),
            Self::Context { batch } => ("context", "", *batch),
        }
    }

    fn read(row: &dyn Row) -> Result<Self> {
        Ok(match row.get(0)? {
            "keys" => Self::Keys,
            "review" => Self::Review(row.get(1)?),
            "guard" => Self::GuardList(row.get(1)?),
            "families" => Self::Families,
            "feed" => Self::FeedPolicy(row.get(2)?),
            "import" => Self::Import(row.get(2)?),
            "context" => Self::Context { batch: row.get(2)? },
            _ => return Err(Error::Damaged("change")),
        })
    }
}

pub(crate) fn random_tag() -> Result<i64> {
    getrandom::u64().map(u64::cast_signed).map_err(|error| std::io::Error::other(error.to_string()).into())
}

impl Store {
    /// Takes the next serial for a change.
    pub(crate) fn log(&self, tx: &Transaction, change: &Change) -> Result<u64> {
        let serial: u64 = tx.scalar("UPDATE store SET serial = serial + 1 RETURNING serial", &[])?;
        let (kind, subject, object_id) = change.columns();
        tx.insert_rows("changes", 6, &values![serial, random_tag()?, self.now(), kind, subject, object_id])?;
        Ok(serial)
    }

    pub(crate) fn audit(&self, tx: &Transaction, action: &str, subject: &str, detail: &str) -> Result<()> {
        let sql = "INSERT INTO audit SELECT coalesce(max(id), 0) + 1, ?1, ?2, ?3, ?4, ?5 FROM audit";
        tx.execute(sql, &values![self.now(), &self.actor, action, subject, detail]).map(drop)
    }
}

impl View<'_> {
    /// The last write that this view holds.
    pub fn position(&self) -> Result<Position> {
        let sql = "SELECT serial, tag FROM changes WHERE serial = (SELECT serial FROM store)";
        let found = self.0.all(sql, &[], |row| Ok(Position { serial: row.get(0)?, tag: row.get(1)? }))?.pop();
        found.ok_or(Error::Damaged("change log"))
    }

    /// The changes after a position, oldest first. `None` if the log does not hold that position.
    pub fn changes_since(&self, since: Position) -> Result<Option<Vec<Change>>> {
        if self.0.column::<i64>("SELECT tag FROM changes WHERE serial = ?1", &values![since.serial])? != [since.tag] {
            return Ok(None);
        }
        let sql = "SELECT kind, subject, object_id FROM changes WHERE serial > ?1 ORDER BY serial";
        self.0.all(sql, &values![since.serial], Change::read).map(Some)
    }

    /// Newest first.
    pub fn audit(&self) -> Result<Vec<AuditEntry>> {
        self.0.all("SELECT at, actor, action, subject, detail FROM audit ORDER BY id DESC", &[], |row| {
            Ok(AuditEntry {
                at: row.get(0)?,
                actor: row.get(1)?,
                action: row.get(2)?,
                subject: row.get(3)?,
                detail: row.get(4)?,
            })
        })
    }
}
