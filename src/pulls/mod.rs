//! One pull of one feed, from claiming its turn to recording how it went.

mod health;
mod interval;
pub mod schedule;
mod setup;
mod slots;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, anyhow, bail};
pub use health::Health;
use hostintel_feeds::ReadOptions;
use hostintel_model::{FeedName, Time, printable};
use hostintel_pull::{Batch, Client, Key, Limits, Pace, Place, Provider, PullError, Round, Source};
use hostintel_store::{Counts, Feed, FeedSettings, Listing, PullSource, Store};
pub use interval::Interval;
pub use setup::{PullFlags, check_pull, source_of};

use crate::ingest::{Gathering, read_options};
use crate::inputs::each_unpacked;
use crate::settings::Settings;

const LONGEST_ERROR: usize = 500;

/// Who wants the pull.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Schedule,
    Operator { force: bool, since: Option<Time> },
}

/// How a pull went. Its texts are printable, and hold no secret.
#[derive(Debug, Default)]
pub struct Pulled {
    /// `None` if the provider had nothing new.
    pub counts: Option<Counts>,
    pub gaps: Vec<String>,
    /// What is still to be fetched, although the pull went through.
    pub left_out: Option<String>,
    pub failure: Option<String>,
    retry_after: Option<u64>,
    /// The pull got as far as the network.
    has_asked: bool,
}

struct Pull<'a> {
    store: Store,
    /// As it was when the pull began.
    feed: Feed,
    trigger: Trigger,
    warn: &'a dyn Fn(&str),
    /// The store's serial when the pull began.
    serial: u64,
    pulled: Pulled,
}

/// The feed was changed, or a later pull of it has landed, so what this one fetched is out of date.
#[derive(Debug)]
struct Overtaken;

impl std::fmt::Display for Overtaken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the feed was changed or pulled meanwhile")
    }
}

/// Pulls a feed and records the outcome as its status. `None` if it was not due after all, or was overtaken. `warn` is
/// told of each rejected record.
pub fn pull(
    settings: &Settings,
    name: &FeedName,
    trigger: Trigger,
    cancelled: Arc<AtomicBool>,
    warn: &dyn Fn(&str),
) -> Result<Option<Pulled>> {
    let mut store = settings.open_existing_store()?;
    let now = store.now();
    let Some((feed, source)) = store.update_pull_status(name, |feed, _| claim(feed, trigger, now))?? else {
        return Ok(None);
    };
    let serial = store.view()?.position()?.serial;
    let mut pull = Pull { store, feed, trigger, warn, serial, pulled: Pulled::default() };
    let pace = pace_of(&source);
    let outcome = connect(&source, cancelled).and_then(|(mut client, source)| {
        pull.pulled.has_asked = true;
        pull.run(&mut client, &source).map_err(|error| match error.downcast_ref::<PullError>() {
            Some(PullError::Cancelled) => anyhow!(Overtaken),
            _ if error.is::<Overtaken>() => error,
            cause => {
                pull.pulled.retry_after = cause.and_then(PullError::retry_after);
                anyhow!("{source}: {}", client.redact(&format!("{error:#}")))
            }
        })
    });
    match outcome {
        Err(error) if error.is::<Overtaken>() => return Ok(None),
        outcome => pull.pulled.failure = outcome.err().map(|error| shown(&format!("{error:#}"))),
    }
    pull.record(pace).map(Some)
}

fn pace_of(pull: &PullSource) -> Pace {
    Pace { every: pull.every_seconds, least: source_of(pull).map_or(1, |source| source.least_interval()) }
}

/// When the schedule pulls a feed next, if it pulls it at all.
pub fn next_pull(feed: &Feed, now: Time) -> Option<Time> {
    let pace = pace_of(feed.settings.pull.as_ref()?);
    Some(match feed.status.last_attempt {
        // The clock was wrong then, and waiting for it to catch up could take years.
        Some(attempt) if attempt > now.plus_days(1) => now,
        Some(attempt) => attempt.plus_seconds(pace.least.into()).max(feed.status.next_pull.unwrap_or(Time::MIN)),
        None => now,
    })
}

/// Takes the feed's turn. The next one is set as if this pull had failed, so that a server which is killed and
/// restarted over and over still keeps the pace, and a second server leaves the feed alone.
fn claim(feed: &mut Feed, trigger: Trigger, now: Time) -> Result<Option<(Feed, PullSource)>> {
    let name = &feed.name;
    let pull = match (feed.settings.pull.clone(), trigger) {
        (Some(pull), Trigger::Schedule) if next_pull(feed, now) <= Some(now) => pull,
        (_, Trigger::Schedule) => return Ok(None),
        (None, _) => bail!("the feed {name} has no URL to pull; give it one with `feeds add {name} --url URL`"),
        (Some(pull), Trigger::Operator { .. }) => pull,
    };
    let pace = pace_of(&pull);
    if let (Trigger::Operator { force: false, .. }, Some(success)) = (trigger, feed.status.last_success)
        && now.unix().abs_diff(success.unix()) < pace.least
        && source_of(&pull).is_ok_and(|source| source.is_at_provider())
    {
        let (least, allowed) = (Interval(pace.least), success.plus_seconds(pace.least.into()));
        bail!("{} allows one pull in {least}; wait until {allowed}, or give --force", pull.provider);
    }
    let if_killed = pace.after_failure(now, feed.status.failures.saturating_add(1), None, fastrand::f64());
    (feed.status.last_attempt, feed.status.next_pull) = (Some(now), Some(if_killed));
    Ok(Some((feed.clone(), pull)))
}

fn connect(pull: &PullSource, cancelled: Arc<AtomicBool>) -> Result<(Client, Source)> {
    let source = source_of(pull)?;
    let read_key = |variable: &String| {
        let value = std::env::var_os(variable).filter(|value| !value.is_empty());
        let value = value.with_context(|| format!("the variable {variable}, which should hold the key, is not set"))?;
        value.to_str().and_then(Key::new).with_context(|| format!("the key in {variable} is not printable ASCII"))
    };
    let key = pull.key_env.as_ref().map(read_key).transpose()?;
    Ok((Client::new(source.clone(), key, Limits::default(), cancelled), source))
}

fn shown(message: &str) -> String {
    printable(message).chars().take(LONGEST_ERROR).collect()
}

impl Pull<'_> {
    fn run(&mut self, client: &mut Client, source: &Source) -> Result<()> {
        let view = self.store.view()?;
        let mut place = Place { caught_up_to: self.feed.status.caught_up_to, bookmark: view.bookmark(self.feed.id)? };
        let mut rewind = match self.trigger {
            // The schedule does not go out of its way to bring back what an operator took out.
            Trigger::Schedule => None,
            Trigger::Operator { since, .. } => {
                let (feed, restored) = (self.feed.id, self.feed.status.restored_serial);
                let undone = view.earliest_undone_import(feed, restored)?.map(|made| made.plus_days(-1));
                // A search may have covered any stretch of time, but no analysis ends before its sample is seen.
                let searched = match source.provider() {
                    Provider::Triage => view.earliest_undone_sighting(feed, restored, &source.to_string())?,
                    _ => None,
                };
                [since, undone, searched].into_iter().flatten().min()
            }
        };
        let options = read_options(&self.feed.settings, view.catalogue()?, Time::MIN)?;
        drop(view);
        loop {
            let format = source.format().or(options.format);
            let options = ReadOptions { now: self.store.now(), format, ..options.clone() };
            let batch = client.fetch(&Round {
                place: &place,
                options: &options,
                complete: self.feed.settings.complete,
                rewind: rewind.take(),
                retry_all: self.trigger != Trigger::Schedule,
                scratch: self.store.scratch_folder(),
            })?;
            if batch.is_whole || !batch.documents.list().is_empty() {
                self.import(&batch, &options, client, source)?;
            }
            let [gap, left_out] = [&batch.gap, &batch.left_out].map(|text| Some(shown(&client.redact(text.as_ref()?))));
            self.keep_place(&batch.place, gap)?;
            self.pulled.left_out = left_out;
            match batch.interruption {
                Some(error) => return Err(error.into()),
                None if batch.has_more => place = batch.place,
                None => return Ok(()),
            }
        }
    }

    fn import(&mut self, batch: &Batch, options: &ReadOptions, client: &Client, source: &Source) -> Result<()> {
        let _slot = slots::take();
        let mut gathering = Gathering::new(&self.store, Some(self.feed.name.clone()));
        let warn = |line: &str| (self.warn)(&shown(&client.redact(line)));
        for document in batch.documents.list() {
            each_unpacked(
                &document.name,
                |visit| batch.documents.unpack(document, visit),
                |name, content| gathering.read(name, content, options, &warn),
            )?;
        }
        let current = self.store.view()?.feed(&self.feed.name)?;
        if current.is_none_or(|current| is_overtaken(&self.feed.settings, &current, options.now)) {
            bail!(Overtaken);
        }
        let force = matches!(self.trigger, Trigger::Operator { force: true, .. });
        let is_complete = batch.is_whole && self.feed.settings.complete;
        let listing = if is_complete { Listing::Complete { force } } else { Listing::Partial };
        let outcome = gathering.store(&mut self.store, &source.to_string(), listing, false, &mut |_| {})?;
        *self.pulled.counts.get_or_insert_default() += outcome.counts;
        Ok(())
    }

    /// Only for a batch whose import has committed.
    fn keep_place(&mut self, place: &Place, gap: Option<String>) -> Result<()> {
        self.pulled.gaps.extend(gap.clone());
        self.store.update_pull_status(&self.feed.name, |current, bookmark| {
            if !current.settings.pulls_like(&self.feed.settings) {
                bail!(Overtaken);
            }
            (current.status.caught_up_to, *bookmark) = (place.caught_up_to, Some(place.bookmark.clone()));
            current.status.last_gap = gap.or(current.status.last_gap.take());
            Ok(())
        })?
    }

    fn record(mut self, pace: Pace) -> Result<Pulled> {
        let (now, Pulled { failure, left_out, retry_after, has_asked, .. }) = (self.store.now(), &self.pulled);
        self.store.update_pull_status(&self.feed.name, |Feed { settings, status, .. }, _| {
            if !settings.pulls_like(&self.feed.settings) {
                return;
            }
            status.last_error = failure.clone().or(left_out.clone());
            if status.last_error.is_some() {
                status.last_failure = Some(now);
            } else if self.trigger != Trigger::Schedule {
                status.restored_serial = self.serial;
            }
            if failure.is_some() {
                status.failures = status.failures.saturating_add(1);
                // A key that was missing costs the provider nothing, and should be used soon after it is supplied.
                let failures = if *has_asked { status.failures } else { 1 };
                status.next_pull = Some(pace.after_failure(now, failures, *retry_after, fastrand::f64()));
            } else {
                (status.failures, status.last_success) = (0, Some(now));
                status.next_pull = Some(pace.after_success(now, fastrand::f64()));
            }
        })?;
        Ok(self.pulled)
    }
}

/// An old copy of a complete list, stored late, would take back what a newer copy brought.
fn is_overtaken(settings: &FeedSettings, current: &Feed, fetched_at: Time) -> bool {
    let Feed { status, .. } = current;
    let is_newer_in = status.caught_up_to > Some(fetched_at) && status.last_attempt > Some(fetched_at);
    !current.settings.pulls_like(settings) || settings.complete && is_newer_in
}

#[cfg(test)]
mod tests {
    use hostintel_store::PullStatus;

    use super::*;

    /// A ThreatFox feed that was pulled at time 1000. Claiming it makes no request.
    fn pulled_feed() -> Feed {
        let pull = PullSource {
            provider: Provider::ThreatFox.to_string(),
            url: Provider::ThreatFox.default_url().unwrap().to_owned(),
            every_seconds: 600,
            key_env: None,
            key_header: None,
        };
        let then = Some(Time::saturating(1000));
        Feed {
            id: 1,
            name: "threatfox".parse().unwrap(),
            settings: FeedSettings { pull: Some(pull), ..FeedSettings::default() },
            status: PullStatus { last_attempt: then, last_success: then, ..PullStatus::default() },
        }
    }

    fn is_granted(feed: &mut Feed, trigger: Trigger, now: i64) -> bool {
        matches!(claim(feed, trigger, Time::saturating(now)), Ok(Some(_)))
    }

    #[test]
    fn the_schedule_keeps_the_providers_minimum_and_takes_each_turn_once() {
        let mut feed = pulled_feed();
        let granted = [1299, 1300, 1300, 1599, 1700].map(|now| is_granted(&mut feed, Trigger::Schedule, now));
        assert_eq!(granted, [false, true, false, false, true]);
    }

    #[test]
    fn an_operator_must_force_a_pull_that_comes_too_soon() {
        let granted = [(false, 1299), (true, 1299), (false, 1300)]
            .map(|(force, now)| is_granted(&mut pulled_feed(), Trigger::Operator { force, since: None }, now));
        assert_eq!(granted, [false, true, true]);
    }

    #[test]
    fn a_clock_that_was_far_ahead_does_not_stop_the_schedule() {
        let mut feed = pulled_feed();
        (feed.status.last_attempt, feed.status.next_pull) = (Some(Time::MAX), Some(Time::MAX));
        assert!(is_granted(&mut feed, Trigger::Schedule, 2000));
    }
}
