//! Block counts, which commit together with how far their log has been read.

use foldhash::HashSet;
use hostintel_model::{ContextUpdate, Host, Patch};

use crate::db::{Database, values};
use crate::{ContextCounts, ContextSpool, Error, Progress, Result, Scope, Store, StoredContext, View};

/// Longer than a year, in which a date with no year comes round again.
const KEEP_MARK_DAYS: i32 = 400;

/// How far one log has been counted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogMark {
    /// Tells apart the logs that have the same first line.
    pub number: u32,
    /// Digests of its first lines. The first is its head.
    pub opening: Vec<[u8; 8]>,
    pub length: u64,
    pub tail: [u8; 8],
    /// Where it last grew. Empty once another log has grown there.
    pub path: String,
}

impl Store {
    /// Adds the spool's block counts to the stored ones and moves the mark, in one commit. `read_from` is what
    /// [`View::log_marks`] gave before the counting. If another run has moved one since, nothing is stored.
    pub fn add_blocks(
        &mut self,
        spool: ContextSpool,
        read_from: &[LogMark],
        mark: &LogMark,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<ContextCounts>> {
        let (now, head) = (self.now(), mark.opening.first().copied().unwrap_or_default());
        let add = |stored: &mut StoredContext, mut update: ContextUpdate| {
            if let Patch::Set(days) = &mut update.blocks {
                for (day, count) in days {
                    let before = stored.context.blocks.iter().find(|(known, _)| known == day);
                    *count = count.saturating_add(before.map_or(0, |&(_, count)| count));
                }
            }
            stored.apply(update, now.day());
            Ok(())
        };
        let mut is_overtaken = false;
        let added = self.revise_context(spool, progress, add, |tx, _| {
            is_overtaken = marks(&**tx, head)? != read_from;
            if is_overtaken {
                return Err(Error::LeaseLost);
            }
            let delete = "DELETE FROM log_marks WHERE (head = ?1 AND number = ?2) OR read_at < ?3";
            tx.execute(delete, &values![&head[..], mark.number, now.plus_days(-KEEP_MARK_DAYS)])?;
            tx.execute("UPDATE log_marks SET path = '' WHERE path = ?1", &values![&mark.path])?;
            let opening = mark.opening.as_flattened();
            let row = values![&head[..], mark.number, opening, mark.length, &mark.tail[..], &mark.path, now];
            tx.insert_rows("log_marks", row.len(), &row)
        });
        if is_overtaken { Ok(None) } else { added.map(Some) }
    }
}

impl View<'_> {
    /// The marks of the logs whose first line has this digest.
    pub fn log_marks(&self, head: [u8; 8]) -> Result<Vec<LogMark>> {
        marks(&*self.0, head)
    }

    /// Those of these distinct hosts that have a sighting which is not withdrawn.
    pub fn sighted_among(&self, hosts: &[Host]) -> Result<HashSet<Host>> {
        let mut sighted = HashSet::default();
        self.each_history(Scope::Hosts(hosts), |host, history| {
            sighted.extend(history.standing().next().map(|_| host))
        })?;
        Ok(sighted)
    }
}

fn marks(db: &dyn Database, head: [u8; 8]) -> Result<Vec<LogMark>> {
    let sql = "SELECT number, opening, length, tail, path FROM log_marks WHERE head = ?1 ORDER BY number";
    db.all(sql, &values![&head[..]], |row| {
        Ok(LogMark {
            number: row.get(0)?,
            opening: row.get::<&[u8]>(1)?.as_chunks().0.to_vec(),
            length: row.get(2)?,
            tail: row.get::<&[u8]>(3)?.try_into().or(Err(Error::Damaged("log mark")))?,
            path: row.get(4)?,
        })
    })
}
