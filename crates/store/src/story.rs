//! A host's sightings as they stood at any recent serial, worked out from its events and the change log. Every
//! server works out the same, so a cursor needs no state anywhere but in the store.

use foldhash::HashMap;
use hostintel_model::{Evidence, FeedPolicy, Host, Repeated};

use crate::db::{Database, values};
use crate::events::{Action, CHANGED, HostEvents, Run, each_host};
use crate::history::FeedEvents;
use crate::log::unpack_policy;
use crate::{FeedId, ImportId, Result, Scope, View};

/// The serial of what has not happened.
const NEVER: u64 = u64::MAX;

/// When each import counted, and each feed's settings held.
struct Periods {
    /// The serials of its commit and of its undo.
    imports: HashMap<ImportId, (u64, u64)>,
    /// Each with the serial that ended it, oldest first.
    policies: HashMap<FeedId, Vec<(u64, FeedPolicy)>>,
}

pub struct Story<'a> {
    events: &'a HostEvents,
    periods: &'a Periods,
    horizon: u64,
}

impl Periods {
    /// An import that is not committed never counted.
    fn of_import(&self, import: ImportId) -> (u64, u64) {
        self.imports.get(&import).copied().unwrap_or((NEVER, NEVER))
    }

    fn of_feed(&self, feed: FeedId) -> &[(u64, FeedPolicy)] {
        self.policies.get(&feed).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Story<'a> {
    /// Whether any committed import named the host.
    pub fn is_reported(&self) -> bool {
        self.events.runs.iter().any(|stored| self.periods.imports.contains_key(&stored.import))
    }

    pub fn now(&self) -> impl Iterator<Item = Repeated<'a>> {
        self.before(NEVER)
    }

    /// The sightings that stood just before the write with this serial.
    pub fn before(&self, serial: u64) -> impl Iterator<Item = Repeated<'a>> {
        let Self { events, periods, .. } = *self;
        let counts =
            move |import| matches!(periods.of_import(import), (from, until) if from < serial && serial <= until);
        let listing = FeedEvents::each(&events.runs, counts).filter(|of_feed| of_feed.withdrawals().next().is_none());
        listing.flat_map(move |of_feed| {
            let policy = periods.of_feed(of_feed.feed).iter().find(|&&(until, _)| serial <= until);
            of_feed.sightings().filter_map(move |(sighting, first_import, last)| {
                let audience = policy?.1.audience(last.event.marks);
                let first = Evidence { sighting, audience, since: periods.of_import(first_import).0 };
                Some(Repeated { first, later: events.later_times(last) })
            })
        })
    }

    /// The serials after the horizon at which anything but the arrival of new sightings happened, ascending.
    /// Between two of them, the sightings at any serial are the later ones less those that had not arrived.
    pub fn turning_points(&self) -> Vec<u64> {
        let mut points = Vec::new();
        let mut add = |serial| points.extend((self.horizon < serial && serial < NEVER).then_some(serial));
        for FeedEvents { feed, events, .. } in FeedEvents::each(&self.events.runs, |_| true) {
            self.periods.of_feed(feed).iter().for_each(|&(until, _)| add(until));
            for stored in events {
                let (committed, undone) = self.periods.of_import(stored.import);
                add(undone);
                add(if stored.event.action == Action::Add { NEVER } else { committed });
            }
            if events[0].is_withdrawal() {
                self.possible_returns(events).for_each(&mut add);
            }
        }
        points.sort_unstable();
        points.dedup();
        points
    }

    /// The serials of a feed's imports that may have lifted a withdrawal, and so brought old sightings back.
    fn possible_returns(&self, events: &[Run]) -> impl Iterator<Item = u64> {
        let imports = events.iter().map(|stored| (self.periods.of_import(stored.import), stored.is_withdrawal()));
        let mut imports: Vec<_> = imports.collect();
        imports.sort_unstable();
        let mut may_be_withdrawn = false;
        imports.into_iter().filter_map(move |((committed, undone), is_withdrawal)| {
            let point = may_be_withdrawn.then_some(committed);
            may_be_withdrawn = is_withdrawal || (may_be_withdrawn && undone != NEVER);
            point
        })
    }
}

impl Periods {
    /// Of a few hosts, it reads only their imports.
    fn read(view: &View, scope: Scope, horizon: u64) -> Result<Self> {
        const IMPORTS: &str = "SELECT id, serial, undone_serial FROM imports";
        let mut periods = Self { imports: HashMap::default(), policies: HashMap::default() };
        let sql = match scope {
            Scope::All => IMPORTS.to_owned(),
            _ => format!("{IMPORTS} WHERE id IN (SELECT import_id FROM events WHERE {{hosts}})"),
        };
        scope.query(&*view.0, &sql, CHANGED, &mut |row| {
            periods.imports.insert(row.get(0)?, (row.get(1)?, row.get::<Option<u64>>(2)?.unwrap_or(NEVER)));
            Ok(())
        })?;
        let ended =
            "SELECT object_id, serial, replaced FROM changes WHERE serial > ?1 AND kind = 'feed' ORDER BY serial";
        view.0.query(ended, &values![horizon], &mut |row| {
            periods.policies.entry(row.get(0)?).or_default().push((row.get(1)?, unpack_policy(row.get(2)?)));
            Ok(())
        })?;
        for feed in view.feeds()? {
            periods.policies.entry(feed.id).or_default().push((NEVER, feed.settings.policy));
        }
        Ok(periods)
    }
}

/// Tells the stories of one scope's hosts.
pub struct Stories<'a> {
    view: &'a View<'a>,
    periods: Periods,
    horizon: u64,
}

impl Stories<'_> {
    /// `part` must lie within the scope.
    pub fn each(&self, part: Scope, mut visit: impl FnMut(Host, &Story)) -> Result<()> {
        let Self { view, ref periods, horizon } = *self;
        each_host(&*view.0, part, None, &mut |host, events| visit(host, &Story { events, periods, horizon }))
    }
}

impl View<'_> {
    /// Each story goes back to the state after the write with serial `horizon`.
    pub fn stories(&self, scope: Scope, horizon: u64) -> Result<Stories<'_>> {
        Ok(Stories { view: self, periods: Periods::read(self, scope, horizon)?, horizon })
    }

    pub fn each_story(&self, scope: Scope, horizon: u64, visit: impl FnMut(Host, &Story)) -> Result<()> {
        self.stories(scope, horizon)?.each(scope, visit)
    }

    /// Visits scopes that hold every host between them, each small enough to stay in the processor's cache.
    pub fn each_stretch(&self, mut visit: impl FnMut(Scope) -> Result<()>) -> Result<()> {
        let mut after = String::new();
        loop {
            let (last, is_end) = stretch_end(&*self.0, &after)?;
            visit(Scope::Between(&after, &last))?;
            if is_end {
                return Ok(());
            }
            after = last;
        }
    }
}

/// The last name of the stretch that follows a name, and whether no host lies beyond it.
pub(crate) fn stretch_end(db: &dyn Database, after: &str) -> Result<(String, bool)> {
    let sql = "SELECT host FROM events WHERE host > ?1 ORDER BY host LIMIT 1 OFFSET 2000";
    // A tilde sorts after every host.
    Ok(db.column(sql, &values![after])?.pop().map_or(("~".to_owned(), true), |last| (last, false)))
}
