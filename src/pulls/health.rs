//! What each feed holds, and whether it has gone stale.

use foldhash::HashMap;
use hostintel_model::{DEFAULT_WINDOW_DAYS, Time};
use hostintel_store::{Feed, FeedId, Result, Scope, View};

const MISSED_PULLS: i64 = 3;
/// A feed that is pulled every few seconds is not stale for a hiccup.
const LEAST_GRACE_SECONDS: i64 = 15 * 60;

pub struct Health {
    pub feed: Feed,
    /// Those that it has not withdrawn, whether or not they are published.
    pub hosts: u64,
    pub newest_sighting: Option<Time>,
}

impl Health {
    /// By the feeds' names. It reads every sighting.
    pub fn of_all(view: &View) -> Result<Vec<Self>> {
        let mut held: HashMap<FeedId, (u64, Option<Time>)> = HashMap::default();
        view.each_history(Scope::All, |_, history| {
            // A host's facts come feed by feed.
            let mut previous = None;
            for fact in history.standing() {
                let (hosts, newest) = held.entry(fact.feed).or_default();
                *hosts += u64::from(previous.replace(fact.feed) != Some(fact.feed));
                *newest = Some(fact.sighting.time).max(*newest);
            }
        })?;
        let with_holdings = |feed: Feed| {
            let (hosts, newest_sighting) = held.remove(&feed.id).unwrap_or_default();
            Self { feed, hosts, newest_sighting }
        };
        Ok(view.feeds()?.into_iter().map(with_holdings).collect())
    }

    /// Why it is stale, if it is. A provider that has stopped updating goes on answering, so pulls alone cannot tell.
    pub fn staleness(&self, now: Time) -> Option<&'static str> {
        if let Some(pull) = &self.feed.settings.pull {
            let grace = (MISSED_PULLS * i64::from(pull.every_seconds)).max(LEAST_GRACE_SECONDS);
            match self.feed.status.last_success {
                None => return Some("no pull has succeeded"),
                Some(success) if success.plus_seconds(grace) < now => return Some("pulls are overdue"),
                Some(_) => {}
            }
        }
        let window_start = now.plus_days(-DEFAULT_WINDOW_DAYS.cast_signed());
        self.newest_sighting.filter(|&newest| newest < window_start).map(|_| "no recent sighting")
    }
}

#[cfg(test)]
mod tests {
    use hostintel_store::{FeedSettings, PullSource, PullStatus};

    use super::*;

    #[test]
    fn a_feed_is_stale_if_its_pulls_or_its_sightings_have_stopped() {
        let now: Time = "2026-12-01".parse().unwrap();
        let hours_ago = |hours: Option<i64>| hours.map(|hours| now.plus_seconds(-hours * 3600));
        let (provider, url, key_env, key_header) = Default::default();
        let hourly = Some(PullSource { provider, url, every_seconds: 3600, key_env, key_header });
        let cases = [
            (&hourly, Some(3), Some(14 * 24), None),
            (&hourly, Some(4), Some(4), Some("pulls are overdue")),
            (&hourly, None, None, Some("no pull has succeeded")),
            (&hourly, Some(0), Some(15 * 24), Some("no recent sighting")),
            (&None, None, Some(15 * 24), Some("no recent sighting")),
            (&None, None, None, None),
        ];
        for (pull, success, newest, expected) in cases {
            let settings = FeedSettings { pull: pull.clone(), ..FeedSettings::default() };
            let status = PullStatus { last_success: hours_ago(success), ..PullStatus::default() };
            let feed = Feed { id: 1, name: "partner".parse().unwrap(), settings, status };
            assert_eq!(Health { feed, hosts: 1, newest_sighting: hours_ago(newest) }.staleness(now), expected);
        }
    }
}
