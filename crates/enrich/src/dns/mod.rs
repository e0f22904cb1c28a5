//! `dnsStatus` and `resolvedIps`, from the one resolver that the operator names.

mod client;
mod sinkholes;

use std::cell::Cell;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use client::{Client, Code, Reply};
use futures_util::{StreamExt, stream};
use hickory_resolver::proto::rr::{Name, RecordType};
use hostintel_model::{Context, ContextUpdate, DnsStatus, Host, Patch};
pub use sinkholes::{SinkholeError, Sinkholes};
use tokio::runtime::Runtime;

/// After this many hosts in a row with no answer, the resolver is taken to be down.
const MAX_SILENCES: u32 = 50;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Queries a second. A host takes up to three: A, AAAA and NS.
    pub rate: NonZeroU32,
    pub concurrency: NonZeroU16,
    pub timeout: Duration,
}

/// Why there is no answer. It says nothing about the host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("it did not reply in time")]
    Timeout,
    #[error("it replied {0:?}")]
    Declined(&'static str),
    #[error("it referred us elsewhere, so it is not a recursive resolver")]
    Referral,
    #[error("{0}")]
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    status: DnsStatus,
    /// `None` where that question got no answer.
    ipv4: Option<Vec<IpAddr>>,
    ipv6: Option<Vec<IpAddr>>,
    has_seen_name_servers: bool,
}

/// The hosts in a row that got no answer, over all the batches of one run.
#[derive(Default)]
pub struct Silences(Cell<u32>);

impl Silences {
    pub fn is_resolver_down(&self) -> bool {
        self.0.get() >= MAX_SILENCES
    }
}

/// It blocks, so it must not be used on an async runtime's threads.
pub struct Resolver {
    client: Client,
    runtime: Runtime,
    concurrency: usize,
}

impl Resolver {
    pub fn new(address: SocketAddr, limits: Limits) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = Client::new(address, limits).map_err(io::Error::other)?;
        Ok(Self { client, runtime, concurrency: limits.concurrency.get().into() })
    }

    /// One outcome for each name, in order. `None` is a name that was not asked about, as the resolver seemed down.
    pub fn resolve_all(
        &self,
        names: &[&Host],
        sinkholes: &Sinkholes,
        silences: &Silences,
    ) -> Vec<Option<Result<Answer, Silence>>> {
        let mut outcomes = vec![None; names.len()];
        let work = stream::iter(names.iter().zip(&mut outcomes));
        self.runtime.block_on(work.for_each_concurrent(self.concurrency, |(name, outcome)| async move {
            if !silences.is_resolver_down() {
                let answer = self.resolve(name, sinkholes).await;
                silences.0.set(if answer.is_ok() { 0 } else { silences.0.get() + 1 });
                *outcome = Some(answer);
            }
        }));
        outcomes
    }

    async fn resolve(&self, host: &Host, sinkholes: &Sinkholes) -> Result<Answer, Silence> {
        // As raw labels, because hickory's parsers refuse some that are in use, such as `-a`.
        let name = Name::from_labels(host.as_str().split('.').map(str::as_bytes));
        let name = name.map_err(|error| Silence::Failed(error.to_string()))?;
        let four = self.client.ask(&name, RecordType::A).await?;
        if four.code == Code::NxDomain {
            let (ipv4, ipv6) = (Some(Vec::new()), Some(Vec::new()));
            return Ok(Answer { status: DnsStatus::NxDomain, ipv4, ipv6, has_seen_name_servers: true });
        }
        let six = match self.client.ask(&name, RecordType::AAAA).await {
            Err(silence) if four.addresses.is_empty() => return Err(silence),
            six => six.unwrap_or(Reply { code: Code::ServFail, ..Reply::default() }),
        };
        let is_sinkhole = |reply: &Reply| {
            reply.addresses.iter().any(|&address| sinkholes.has_address(address))
                || reply.name_servers.iter().any(|server| sinkholes.has_name_server(server))
        };
        let mut has_seen_name_servers = true;
        let mut status = match [&four, &six] {
            replies if replies.into_iter().any(is_sinkhole) => DnsStatus::Sinkholed,
            replies if replies.iter().any(|reply| !reply.addresses.is_empty()) => DnsStatus::Resolving,
            replies if replies.iter().any(|reply| reply.code == Code::ServFail) => DnsStatus::ServFail,
            _ => DnsStatus::NoAddress,
        };
        if matches!(status, DnsStatus::Resolving | DnsStatus::NoAddress) {
            // Of the host itself, never of its parent, which we may not be free to ask about. Below a zone's top the
            // reply is empty, but its SOA names the zone's primary server.
            match self.client.ask(&name, RecordType::NS).await {
                Ok(reply) if is_sinkhole(&reply) => status = DnsStatus::Sinkholed,
                reply => has_seen_name_servers = reply.is_ok_and(|reply| reply.code != Code::ServFail),
            }
        }
        let [ipv4, ipv6] = [four, six].map(|reply| (reply.code != Code::ServFail).then_some(reply.addresses));
        Ok(Answer { status, ipv4, ipv6, has_seen_name_servers })
    }
}

impl Answer {
    /// What a question that failed would have told stays as it was known.
    pub fn update(&self, host: Host, known: &Context) -> ContextUpdate {
        let family = |found: &Option<Vec<IpAddr>>, is_ipv4: bool| {
            let kept = known.resolved_ips.iter().copied().filter(|address| address.is_ipv4() == is_ipv4);
            found.clone().unwrap_or_else(|| kept.collect())
        };
        let addresses = [family(&self.ipv4, true), family(&self.ipv6, false)].concat();
        let may_still_be_sinkholed = !self.has_seen_name_servers
            && known.dns_status == Some(DnsStatus::Sinkholed)
            && addresses.iter().all(|address| known.resolved_ips.contains(address));
        let dns_status = if may_still_be_sinkholed { Patch::Keep } else { Patch::Set(self.status) };
        ContextUpdate { dns_status, resolved_ips: Patch::Set(addresses), ..ContextUpdate::new(host) }
    }
}
