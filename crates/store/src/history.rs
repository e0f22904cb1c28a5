//! What a host's events add up to. A sighting's state is its last event that counts, and a withdrawal stands until
//! the feed's next event for the host.

use hostintel_model::{Host, Marks, Sighting, Time};

use crate::db::Database;
use crate::events::{Event, Run, each_host};
use crate::{FeedId, ImportId, Result, Scope, View, batch};

/// A sighting as the store now has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    pub feed: FeedId,
    pub sighting: Sighting,
    pub marks: Marks,
    pub edited: Option<Time>,
    /// The import that first brought it.
    pub first_import: ImportId,
    /// The import that gave it its marks.
    pub last_import: ImportId,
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
}

/// One feed's events for one host, in their order, and the imports among them that count.
#[derive(Clone, Copy)]
pub(crate) struct FeedEvents<'a, F> {
    pub feed: FeedId,
    pub events: &'a [Run],
    counts: F,
}

impl<'a, F: Fn(ImportId) -> bool + Copy> FeedEvents<'a, F> {
    pub fn each(events: &'a [Run], counts: F) -> impl Iterator<Item = Self> {
        events.chunk_by(|a, b| a.feed == b.feed).map(move |events| Self { feed: events[0].feed, events, counts })
    }

    /// Those that stand, oldest first.
    pub fn withdrawals(self) -> impl Iterator<Item = &'a Run> {
        let (withdrawals, sightings) = self.events.split_at(self.events.partition_point(Run::is_withdrawal));
        let imports = sightings.iter().map(|stored| stored.import).filter(|&import| (self.counts)(import));
        let last_listed = if withdrawals.is_empty() { None } else { imports.max() };
        withdrawals.iter().filter(move |stored| (self.counts)(stored.import) && Some(stored.import) > last_listed)
    }

    /// Each sighting, with the import that first brought it and the run of its last event.
    pub fn sightings(self) -> impl Iterator<Item = (&'a Sighting, ImportId, &'a Run)> {
        self.events.chunk_by(|a, b| a.event.sighting == b.event.sighting).filter_map(move |same| {
            let mut counted = same.iter().filter(|stored| (self.counts)(stored.import));
            let first = counted.next()?;
            Some((first.event.sighting.as_ref()?, first.import, counted.next_back().unwrap_or(first)))
        })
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
        found.facts.sort_by(|a, b| (a.feed, &a.sighting).cmp(&(b.feed, &b.sighting)));
        Ok(found)
    }
}

pub(crate) fn each_history(
    db: &dyn Database,
    scope: Scope,
    only_feed: Option<FeedId>,
    visit: &mut dyn FnMut(Host, &History),
) -> Result<()> {
    let (ignored, mut history) = (batch::ignored(db)?, History::default());
    each_host(db, scope, only_feed, &mut |host, events| {
        history.facts.clear();
        history.withdrawals.clear();
        for of_feed in FeedEvents::each(&events.runs, |import| !ignored.contains(&import)) {
            let feed = of_feed.feed;
            let withdrawal = |stored: &Run| Withdrawal { feed, import: stored.import, retracted: stored.event.edited };
            history.withdrawals.extend(of_feed.withdrawals().map(withdrawal));
            for (first, first_import, last) in of_feed.sightings() {
                let Event { marks, edited, .. } = last.event;
                let times = [first.time].into_iter().chain(events.later_times(last).iter().copied());
                history.facts.extend(times.map(|time| Fact {
                    feed,
                    sighting: first.at(time),
                    marks,
                    edited,
                    first_import,
                    last_import: last.import,
                }));
            }
        }
        visit(host, &history);
    })
}
