//! `enrich passive-dns`: takes counts from files, or asks a provider within its quota.

use std::io::BufReader;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hostintel_enrich::passive_dns::{Client, Layout, Provider, ProviderError, Records};
use hostintel_model::{ContextUpdate, DAY_SECONDS, Host, Patch};
use hostintel_store::{ContextCounts, Enricher, LookupQueue, Store, Turn};
use serde::Deserialize;

use super::config::{Spelt, Withheld, lookup_rules};
use super::{Run, storing};
use crate::cli::usage_error;
use crate::inputs::Input;
use crate::progress::Meter;
use crate::pulls::Interval;

const DEFAULT_DAILY_QUOTA: u32 = 500;
const DEFAULT_PER_MINUTE: u32 = 30;
/// The most answers that a kill can waste.
const MAX_CLAIM: u32 = 5;
/// After this many failures in a row, the fault is taken to be the provider's and not the hosts'.
const MAX_FAILURES: u32 = 3;

/// The flags, and the keys of `[enrich.passive_dns]`.
#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(deny_unknown_fields, default)]
#[group(id = "from_provider")]
pub struct Options {
    /// The provider to ask: circl or dnsdb
    #[arg(long, value_name = "NAME")]
    provider: Option<Spelt<Provider>>,
    /// Its base URL, if not the usual one
    #[arg(long)]
    url: Option<String>,
    /// The variable that holds the key [default: CIRCL_LOGIN as USER:PASSWORD, or DNSDB_API_KEY]
    #[arg(long, value_name = "VAR")]
    key_env: Option<String>,
    /// Requests in a UTC day, over all runs [default: 500]
    #[arg(long, value_name = "N")]
    daily_quota: Option<u32>,
    /// Requests a minute [default: 30]
    #[arg(long, value_name = "N")]
    per_minute: Option<NonZeroU32>,
    /// How soon a count for a recently seen host is due again [default: 7d]
    #[arg(long, value_name = "DURATION")]
    refresh: Option<Spelt<Interval>>,
    /// Ask about these hosts too
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    also: Vec<Withheld>,
}

impl Options {
    /// These flags, and the configuration file where they say nothing. One provider never gets another's key.
    pub fn over(self, file: Option<Self>) -> Self {
        let provider = |options: &Self| options.provider.map(|Spelt(provider)| provider);
        let file = file.filter(|file| self.provider.is_none() || provider(file) == provider(&self)).unwrap_or_default();
        Self {
            provider: self.provider.or(file.provider),
            url: self.url.or(file.url),
            key_env: self.key_env.or(file.key_env),
            daily_quota: self.daily_quota.or(file.daily_quota),
            per_minute: self.per_minute.or(file.per_minute),
            refresh: self.refresh.or(file.refresh),
            also: [file.also, self.also].concat(),
        }
    }
}

/// The files are one set of records, so a host's count may be spread over several.
pub fn import(run: &mut Run, inputs: &[Input]) -> Result<ContextCounts> {
    let (mut records, meter) = (Records::default(), Meter::new());
    for input in inputs {
        let mut found = 0;
        let read = input.each_document(&meter, |_, content| {
            found += records.read(&mut BufReader::new(content))?;
            records.end_document(Layout::Standard);
            Ok(())
        });
        read.with_context(|| input.name())?;
        ensure!(found > 0, "{}: it holds no passive DNS record", input.name());
    }
    let mut spool = run.store.context_spool();
    for (host, hits) in records.totals(Layout::Standard) {
        spool.push(&update(host, hits))?;
    }
    let origin = inputs.iter().map(Input::name).next().unwrap_or_default();
    Ok(run.store.import_passive_dns(spool, &origin, &mut storing(Some(&meter)))?)
}

fn update(host: Host, hits: u64) -> ContextUpdate {
    ContextUpdate { passive_dns_hits: Patch::Set(hits), ..ContextUpdate::new(host) }
}

pub struct Asker {
    client: Client,
    queue: LookupQueue,
    budget: Budget,
    claim: u32,
}

struct Budget {
    daily_quota: u32,
    gap: Duration,
    next_request: Instant,
}

#[derive(Default)]
pub struct Summary {
    pub answered: u64,
    pub changed: u64,
    pub limited: u64,
    pub is_quota_spent: bool,
}

impl Asker {
    pub fn new(options: Options) -> Result<Self> {
        let no_provider = || usage_error("give files, or name a provider with --provider or in [enrich.passive_dns]");
        let Spelt(provider) = options.provider.ok_or_else(no_provider)?;
        let key = std::env::var(options.key_env.as_deref().unwrap_or(provider.default_key_variable())).ok();
        let key = key.filter(|key| !key.trim().is_empty()).with_context(|| match options.key_env {
            // It is not repeated, since it may be the key itself, typed in the name's place.
            Some(_) => "the variable that --key-env or key_env names is not set".to_owned(),
            None => format!("{} is not set", provider.default_key_variable()),
        })?;
        let per_minute = options.per_minute.map_or(DEFAULT_PER_MINUTE, NonZeroU32::get);
        let rules = lookup_rules(&options.also, options.refresh.map_or(7 * DAY_SECONDS, |Spelt(every)| every.0));
        Ok(Self {
            client: Client::new(provider, options.url.as_deref().unwrap_or(provider.default_url()), &key)?,
            queue: LookupQueue::new(Enricher::PassiveDns, rules),
            budget: Budget {
                daily_quota: options.daily_quota.unwrap_or(DEFAULT_DAILY_QUOTA),
                gap: Duration::from_secs(60) / per_minute,
                next_request: Instant::now(),
            },
            claim: (per_minute / 6).clamp(1, MAX_CLAIM),
        })
    }

    pub fn retry_failed(&self, run: &mut Run) -> Result<()> {
        Ok(self.queue.make_failed_due(&mut run.store)?)
    }

    /// Asks until no host is due, the day's quota is spent, or `most` hosts have had their turn.
    pub fn ask(&mut self, run: &mut Run, most: u64) -> Result<Summary> {
        let (mut summary, mut left, mut failures) = (Summary::default(), most, 0);
        let (mut last_error, mut must_stop) = (None, false);
        while !must_stop && left > 0 {
            if run.store.requests_today(Enricher::PassiveDns)? >= self.budget.daily_quota {
                summary.is_quota_spent = true;
                break;
            }
            let lookups = self.queue.claim(&mut run.store, self.claim.min(left.try_into().unwrap_or(u32::MAX)))?;
            must_stop = lookups.is_empty();
            left -= lookups.len() as u64;
            let mut turns: Vec<_> = lookups.into_iter().map(|lookup| (lookup, Turn::NotAsked)).collect();
            for (lookup, turn) in &mut turns {
                match self.hits(&mut run.store, &lookup.host)? {
                    Ok(hits) => {
                        (*turn, failures, summary.answered) = (Turn::Answered(Some(hits)), 0, summary.answered + 1)
                    }
                    // Asking again soon would spend the quota on the same outcome.
                    Err(ProviderError::Limited) => {
                        (*turn, summary.limited) = (Turn::Answered(None), summary.limited + 1)
                    }
                    Err(ProviderError::NotPermitted) => (summary.is_quota_spent, must_stop) = (true, true),
                    Err(error @ (ProviderError::Status(_) | ProviderError::CutOff(_) | ProviderError::Reply(_))) => {
                        (*turn, last_error, failures) = (Turn::Failed, Some(error), failures + 1);
                        must_stop = failures >= MAX_FAILURES;
                    }
                    Err(error) => (last_error, must_stop) = (Some(error), true),
                }
                if must_stop {
                    break;
                }
            }
            if !turns.is_empty() {
                let counts = self.queue.settle(&mut run.store, &turns, |host, hits, _| match *hits {
                    Some(hits) => update(host, hits),
                    None => ContextUpdate::new(host),
                })?;
                summary.changed += counts.changed;
                run.changed += counts.changed;
                run.show_lookups(Enricher::PassiveDns, most - left)?;
            }
        }
        last_error.map_or(Ok(summary), |error| Err(error.into()))
    }

    /// The outer error is the store's.
    fn hits(&mut self, store: &mut Store, host: &Host) -> Result<Result<u64, ProviderError>> {
        let mut permitted = Ok(true);
        let hits = self.client.hits(host, &mut || {
            permitted = self.budget.take_request(store);
            matches!(permitted, Ok(true))
        });
        permitted.map(|_| hits)
    }
}

impl Budget {
    /// Waits for the next request's time, and counts it before it is sent, so that a kill cannot lose it.
    fn take_request(&mut self, store: &mut Store) -> Result<bool> {
        std::thread::sleep(self.next_request.saturating_duration_since(Instant::now()));
        self.next_request = Instant::now() + self.gap;
        Ok(store.take_request(Enricher::PassiveDns, self.daily_quota)?)
    }
}
