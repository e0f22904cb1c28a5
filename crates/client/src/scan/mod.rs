//! Finds, in DNS query logs, who asked for a listed host.
//!
//! Each log is read once, so it may be a pipe. Queries for a name that the server has not judged yet wait, and when
//! enough are waiting their names are sent. Only the verdicts and the hits are kept.

mod formats;
mod query_log;
mod tally;

use std::io::{self, Read};
use std::net::IpAddr;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use hostintel_model::{Host, Time, Window};

pub use self::formats::{Evidence, Query};
pub use self::query_log::QueryLog;
pub use self::tally::Tally;
use crate::{Api, ApiError, Listed};
pub use hostintel_enrich::blocks::{Calendar, Zone};

/// A fifth of what the server takes, since each hit comes back with its whole row.
const NAMES_IN_A_REQUEST: usize = 10_000;
/// Pairs of a client and a name. It bounds memory when many clients ask for the same few names.
const MOST_WAITING: usize = 200_000;
/// The 255 bytes of a name, each written as an escape.
const LONGEST_NAME: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("no line of it is a DNS query logged by Zeek, Suricata, Unbound, BIND, dnsmasq or Pi-hole")]
    NoQueries,
}

/// When a host must have been seen, to count as listed.
#[derive(Debug, Clone, Copy)]
pub enum Period {
    AllTime,
    LastDays(u32),
    Between(Window),
}

/// One client's queries for one name.
#[derive(Debug)]
pub struct Hit {
    pub client: IpAddr,
    /// As the log has it, in lower case. A client chose this text.
    pub name: String,
    pub tally: Tally,
    pub listed: Rc<Listed>,
}

#[derive(Debug)]
pub struct Findings {
    /// The earliest first.
    pub hits: Vec<Hit>,
    /// How many distinct names were sent.
    pub names: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Asked {
    client: IpAddr,
    name: String,
    /// What is sent for that name.
    host: Host,
}

pub struct Scanner<'a> {
    api: &'a Api,
    parameters: Vec<(String, String)>,
    parents: bool,
    verdicts: HashMap<Host, Option<Rc<Listed>>>,
    unsent: HashSet<Host>,
    waiting: HashMap<Asked, Tally>,
    hits: HashMap<Asked, Tally>,
}

impl<'a> Scanner<'a> {
    /// With `parents`, a name beneath a listed domain is a hit too.
    pub fn new(api: &'a Api, period: Period, parents: bool) -> Self {
        let mut parameters = match period {
            Period::AllTime => vec![("all_time", true.to_string())],
            Period::LastDays(days) => vec![("window_days", days.to_string())],
            Period::Between(window) => {
                vec![("start_at", window.start().to_string()), ("end_at", window.end().to_string())]
            }
        };
        parameters.extend(parents.then(|| ("parents", true.to_string())));
        let parameters = parameters.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let (verdicts, unsent, waiting, hits) = Default::default();
        Self { api, parameters, parents, verdicts, unsent, waiting, hits }
    }

    /// Reads a log, and returns how many of its lines were understood. What came before an error still counts.
    pub fn read(&mut self, log: impl Read, calendar: &Calendar) -> Result<u64, ScanError> {
        let mut log = QueryLog::new(log);
        while log.read_line(|query| self.count(&query, calendar))? {
            if self.unsent.len() >= NAMES_IN_A_REQUEST || self.waiting.len() >= MOST_WAITING {
                self.judge_waiting()?;
            }
        }
        if log.understood() == 0 { Err(ScanError::NoQueries) } else { Ok(log.understood()) }
    }

    pub fn finish(mut self) -> Result<Findings, ApiError> {
        self.judge_waiting()?;
        let hit = |(Asked { client, name, host }, tally)| {
            Some(Hit { client, name, tally, listed: self.verdicts.get(&host)?.clone()? })
        };
        let mut hits: Vec<Hit> = self.hits.into_iter().filter_map(hit).collect();
        let order = |hit: &Hit| (hit.tally.first.unwrap_or(Time::MAX), hit.client);
        hits.sort_by(|a, b| (order(a), &a.name).cmp(&(order(b), &b.name)));
        Ok(Findings { hits, names: self.verdicts.len() })
    }

    fn count(&mut self, query: &Query, calendar: &Calendar) {
        let Some(host) = host_to_send(&query.name, self.parents) else { return };
        let tallies = match self.verdicts.get(&host) {
            Some(None) => return,
            Some(Some(_)) => &mut self.hits,
            None => {
                self.unsent.insert(host.clone());
                &mut self.waiting
            }
        };
        let name = query.name.strip_suffix('.').unwrap_or(&query.name).to_ascii_lowercase();
        let tally = tallies.entry(Asked { client: query.client, name, host }).or_default();
        tally.add(query.evidence, calendar.read(&query.stamp));
    }

    fn judge_waiting(&mut self) -> Result<(), ApiError> {
        let mut hosts: Vec<Host> = self.unsent.drain().collect();
        hosts.sort_unstable();
        for hosts in hosts.chunks(NAMES_IN_A_REQUEST) {
            let verdicts = self.api.match_hosts(hosts, &self.parameters)?;
            self.verdicts.extend(hosts.iter().cloned().zip(verdicts.into_iter().map(|listed| listed.map(Rc::new))));
        }
        self.hits
            .extend(self.waiting.drain().filter(|(asked, _)| matches!(self.verdicts.get(&asked.host), Some(Some(_)))));
        Ok(())
    }
}

/// Reverse lookups and bare addresses are kept back, since they spell out the addresses of clients.
fn host_to_send(name: &str, parents: bool) -> Option<Host> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    // Tunnels put bytes in their labels that no host can have. The domain above those labels may still be listed.
    let mut candidates = std::iter::successors(Some(name), |name| Some(name.split_once('.').filter(|_| parents)?.1));
    let host = candidates.find_map(|name| Host::parse(name).ok())?;
    let is_reverse = [".in-addr.arpa", ".ip6.arpa"].iter().any(|zone| host.as_str().ends_with(zone));
    (!is_reverse && host.address().is_none()).then_some(host)
}
