//! Pruning old sightings. The first of each kind is kept, so that every `firstSeen` stays true.
//!
//! One small write moves the time from which sightings are retained, and that alone changes answers. The rows are
//! thinned afterwards, in short transactions that may stop and resume at any point.

use std::collections::BTreeMap;
use std::thread::sleep;

use foldhash::HashSet;
use hostintel_model::{DEFAULT_WINDOW_DAYS, Host, Time};

use crate::batch::{self, PAUSE};
use crate::db::{Database, Transaction, values};
use crate::events::{Action, Event, HostEvents, Packer, each_host, mark_bits};
use crate::story::stretch_end;
use crate::{Change, Error, FeedId, ImportId, Result, Scope, Store, View};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    /// `None` keeps every sighting from now on.
    pub days: Option<u16>,
    /// No window reaches back past this. It never moves back, since what lay before it is gone.
    pub from: Time,
    /// How far the rows have been thinned.
    thinned_to: Time,
}

impl Retention {
    pub const LEAST_DAYS: u16 = DEFAULT_WINDOW_DAYS as u16;

    fn wanted_from(&self, now: Time) -> Time {
        self.days.map_or(self.from, |days| now.day().plus(-i32::from(days)).midnight().max(self.from))
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.thinned_to < self.wanted_from(now)
    }

    pub(crate) fn read(db: &dyn Database) -> Result<Self> {
        let read = db.all("SELECT retention_days, retained_from, thinned_to FROM store", &[], |row| {
            Ok(Self { days: row.get(0)?, from: row.get(1)?, thinned_to: row.get(2)? })
        });
        read?.pop().ok_or(Error::Damaged("counter"))
    }
}

impl View<'_> {
    pub fn retention(&self) -> Result<Retention> {
        Retention::read(&*self.0)
    }
}

impl Store {
    pub fn set_retention(&mut self, days: Option<u16>) -> Result<()> {
        let tx = self.write()?;
        tx.execute("UPDATE store SET retention_days = ?1", &values![days])?;
        self.audit(&tx, "retention", "", &days.map_or("off".to_owned(), |days| format!("{days} days")))?;
        tx.commit()
    }

    /// Returns the number of sightings that it removed.
    pub fn prune(&mut self) -> Result<u64> {
        let from = self.advance_retention()?;
        let (mut after, mut removed) = (Some(String::new()).filter(|_| from > Time::MIN), 0);
        let rules = Rules::read(&*self.view()?.0, from)?;
        while let Some(start) = after {
            // Most hosts have nothing to lose, and are passed over without the write lock.
            let (view, mut hosts) = (self.view()?, Vec::new());
            let (last, is_end) = stretch_end(&*view.0, &start)?;
            each_host(&*view.0, Scope::Between(&start, &last), None, &mut |host, events| {
                hosts.extend((!rules.thinned(events).is_empty()).then_some(host));
            })?;
            drop(view);
            if !hosts.is_empty() {
                let tx = self.write()?;
                removed += rewrite(&tx, &hosts, &rules)?;
                tx.commit()?;
                sleep(PAUSE);
            }
            after = (!is_end).then_some(last);
        }
        let tx = self.write()?;
        tx.execute("UPDATE store SET thinned_to = ?1 WHERE thinned_to < ?1", &values![from])?;
        if removed > 0 {
            self.audit(&tx, "retention prune", "", &format!("{removed} sightings before {}", from.day()))?;
        }
        tx.commit().map(|()| removed)
    }

    fn advance_retention(&self) -> Result<Time> {
        let tx = self.write()?;
        let retention = Retention::read(&*tx)?;
        let from = retention.wanted_from(self.now());
        if from > retention.from {
            tx.execute("UPDATE store SET retained_from = ?1", &values![from])?;
            self.log(&tx, &Change::Retention)?;
        }
        tx.commit().map(|()| from)
    }
}

/// Which sightings may go.
struct Rules {
    from: Time,
    /// The imports that count and are too old to be undone, so that one's sighting can stand for another's.
    settled: HashSet<ImportId>,
    /// Imports that began later may not be committed.
    last_batch: ImportId,
    ignored: HashSet<ImportId>,
}

/// The events that are left of an import's for one host, and how many went.
type Thinned = BTreeMap<(FeedId, ImportId), (Vec<Event>, u64)>;

impl Rules {
    fn read(db: &dyn Database, from: Time) -> Result<Self> {
        let settled = db.column("SELECT id FROM imports WHERE at < ?1 AND undone_serial IS NULL", &values![from])?;
        let last_batch = db.scalar("SELECT last_batch FROM store", &[])?;
        Ok(Self { from, settled: settled.into_iter().collect(), last_batch, ignored: batch::ignored(db)? })
    }

    /// Of the imports that lose any event.
    fn thinned(&self, events: &HostEvents) -> Thinned {
        let mut thinned = Thinned::new();
        let is_old = |event: &Event| event.sighting.as_ref().is_some_and(|seen| seen.time < self.from);
        for runs in events.runs.chunk_by(|a, b| a.feed == b.feed) {
            if !runs.iter().any(|run| is_old(&run.event)) {
                continue;
            }
            let all: Vec<(ImportId, Event)> =
                runs.iter().flat_map(|run| events.events_of(run).map(|event| (run.import, event))).collect();
            let revised = all.iter().filter(|(_, event)| event.action != Action::Add);
            let revised: HashSet<_> = revised.map(|(_, event)| &event.sighting).collect();
            // After a withdrawal, it matters which imports named the host at all.
            let may_merge = !revised.contains(&None);
            let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
            for (place, (import, event)) in all.iter().enumerate() {
                let is_counted = *import <= self.last_batch && !self.ignored.contains(import);
                if let Some(seen) = &event.sighting
                    && is_counted
                    && is_old(event)
                    && !revised.contains(&event.sighting)
                {
                    let keeper = Some(*import).filter(|import| !(may_merge && self.settled.contains(import)));
                    let kind = (keeper, seen.at(Time::MIN), event.marks.confidence, mark_bits(event.marks));
                    alike.entry(kind).or_default().push(place);
                }
            }
            let mut is_dropped = vec![false; all.len()];
            for places in alike.values() {
                let time = |place: usize| all[place].1.sighting.as_ref().map(|seen| seen.time);
                // A retraction is judged against the newest record.
                let first = places.iter().min_by_key(|&&place| time(place));
                let newest = places.iter().max_by_key(|&&place| all[place].1.edited.or(time(place)));
                places.iter().for_each(|place| is_dropped[*place] = ![first, newest].contains(&Some(place)));
            }
            for ((import, event), is_dropped) in all.iter().zip(is_dropped) {
                let (kept, dropped) = thinned.entry((runs[0].feed, *import)).or_default();
                kept.extend((!is_dropped).then(|| event.clone()));
                *dropped += u64::from(is_dropped);
            }
        }
        thinned.retain(|_, (_, dropped)| *dropped > 0);
        thinned
    }
}

fn rewrite(tx: &Transaction, hosts: &[Host], rules: &Rules) -> Result<u64> {
    let mut changes = Vec::new();
    each_host(&**tx, Scope::Hosts(hosts), None, &mut |host, events| changes.push((host, rules.thinned(events))))?;
    let (mut packer, mut replaced, mut emptied, mut removed) = (Packer::default(), Vec::new(), Vec::new(), 0);
    for (host, thinned) in &changes {
        for (&(feed, import), (kept, dropped)) in thinned {
            packer.add(host, feed, import, kept);
            replaced.extend(values![host, feed, import]);
            emptied.extend(kept.is_empty().then(|| values![import, host]).into_iter().flatten());
            removed += dropped;
        }
    }
    tx.execute_each("DELETE FROM events WHERE host = ?1 AND feed_id = ?2 AND import_id = ?3", 3, &replaced)?;
    tx.execute_each("DELETE FROM import_hosts WHERE import_id = ?1 AND host = ?2", 2, &emptied)?;
    packer.write(tx).map(|()| removed)
}
