//! Keeps context fresh in a server. Each enricher has a thread and a connection of its own, so no request waits on one.
//!
//! Among several servers, each enricher runs in the one whose connection holds its duty.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use hostintel_enrich::passive_dns::ProviderError;
use hostintel_model::{DAY_SECONDS, printable};
use hostintel_store::Enricher;

use super::config::Spelt;
use super::{Run, blocks, dns, network, passive_dns};
use crate::settings::Settings;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DEFAULT_BLOCKS_EVERY: Duration = Duration::from_secs(300);
/// Hosts in one run, so that the status stays current through a long backlog.
const DNS_HOSTS: u64 = 5000;
const PASSIVE_DNS_HOSTS: u64 = 100;

/// What a run found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    NoSetUp,
    Nothing,
    Work,
}

struct Job {
    enricher: Enricher,
    every: Duration,
    /// After each failure in a row the wait doubles, up to this.
    longest_wait: Duration,
}

/// Fails on a wrong set-up, before anything has started.
pub fn start_schedule(settings: &Settings) -> Result<()> {
    let enrich = settings.enrich.clone();
    // Without the usage error's type, since it is the file that is wrong and not the command.
    let in_table = |table: &'static str| move |error| anyhow!("[enrich.{table}]: {}", plain(&error));
    let dns = enrich.dns.map(dns::Asker::new).transpose().map_err(in_table("dns"))?;
    let passive_dns = enrich.passive_dns.map(passive_dns::Asker::new).transpose().map_err(in_table("passive_dns"))?;
    ensure!(enrich.blocks.as_ref().is_none_or(|blocks| !blocks.logs.is_empty()), "[enrich.blocks]: it names no logs");

    let mut follower = network::Follower::new(settings.enrich.network_files());
    Job { enricher: Enricher::Network, every: SECOND / 2, longest_wait: MINUTE }
        .spawn(settings, move |run| Ok(follower.catch_up(run)?.map_or(Found::NoSetUp, Found::work_if)))?;
    if let Some(options) = enrich.blocks {
        let every = options.every.map_or(DEFAULT_BLOCKS_EVERY, |Spelt(every)| SECOND * every.0);
        let mut counter = blocks::Counter::new(options.time_zone.map(|Spelt(zone)| zone).unwrap_or_default());
        // One bad log must not slow the counting of the others.
        Job { enricher: Enricher::Blocks, every, longest_wait: every }.spawn(settings, move |run| {
            let mut has_read = false;
            counter.count(run, &options.logs, |_, _| has_read = true)?;
            Ok(Found::work_if(has_read))
        })?;
    }
    if let Some(mut asker) = dns {
        Job { enricher: Enricher::Dns, every: SECOND, longest_wait: 5 * MINUTE }
            .spawn(settings, move |run| Ok(Found::work_if(asker.ask(run, DNS_HOSTS)?.answered > 0)))?;
    }
    if let Some(mut asker) = passive_dns {
        Job { enricher: Enricher::PassiveDns, every: SECOND, longest_wait: HOUR }.spawn(settings, move |run| {
            let summary = asker.ask(run, PASSIVE_DNS_HOSTS)?;
            Ok(Found::work_if(summary.answered + summary.limited > 0))
        })?;
    }
    Ok(())
}

fn plain(error: &anyhow::Error) -> String {
    format!("{error:#}").trim_start_matches("error: ").trim_end().to_owned()
}

impl Found {
    fn work_if(has_worked: bool) -> Self {
        if has_worked { Self::Work } else { Self::Nothing }
    }
}

impl Job {
    fn spawn(self, settings: &Settings, work: impl FnMut(&mut Run) -> Result<Found> + Send + 'static) -> Result<()> {
        let (run, name) = (Run::new(settings, None)?, format!("enrich {}", self.enricher.as_str()));
        let thread = std::thread::Builder::new().name(name).spawn(move || self.repeat(run, work));
        thread.map(drop).context("cannot start an enricher")
    }

    fn repeat(self, mut run: Run, mut work: impl FnMut(&mut Run) -> Result<Found>) -> Infallible {
        hostintel_courtesy::be_courteous();
        let enricher = self.enricher.as_str();
        let asks_outside = matches!(self.enricher, Enricher::Dns | Enricher::PassiveDns);
        let (mut failures, mut last_error, mut last_recorded) = (0, None, None::<Instant>);
        loop {
            let Some(outcome) = self.take_turn(&mut run, &mut work) else {
                std::thread::sleep(SECOND);
                continue;
            };
            let is_news = match outcome {
                Ok(Found::NoSetUp) => false,
                // Having nobody to ask about does not show that a failing resolver or provider is back.
                Ok(Found::Nothing) if failures > 0 => !asks_outside,
                Ok(Found::Nothing) => last_recorded.is_none_or(|at| at.elapsed() >= MINUTE),
                Ok(Found::Work) | Err(_) => true,
            };
            let mut wait = self.every;
            if is_news {
                last_recorded = Some(Instant::now());
                match run.recorded(self.enricher, |_| outcome) {
                    Ok(_) => {
                        failures = 0;
                        if last_error.take().is_some() {
                            tracing::info!(enricher, "enriching again");
                        }
                    }
                    Err(error) => {
                        failures += 1;
                        wait = self.wait_after(failures, &error);
                        let error = printable(&format!("{error:#}")).into_owned();
                        if last_error.replace(error.clone()).as_ref() != Some(&error) {
                            tracing::warn!(enricher, %error, "cannot enrich; the context that hosts have stays");
                        }
                    }
                }
            }
            std::thread::sleep(wait);
        }
    }

    /// `None` if another server has the duty, or the store is away. That is no failure of the enricher's, and must not
    /// lengthen its waits. The follower logs it.
    fn take_turn(&self, run: &mut Run, work: &mut impl FnMut(&mut Run) -> Result<Found>) -> Option<Result<Found>> {
        let duty = format!("enrich-{}", self.enricher.as_str());
        let outcome = match run.store.hold_duty(&duty) {
            Ok(true) => work(run),
            Ok(false) => return None,
            Err(error) => Err(error.into()),
        };
        match &outcome {
            // Another server may have what this one lacks.
            Ok(Found::NoSetUp) => run.store.release_duty(&duty).ok()?,
            Err(error) if error.downcast_ref().is_some_and(hostintel_store::Error::is_outage) => return None,
            _ => {}
        }
        Some(outcome)
    }

    fn wait_after(&self, failures: u32, error: &anyhow::Error) -> Duration {
        let asked_for = match error.downcast_ref() {
            Some(ProviderError::Throttled { retry_after, .. }) => retry_after.unwrap_or(MINUTE.as_secs()),
            Some(ProviderError::Unauthorised(_)) => HOUR.as_secs(),
            _ => 0,
        };
        let doubled = self.every.saturating_mul(2_u32.saturating_pow(failures)).min(self.longest_wait);
        doubled.max(Duration::from_secs(asked_for.min(DAY_SECONDS.into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_longer_after_each_failure_and_as_long_as_a_provider_asks() {
        let job = Job { enricher: Enricher::PassiveDns, every: SECOND, longest_wait: HOUR };
        let waits = [1, 2, 5, u32::MAX].map(|failures| job.wait_after(failures, &anyhow!("down")).as_secs());
        assert_eq!(waits, [2, 4, 32, 3600]);
        let throttled = |retry_after| ProviderError::Throttled { status: 429.try_into().unwrap(), retry_after };
        let waits = [None, Some(7200), Some(u64::MAX)].map(|asked| job.wait_after(1, &throttled(asked).into()));
        assert_eq!(waits, [MINUTE, 2 * HOUR, 24 * HOUR]);
    }
}
