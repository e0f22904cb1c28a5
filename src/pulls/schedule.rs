//! The schedule that `serve` runs.
//!
//! Each pull has a thread and a connection of its own, apart from the runtime that answers requests. Nothing waits for
//! them at shutdown: an import that did not commit counts for nothing, and its pull is made again. When a feed is due
//! is in the store, so a restart changes nothing.
//!
//! Among several servers, the first to find a feed due takes the duty of pulling it, and keeps it while it lives.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use hostintel_model::{FeedName, printable};
use hostintel_store::{Feed, Store};

use super::{Pulled, Trigger, next_pull, pull};
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(250);
/// The wait after a pull whose turn could not be stored, and which so is due again at once.
const STORE_RETRY: Duration = Duration::from_secs(5);
/// A feed's bad records are there again at every pull.
const MOST_REJECTIONS_LOGGED: u32 = 5;

struct Schedule {
    settings: Settings,
    /// Opened by the schedule's own thread, so that an outage just then does not stop the server.
    store: Option<Store>,
    running: Vec<Running>,
}

struct Running {
    feed: Feed,
    cancelled: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// Pulls each feed when it is due, for as long as the process lives.
pub fn start(settings: &Settings) -> Result<()> {
    let mut schedule = Schedule { settings: settings.clone(), store: None, running: Vec::new() };
    thread::Builder::new().name("schedule".to_owned()).spawn(move || {
        let mut was_failing = false;
        loop {
            let outcome = schedule.step();
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(error = %format_args!("{error:#}"), "cannot start pulls; trying again");
            }
            was_failing = outcome.is_err();
            thread::sleep(POLL);
        }
    })?;
    Ok(())
}

impl Schedule {
    fn step(&mut self) -> Result<()> {
        let store = match &mut self.store {
            Some(store) => store,
            unopened => unopened.insert(self.settings.open_existing_store()?),
        };
        let (now, feeds) = (store.now(), store.view()?.feeds()?);
        // The pull of a feed that was changed may be stalled, so its successor does not wait for it.
        self.running.retain(|running| {
            let is_wanted =
                |feed: &Feed| feed.id == running.feed.id && feed.settings.pulls_like(&running.feed.settings);
            let is_over = running.thread.is_finished() || !feeds.iter().any(is_wanted);
            running.cancelled.store(is_over, Ordering::Relaxed);
            !is_over
        });
        for feed in feeds {
            let is_due = next_pull(&feed, now).is_some_and(|next| next <= now);
            let is_running = self.running.iter().any(|running| running.feed.id == feed.id);
            if is_due && !is_running && store.hold_duty(&format!("pull-{}", feed.id))? {
                let cancelled = Arc::<AtomicBool>::default();
                let (settings, name, flag) = (self.settings.clone(), feed.name.clone(), cancelled.clone());
                let thread = thread::Builder::new().name(format!("pull {name}"));
                let thread = thread.spawn(move || pull_and_log(&settings, &name, flag))?;
                self.running.push(Running { feed, cancelled, thread });
            }
        }
        Ok(())
    }
}

fn pull_and_log(settings: &Settings, feed: &FeedName, cancelled: Arc<AtomicBool>) {
    hostintel_courtesy::be_courteous();
    let rejections = Cell::new(0_u32);
    let warn = |record: &str| {
        if rejections.replace(rejections.get().saturating_add(1)) < MOST_REJECTIONS_LOGGED {
            tracing::warn!(%feed, record, "rejected");
        }
    };
    match pull(settings, feed, Trigger::Schedule, cancelled, &warn) {
        Ok(Some(pulled)) => log(feed, &pulled),
        Ok(None) => {}
        Err(error) => {
            tracing::error!(%feed, error = %printable(&format!("{error:#}")), "cannot record a pull");
            thread::sleep(STORE_RETRY);
        }
    }
}

fn log(feed: &FeedName, pulled: &Pulled) {
    if let Some(counts) = pulled.counts {
        tracing::info!(%feed, counts = counts.to_string(), "pulled");
    }
    for gap in &pulled.gaps {
        tracing::warn!(%feed, gap, "there is a gap");
    }
    match (&pulled.failure, &pulled.left_out) {
        (Some(error), _) => tracing::warn!(%feed, error, "pull failed"),
        (None, Some(error)) => tracing::warn!(%feed, error, "pull is incomplete"),
        (None, None) => {}
    }
}
