//! Single questions to the one resolver, at a bounded rate.
//!
//! It uses the name server pool and not hickory's whole resolver, so no cache, hosts file or search domain takes part.

use std::cell::Cell;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hickory_resolver::config::{NameServerConfig, ResolverOpts};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::xfer::FirstAnswer;
use hickory_resolver::net::{DnsError, DnsHandle, NetError};
use hickory_resolver::proto::op::{DnsRequestOptions, DnsResponse, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use hickory_resolver::{NameServerPool, PoolContext, TlsConfig};
use tokio::time::{Instant, sleep_until};

use super::{Limits, Silence};

/// Aliases that are followed, in one reply and over several.
const MAX_ALIASES: usize = 12;

pub(super) struct Client {
    pool: NameServerPool<TokioRuntimeProvider>,
    gap: Duration,
    next_query: Cell<Instant>,
}

/// What the resolver said of the name at the end of the aliases.
#[derive(Debug, Default)]
pub(super) struct Reply {
    pub code: Code,
    pub addresses: Vec<IpAddr>,
    /// From NS records, and from the SOA of an empty reply.
    pub name_servers: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Code {
    #[default]
    Exists,
    NxDomain,
    ServFail,
}

impl Client {
    pub fn new(address: SocketAddr, limits: Limits) -> Result<Self, NetError> {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        let mut options = ResolverOpts::default();
        (options.timeout, options.max_active_requests) = (limits.timeout, limits.concurrency.get().into());
        let context = Arc::new(PoolContext::new(options, TlsConfig::new()?));
        let pool = NameServerPool::from_config([server], context, TokioRuntimeProvider::default());
        Ok(Self { pool, gap: Duration::from_secs(1) / limits.rate.get(), next_query: Cell::new(Instant::now()) })
    }

    pub async fn ask(&self, name: &Name, kind: RecordType) -> Result<Reply, Silence> {
        let mut name = name.clone();
        for _ in 0..MAX_ALIASES {
            let slot = self.next_query.get().max(Instant::now());
            self.next_query.set(slot + self.gap);
            sleep_until(slot).await;
            let query = Query::query(name.clone(), kind);
            let response = match self.pool.lookup(query, DnsRequestOptions::default()).first_answer().await {
                Ok(response) => response,
                Err(error) => return without_records(error),
            };
            let Some(target) = end_of_aliases(&response, &name) else { break };
            let reply = read(&response, target)?;
            // A server that does not recurse stops at an alias that leads out of its zones.
            let is_unfinished =
                reply.code == Code::Exists && reply.addresses.is_empty() && reply.name_servers.is_empty();
            if !is_unfinished || *target == name {
                return Ok(reply);
            }
            name = target.clone();
        }
        // It is what a recursive resolver makes of a loop.
        Ok(Reply { code: Code::ServFail, ..Reply::default() })
    }
}

fn end_of_aliases<'a>(response: &'a DnsResponse, mut name: &'a Name) -> Option<&'a Name> {
    for _ in 0..MAX_ALIASES {
        let alias = response.answers.iter().find_map(|record| match &record.data {
            RData::CNAME(target) if record.name == *name => Some(&target.0),
            _ => None,
        });
        let Some(target) = alias else { return Some(name) };
        name = target;
    }
    None
}

fn read(response: &DnsResponse, name: &Name) -> Result<Reply, Silence> {
    let mut reply = Reply { code: code(response.response_code)?, ..Reply::default() };
    for record in response.answers.iter().filter(|record| record.name == *name).chain(&response.authorities) {
        match &record.data {
            RData::A(address) if record.name == *name => reply.addresses.push(address.0.into()),
            RData::AAAA(address) if record.name == *name => reply.addresses.push(address.0.into()),
            RData::NS(server) if record.name.zone_of(name) && !record.name.is_root() => {
                reply.name_servers.push(server.0.to_ascii());
            }
            RData::SOA(zone) if record.name.zone_of(name) => reply.name_servers.push(zone.mname.to_ascii()),
            _ => {}
        }
    }
    Ok(reply)
}

fn without_records(error: NetError) -> Result<Reply, Silence> {
    match error {
        NetError::Dns(DnsError::NoRecordsFound(empty)) => match code(empty.response_code)? {
            Code::Exists if empty.soa.is_none() && empty.ns.is_some() => Err(Silence::Referral),
            code => {
                let name_servers = empty.soa.iter().map(|zone| zone.data.mname.to_ascii()).collect();
                Ok(Reply { code, name_servers, ..Reply::default() })
            }
        },
        NetError::Dns(DnsError::ResponseCode(failure)) => Ok(Reply { code: code(failure)?, ..Reply::default() }),
        NetError::Timeout => Err(Silence::Timeout),
        other => Err(Silence::Failed(hostintel_model::printable(&other.to_string()).into_owned())),
    }
}

fn code(code: ResponseCode) -> Result<Code, Silence> {
    match code {
        ResponseCode::NoError => Ok(Code::Exists),
        ResponseCode::NXDomain => Ok(Code::NxDomain),
        ResponseCode::ServFail => Ok(Code::ServFail),
        other => Err(Silence::Declined(other.to_str())),
    }
}
