//! Long work on a background thread offers its core to others every tenth of a millisecond or so.
//!
//! A low priority is not enough: Linux may let such a thread run on to the next tick, milliseconds later.
//!
//! This crate is internal: its interface may change in any release.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A step is some tens of nanoseconds of work.
const STEPS_BETWEEN_OFFERS: usize = 2000;
/// An offer gives up the rest of a turn. On a core that is always wanted, frequent ones would starve the thread.
const STEPS_WHEN_CONTESTED: usize = 100_000;
const CONTESTED_WAIT: Duration = Duration::from_millis(1);

thread_local! {
    /// `None` on a thread that makes no offers.
    static STEPS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static TURNS_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Turns [`give_way`] on for this thread.
pub fn be_courteous() {
    STEPS_LEFT.set(Some(STEPS_BETWEEN_OFFERS));
}

/// Notes some steps of work.
#[inline]
pub fn give_way(steps: usize) {
    if let Some(left) = STEPS_LEFT.get() {
        STEPS_LEFT.set(Some(left.checked_sub(steps).unwrap_or_else(offer)));
    }
}

/// Offers the core between the turns of long work, on any thread. The kernel may have put one that it woke behind this.
pub fn give_way_between_turns() {
    TURNS_LEFT.set(TURNS_LEFT.get().checked_sub(1).unwrap_or_else(|| offer() / STEPS_BETWEEN_OFFERS - 1));
}

#[cold]
fn offer() -> usize {
    let began = Instant::now();
    std::thread::yield_now();
    if began.elapsed() < CONTESTED_WAIT { STEPS_BETWEEN_OFFERS } else { STEPS_WHEN_CONTESTED }
}
