//! Whom to ask a resolver or a provider about next.
//!
//! Claiming a host only puts off its turn, so nothing is held while its answer is awaited. Two runs at once ask about
//! different hosts, and those of a killed run come round again.

use foldhash::{HashMap, HashSet};
use hostintel_model::{
    Context, ContextUpdate, Decision, FeedPolicy, Groups, Guard, Host, MAX_WINDOW_DAYS, ReviewStatus, Time,
};

use super::{Bookmark, Enricher};
use crate::batch::{PAUSE, STEP_RECORDS};
use crate::db::{Transaction, values};
use crate::{Change, ContextCounts, Fact, FeedId, Position, Result, Scope, Store, StoredContext, View};

const CLAIM_SECONDS: i64 = 10 * 60;
const RETRY_SECONDS: i64 = 15 * 60;
/// Changes that concern no queue are passed over in silence until there are this many.
const MAX_UNBOOKMARKED: usize = 100;

/// Whom the operator lets us ask about besides published hosts, and how often.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LookupRules {
    pub denied: bool,
    pub held: bool,
    /// Hosts whose every sighting is restricted, or hidden from all groups.
    pub restricted: bool,
    pub refresh_seconds: u32,
}

/// A claimed host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lookup {
    pub host: Host,
    seen: Time,
    due: Time,
}

/// What came of a claim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Turn<T> {
    Answered(T),
    /// It is tried again soon.
    Failed,
    /// It keeps its place.
    NotAsked,
}

pub struct LookupQueue {
    enricher: Enricher,
    rules: LookupRules,
    /// Kept between claims, since it may hold a million rules.
    guard: Guard,
    guard_at: Option<Position>,
}

/// A host, its newest sighting, and whether we may ask about it.
type Standing = (Host, Time, bool);

impl LookupQueue {
    pub fn new(enricher: Enricher, rules: LookupRules) -> Self {
        Self { enricher, rules, guard: Guard::default(), guard_at: None }
    }

    /// Makes it every host's turn, however fresh its answer.
    pub fn make_all_due(&mut self, store: &mut Store) -> Result<()> {
        let sql = "UPDATE lookups SET due_at = CASE WHEN asked_at IS NULL THEN 0 ELSE 1 END WHERE enricher = ?1
            AND host IN (SELECT host FROM lookups WHERE enricher = ?1 AND due_at > 1 LIMIT ?2)";
        self.catch_up(store)?;
        in_steps(store, |tx| tx.execute(sql, &values![self.enricher.as_str(), STEP_RECORDS as u64]))
    }

    /// Ends the wait of the hosts that failed. They come last, so that a few which always fail hold up no others.
    pub fn make_failed_due(&self, store: &mut Store) -> Result<()> {
        let sql = "UPDATE lookups SET due_at = ?3 WHERE enricher = ?1
            AND host IN (SELECT host FROM lookups WHERE enricher = ?1 AND failed = 1 AND due_at > ?3 LIMIT ?2)";
        let now = store.now();
        in_steps(store, |tx| tx.execute(sql, &values![self.enricher.as_str(), STEP_RECORDS as u64, now]))
    }

    /// Up to `most` hosts whose turn it is: those never answered, then those sighted again, then the longest due.
    /// Each is checked against the reviews, the guard and its sightings as they are now.
    pub fn claim(&mut self, store: &mut Store, most: u32) -> Result<Vec<Lookup>> {
        const DUE: &str = "SELECT host, seen_at, due_at FROM lookups WHERE enricher = ?1 AND due_at <= ?2
            ORDER BY due_at, seen_at DESC LIMIT ?3";
        const PUT_OFF: &str = "UPDATE lookups SET due_at = ?4 WHERE enricher = ?1 AND host = ?2 AND due_at = ?3";
        let (name, mut claimed) = (self.enricher.as_str(), Vec::new());
        while claimed.is_empty() {
            self.catch_up(store)?;
            let (now, view) = (store.now(), store.view()?);
            let due = view.0.all(DUE, &values![name, now, most], |row| {
                Ok(Lookup { host: row.get(0)?, seen: row.get(1)?, due: row.get(2)? })
            })?;
            if due.is_empty() {
                break;
            }
            let hosts: Vec<Host> = due.iter().map(|lookup| lookup.host.clone()).collect();
            let standings = self.standings(&view, Scope::Hosts(&hosts))?.into_iter();
            let allowed: HashSet<Host> = standings.filter_map(|(host, _, may_ask)| may_ask.then_some(host)).collect();
            drop(view);
            let next = |lookup: &Lookup| allowed.contains(&lookup.host).then(|| now.plus_seconds(CLAIM_SECONDS));
            let rows: Vec<_> = due.iter().flat_map(|due| values![name, &due.host, due.due, next(due)]).collect();
            let tx = store.write()?;
            let changed = tx.execute_each(PUT_OFF, 4, &rows)?;
            tx.commit()?;
            let won = due.into_iter().zip(changed).filter(|(lookup, changed)| *changed == 1 && next(lookup).is_some());
            claimed.extend(won.map(|(lookup, _)| lookup));
        }
        Ok(claimed)
    }

    /// Stores the answers together with each host's next turn. `update` makes an answer into a change of context.
    pub fn settle<T>(
        &self,
        store: &mut Store,
        turns: &[(Lookup, Turn<T>)],
        update: impl Fn(Host, &T, &Context) -> ContextUpdate,
    ) -> Result<ContextCounts> {
        const NEXT_TURN: &str = "UPDATE lookups SET due_at = ?3, asked_at = coalesce(?4, asked_at), failed = ?5
            WHERE enricher = ?1 AND host = ?2 AND due_at IS NOT NULL";
        let (now, mut spool, mut answers) = (store.now(), store.context_spool(), HashMap::default());
        for (Lookup { host, .. }, turn) in turns {
            if let Turn::Answered(answer) = turn {
                spool.push(&ContextUpdate::new(host.clone()))?;
                answers.insert(host, answer);
            }
        }
        let merge = |stored: &mut StoredContext, ContextUpdate { host, .. }| {
            if let Some(answer) = answers.get(&host) {
                stored.apply(update(host, answer, &stored.context), now.day());
            }
            Ok(())
        };
        store.revise_context(spool, &mut |_| {}, merge, |tx, _| {
            let rows = turns.iter().flat_map(|(lookup, turn)| {
                let asked = matches!(turn, Turn::Answered(_)).then_some(now);
                let (next, failed) = (self.next_turn(lookup, turn, now), matches!(turn, Turn::Failed));
                values![self.enricher.as_str(), &lookup.host, next, asked, failed]
            });
            tx.execute_each(NEXT_TURN, 5, &rows.collect::<Vec<_>>()).map(drop)
        })
    }

    /// The longer ago a host was seen, the less often we ask. Once it has left the longest window we stop.
    fn next_turn<T>(&self, lookup: &Lookup, turn: &Turn<T>, now: Time) -> Time {
        let age = i64::from(now.unix().saturating_sub(lookup.seen.unix()));
        match turn {
            Turn::Answered(_) if lookup.seen.plus_days(MAX_WINDOW_DAYS.cast_signed()) < now => Time::MAX,
            Turn::Answered(_) => now.plus_seconds((age / 4).max(self.rules.refresh_seconds.into())),
            Turn::Failed => now.plus_seconds((age / 24).max(RETRY_SECONDS)),
            Turn::NotAsked => lookup.due,
        }
    }

    /// Takes in the hosts that were sighted, or that we may have become free to ask about, since the bookmark.
    fn catch_up(&mut self, store: &mut Store) -> Result<()> {
        let view = store.view()?;
        let LookupRules { denied, held, restricted, .. } = self.rules;
        let settings = format!("{} {denied} {held} {restricted}", env!("CARGO_PKG_VERSION"));
        let next = Bookmark { position: view.position()?, settings };
        let last = Bookmark::read(&*view.0, self.enricher)?;
        let changes = last.as_ref().map(|last| view.changes_since(last.position)).transpose()?.flatten();
        let standings = match last.zip(changes) {
            None => self.standings(&view, Scope::All)?,
            Some((last, changes)) => {
                let mut may_be_freed = HashSet::default();
                if last.settings != next.settings || changes.iter().any(is_guard_change) {
                    let parked = "SELECT host FROM lookups WHERE enricher = ?1 AND due_at IS NULL";
                    may_be_freed.extend(view.0.column::<Host>(parked, &values![self.enricher.as_str()])?);
                } else if changes.len() < MAX_UNBOOKMARKED
                    && changes.iter().all(|c| matches!(c, Change::Context { .. }))
                {
                    return Ok(());
                }
                let reviewed = |change| if let Change::Review(host) = change { Some(host) } else { None };
                may_be_freed.extend(changes.into_iter().filter_map(reviewed));
                let mut standings = self.standings(&view, Scope::ChangedSince(last.position.serial))?;
                standings.extend(self.standings(&view, Scope::Hosts(&Vec::from_iter(may_be_freed)))?);
                standings
            }
        };
        drop(view);
        self.enqueue(store, &standings)?;
        let tx = store.write()?;
        next.write(&tx, self.enricher)?;
        tx.commit()
    }

    fn enqueue(&self, store: &Store, standings: &[Standing]) -> Result<()> {
        const UPSERT: &str = "INSERT INTO lookups VALUES (?1, ?2, ?3, NULL, CASE WHEN ?4 = 1 THEN 0 END, 0)
            ON CONFLICT (enricher, host) DO UPDATE SET seen_at = ?3, due_at = CASE
                WHEN ?4 = 0 THEN NULL
                WHEN lookups.due_at IS NOT NULL AND lookups.seen_at >= ?3 THEN lookups.due_at
                WHEN lookups.asked_at IS NULL THEN 0
                WHEN lookups.asked_at + ?5 <= ?6 THEN 1
                ELSE lookups.asked_at + ?5 END";
        let (name, refresh, now) = (self.enricher.as_str(), self.rules.refresh_seconds, store.now());
        for step in standings.chunks(STEP_RECORDS / 2) {
            let rows = step.iter().flat_map(|(host, seen, may_ask)| values![name, host, *seen, *may_ask, refresh, now]);
            let tx = store.write()?;
            tx.execute_each(UPSERT, 6, &rows.collect::<Vec<_>>())?;
            tx.commit()?;
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    fn standings(&mut self, view: &View, scope: Scope) -> Result<Vec<Standing>> {
        let changes = self.guard_at.map(|since| view.changes_since(since)).transpose()?.flatten();
        if changes.is_none_or(|changes| changes.iter().any(is_guard_change)) {
            self.guard = view.guard()?;
        }
        self.guard_at = Some(view.position()?);
        let policies: HashMap<FeedId, FeedPolicy> =
            view.feeds()?.iter().map(|feed| (feed.id, feed.settings.policy)).collect();
        let mut decisions: HashMap<Host, Decision> = HashMap::default();
        let reviewed = if let Scope::Hosts(_) = scope { scope } else { Scope::All };
        reviewed.query(&*view.0, "SELECT host, decision FROM reviews WHERE {hosts}", "", &mut |row| {
            decisions.insert(row.get(0)?, row.get(1)?);
            Ok(())
        })?;
        let is_open = |fact: &Fact| {
            let audience = policies.get(&fact.feed).map_or(Groups::NONE, |policy| policy.audience(fact.marks));
            self.rules.restricted || !fact.marks.restricted && audience != Groups::NONE
        };
        let mut standings = Vec::new();
        view.each_history(scope, |host, history| {
            if !self.enricher.can_ask_about(&host) {
                return;
            }
            let seen = history.standing().filter(|fact| is_open(fact)).map(|fact| fact.sighting.time).max();
            let is_allowed = match ReviewStatus::of(decisions.get(&host).copied(), || self.guard.hold(&host).is_some())
            {
                ReviewStatus::Deny => self.rules.denied,
                ReviewStatus::Pending => self.rules.held,
                ReviewStatus::Allow | ReviewStatus::AutoAllow => true,
            };
            standings.push((host, seen.unwrap_or(Time::MIN), is_allowed && seen.is_some()));
        })?;
        Ok(standings)
    }
}

/// Repeats an update until it changes less than a whole step of rows.
fn in_steps(store: &Store, update: impl Fn(&Transaction) -> Result<usize>) -> Result<()> {
    loop {
        let tx = store.write()?;
        let changed = update(&tx)?;
        tx.commit()?;
        if changed < STEP_RECORDS {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
}

fn is_guard_change(change: &Change) -> bool {
    matches!(change, Change::GuardList(_))
}

impl Enricher {
    /// An address needs no resolving, and an onion name must never reach the DNS (RFC 7686).
    fn can_ask_about(self, host: &Host) -> bool {
        !host.as_str().ends_with(".onion") && (self != Self::Dns || host.address().is_none())
    }
}

impl View<'_> {
    /// The hosts whose turn it is or whose last one failed, and those imported since the last run. `None` before
    /// the first.
    pub fn lookup_backlog(&self, enricher: Enricher, now: Time) -> Result<Option<u64>> {
        const NEW: &str = "SELECT DISTINCT host FROM import_hosts
            WHERE import_id IN (SELECT object_id FROM changes WHERE serial > ?2 AND kind = 'import')
            AND NOT EXISTS (SELECT 1 FROM lookups WHERE enricher = ?1 AND lookups.host = import_hosts.host)";
        let Some(Bookmark { position, .. }) = Bookmark::read(&*self.0, enricher)? else { return Ok(None) };
        let due = "SELECT (SELECT count(*) FROM lookups WHERE enricher = ?1 AND due_at <= ?2)
            + (SELECT count(*) FROM lookups WHERE enricher = ?1 AND failed = 1 AND due_at > ?2)";
        let mut backlog: u64 = self.0.scalar(due, &values![enricher.as_str(), now])?;
        self.0.query(NEW, &values![enricher.as_str(), position.serial], &mut |row| {
            backlog += u64::from(enricher.can_ask_about(&row.get(0)?));
            Ok(())
        })?;
        Ok(Some(backlog))
    }
}
