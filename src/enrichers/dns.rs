//! `enrich dns`: asks the resolver about the hosts whose turn it is, a few seconds' worth at a time.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hostintel_enrich::dns::{Limits, Resolver, Silences, Sinkholes};
use hostintel_model::DAY_SECONDS;
use hostintel_store::{Enricher, LookupQueue, Turn};
use serde::Deserialize;

use super::config::{Spelt, Withheld, lookup_rules};
use super::{Run, files};
use crate::cli::usage_error;
use crate::pulls::Interval;

const DEFAULT_LIMITS: Limits = Limits {
    rate: NonZeroU32::new(50).unwrap(),
    concurrency: NonZeroU16::new(32).unwrap(),
    timeout: Duration::from_secs(5),
};
const MAX_CLAIM: u32 = 1000;

/// The flags, and the keys of `[enrich.dns]`.
#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(deny_unknown_fields, default)]
pub struct Options {
    /// The recursive resolver to ask, as IP or IP:PORT; it must not be one that blocks your lists
    #[arg(long, value_name = "ADDR")]
    resolver: Option<Spelt<Address>>,
    /// Queries a second [default: 50]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Queries in flight [default: 32]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// How long to wait for a reply [default: 5s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Spelt<Interval>>,
    /// How soon an answer about a recently seen host is due again [default: 1d]
    #[arg(long, value_name = "DURATION")]
    refresh: Option<Spelt<Interval>>,
    /// More sinkholes: addresses, CIDRs and name servers, one a line, or a MISP warninglist
    #[arg(long, value_name = "FILE")]
    pub sinkholes: Vec<PathBuf>,
    /// Ask about these hosts too
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    also: Vec<Withheld>,
}

/// Never a name, which would take the system's resolver to find.
#[derive(Debug, Clone, Copy)]
struct Address(SocketAddr);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = text.parse().or_else(|_| text.parse::<IpAddr>().map(|address| (address, 53).into()));
        address.map(Self).or(Err("a resolver is an IP address and maybe a port, as in 192.0.2.53 or [::1]:5335"))
    }
}

impl Options {
    /// These flags, and the configuration file where they say nothing.
    pub fn over(self, file: Option<Self>) -> Self {
        let file = file.unwrap_or_default();
        Self {
            resolver: self.resolver.or(file.resolver),
            rate: self.rate.or(file.rate),
            concurrency: self.concurrency.or(file.concurrency),
            timeout: self.timeout.or(file.timeout),
            refresh: self.refresh.or(file.refresh),
            sinkholes: [file.sinkholes, self.sinkholes].concat(),
            also: [file.also, self.also].concat(),
        }
    }
}

pub struct Asker {
    address: SocketAddr,
    resolver: Resolver,
    queue: LookupQueue,
    sinkhole_files: Vec<PathBuf>,
    claim: u32,
}

#[derive(Default)]
pub struct Summary {
    pub answered: u64,
    pub changed: u64,
    pub unanswered: u64,
}

impl Asker {
    pub fn new(options: Options) -> Result<Self> {
        let no_resolver = || usage_error("name a resolver, with --resolver or in [enrich.dns]; none is assumed");
        let Spelt(Address(address)) = options.resolver.ok_or_else(no_resolver)?;
        let limits = Limits {
            rate: options.rate.unwrap_or(DEFAULT_LIMITS.rate),
            concurrency: options.concurrency.unwrap_or(DEFAULT_LIMITS.concurrency),
            timeout: options.timeout.map_or(DEFAULT_LIMITS.timeout, |Spelt(wait)| Duration::from_secs(wait.0.into())),
        };
        let rules = lookup_rules(&options.also, options.refresh.map_or(DAY_SECONDS, |Spelt(every)| every.0));
        Ok(Self {
            address,
            resolver: Resolver::new(address, limits)?,
            queue: LookupQueue::new(Enricher::Dns, rules),
            sinkhole_files: options.sinkholes,
            claim: limits.rate.get().saturating_mul(3).min(MAX_CLAIM),
        })
    }

    pub fn make_all_due(&mut self, run: &mut Run) -> Result<()> {
        Ok(self.queue.make_all_due(&mut run.store)?)
    }

    pub fn retry_failed(&self, run: &mut Run) -> Result<()> {
        Ok(self.queue.make_failed_due(&mut run.store)?)
    }

    /// Asks until no host is due, or about `most` of them.
    pub fn ask(&mut self, run: &mut Run, most: u64) -> Result<Summary> {
        let sinkholes = read_sinkholes(&self.sinkhole_files, &run.store_path)?;
        let (mut summary, mut last_silence, mut is_down) = (Summary::default(), None, false);
        let silences = Silences::default();
        while !is_down && summary.answered + summary.unanswered < most {
            let left = u32::try_from(most - summary.answered - summary.unanswered).unwrap_or(u32::MAX);
            let lookups = self.queue.claim(&mut run.store, self.claim.min(left))?;
            if lookups.is_empty() {
                break;
            }
            let names: Vec<_> = lookups.iter().map(|lookup| &lookup.host).collect();
            let turns =
                self.resolver.resolve_all(&names, &sinkholes, &silences).into_iter().map(|outcome| match outcome {
                    Some(Ok(answer)) => {
                        summary.answered += 1;
                        Turn::Answered(answer)
                    }
                    Some(Err(silence)) => {
                        summary.unanswered += 1;
                        last_silence = Some(silence);
                        Turn::Failed
                    }
                    None => {
                        is_down = true;
                        Turn::NotAsked
                    }
                });
            let turns: Vec<_> = lookups.into_iter().zip(turns).collect();
            is_down |= silences.is_resolver_down();
            let counts = self.queue.settle(&mut run.store, &turns, |host, answer, known| answer.update(host, known))?;
            summary.changed += counts.changed;
            run.changed += counts.changed;
            run.show_lookups(Enricher::Dns, summary.answered + summary.unanswered)?;
        }
        match last_silence {
            Some(silence) if is_down || summary.answered == 0 => {
                bail!("the resolver {} gave no answer, so what was known stays: {silence}", self.address)
            }
            _ => Ok(summary),
        }
    }
}

fn read_sinkholes(paths: &[PathBuf], store: &Path) -> Result<Sinkholes> {
    let mut sinkholes = Sinkholes::default();
    let mut add = |file: &Path| {
        let text = fs::read_to_string(file)?;
        if !text.contains('"') {
            return Ok(sinkholes.add_list(&text)?);
        }
        let ranges = hostintel_feeds::read_ranges(&mut text.as_bytes())?;
        ranges.into_iter().for_each(|range| sinkholes.add_network(range.network));
        anyhow::Ok(())
    };
    for path in paths {
        files::expand(path, store)?.iter().try_for_each(|file| add(file).with_context(|| files::name(file)))?;
    }
    Ok(sinkholes)
}
