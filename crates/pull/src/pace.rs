//! When a feed is pulled next.

use hostintel_model::{DAY_SECONDS, Time};

pub(crate) const MINUTE: u32 = 60;
pub(crate) const HOUR: u32 = 60 * MINUTE;
pub const MAX_EVERY_SECONDS: u32 = 366 * DAY_SECONDS;
/// abuse.ch limits a heavy account for up to 72 hours. A longer `Retry-After` is taken for a mistake.
const LONGEST_RETRY_AFTER: u32 = 72 * HOUR;
const MOST_DOUBLINGS: u32 = 6;

/// Both in seconds. In each method, `chance` is a random number from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pace {
    pub every: u32,
    /// The provider's minimum.
    pub least: u32,
}

impl Pace {
    /// Up to a twentieth late, so that feeds which started together drift apart.
    pub fn after_success(self, now: Time, chance: f64) -> Time {
        now.plus_seconds(stretched(self.every.max(self.least), chance / 20.0))
    }

    /// Waits a minute, then twice as long after each further failure, up to an hour, and up to a quarter more.
    pub fn after_failure(self, now: Time, failures: u32, retry_after: Option<u64>, chance: f64) -> Time {
        let first = self.every.min(MINUTE).max(self.least);
        let doubled = first.saturating_mul(1 << failures.saturating_sub(1).min(MOST_DOUBLINGS));
        // One second more, because `now` has lost its fraction.
        let asked = retry_after.map_or(0, |seconds| seconds.min(LONGEST_RETRY_AFTER.into()).cast_signed() + 1);
        now.plus_seconds(stretched(doubled.min(HOUR).max(self.least), chance / 4.0).max(asked))
    }
}

fn stretched(seconds: u32, share: f64) -> i64 {
    (f64::from(seconds) * (1.0 + share)) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(pace: Pace, retry_after: Option<u64>, chance: f64) -> [u32; 5] {
        [1, 2, 3, 7, u32::MAX].map(|failures| pace.after_failure(Time::MIN, failures, retry_after, chance).unix())
    }

    #[test]
    fn backs_off_within_the_providers_minimum_and_an_hour() {
        let daily = Pace { every: DAY_SECONDS, least: 1 };
        assert_eq!(waits(daily, None, 0.0), [60, 120, 240, 3600, 3600]);
        assert_eq!(waits(daily, None, 1.0), [75, 150, 300, 4500, 4500]);
        assert_eq!(waits(Pace { every: 600, least: 300 }, None, 0.0), [300, 600, 1200, 3600, 3600]);
        assert_eq!(waits(Pace { every: 2, least: 1 }, None, 0.0), [2, 4, 8, 128, 128]);
    }

    #[test]
    fn retry_after_lengthens_a_wait_and_never_shortens_one() {
        let hourly = Pace { every: HOUR, least: 1 };
        assert_eq!(waits(hourly, Some(200), 0.0), [201, 201, 240, 3600, 3600]);
        assert_eq!(waits(hourly, Some(u64::MAX), 0.0), [72 * HOUR + 1; 5]);
    }

    #[test]
    fn a_success_is_never_followed_early() {
        let next = |every, chance| Pace { every, least: 300 }.after_success(Time::MIN, chance).unix();
        assert_eq!([next(600, 0.0), next(600, 1.0), next(5, 0.0)], [600, 630, 300]);
    }
}
