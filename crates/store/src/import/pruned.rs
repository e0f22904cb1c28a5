//! Whether an old sighting that the store lacks is news, or one that pruning took. A feed that lists its whole past
//! must not add it again after each pruning, yet undoing one import must not take another's first sighting with it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use hostintel_model::{Marks, Sighting, Time};

use super::ImportId;
use crate::db::{Database, values};
use crate::events::Event;
use crate::{Fact, FeedId, Result, Retention};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    retained_from: Time,
    /// The feed's imports before this one can no longer be undone.
    first_undoable: ImportId,
}

impl Limits {
    pub fn read(db: &dyn Database, feed: FeedId) -> Result<Self> {
        let (retained_from, mut first) = (Retention::read(db)?.from, None);
        if retained_from > Time::MIN {
            let sql = "SELECT min(id) FROM imports WHERE feed_id = ?1 AND at >= ?2";
            first = db.scalar(sql, &values![feed, retained_from])?;
        }
        Ok(Self { retained_from, first_undoable: first.unwrap_or(ImportId::MAX) })
    }
}

/// One host's sightings that are too old to be retained.
#[derive(Default)]
pub(super) struct Pruned {
    retained_from: Option<Time>,
    kinds: HashMap<(Sighting, Marks), Kind>,
    /// The kinds of which the file has repeated a stored sighting. It gives each kind in the order of time.
    repeated: HashSet<(Sighting, Marks)>,
    /// The first of each kind for which only an import that may yet be undone stands in.
    doubtful: Vec<Event>,
}

#[derive(Default)]
struct Kind {
    /// Among the imports that can no longer be undone.
    first_settled: Option<Time>,
    /// For each other import, the times between which pruning may have taken some.
    spans: BTreeMap<ImportId, (Time, Time)>,
    is_doubtful: bool,
}

impl Pruned {
    pub fn new(facts: &[Fact], Limits { retained_from, first_undoable }: Limits) -> Self {
        let mut pruned = Self { retained_from: Some(retained_from), ..Self::default() };
        for fact in facts.iter().filter(|fact| fact.sighting.time < retained_from) {
            let time = fact.sighting.time;
            let kind = pruned.kinds.entry((fact.sighting.at(Time::MIN), fact.marks)).or_default();
            if fact.last_import < first_undoable {
                kind.first_settled = Some(kind.first_settled.map_or(time, |first| first.min(time)));
            } else {
                // Pruning keeps the record that was edited last, which need not be the last sighting.
                let end = if fact.edited.is_some() { retained_from } else { time };
                let (first, last) = kind.spans.entry(fact.last_import).or_insert((time, end));
                (*first, *last) = (time.min(*first), end.max(*last));
            }
        }
        pruned
    }

    pub fn note_repeat(&mut self, sighting: &Sighting, marks: Marks) {
        if Some(sighting.time) < self.retained_from {
            self.repeated.insert((sighting.at(Time::MIN), marks));
        }
    }

    /// Whether a sighting that the store lacks counts as a duplicate. `added` is the event that would store it.
    pub fn covers(&mut self, sighting: &Sighting, marks: Marks, added: impl FnOnce() -> Event) -> bool {
        let time = sighting.time;
        if Some(time) >= self.retained_from {
            return false;
        }
        let key = (sighting.at(Time::MIN), marks);
        let Some(kind) = self.kinds.get_mut(&key) else { return false };
        if kind.first_settled.is_some_and(|first| first < time) {
            return true;
        }
        let is_within = kind.spans.values().any(|&(first, last)| first < time && time < last);
        if is_within && !kind.is_doubtful && !self.repeated.contains(&key) {
            kind.is_doubtful = true;
            self.doubtful.push(added());
        }
        is_within
    }

    pub fn take_doubtful(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.doubtful)
    }
}
