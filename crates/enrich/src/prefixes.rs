//! Longest-prefix lookup.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

/// Published lists use few prefix lengths, so one hash lookup for each beats walking a trie.
#[derive(Debug, Clone)]
pub(crate) struct Prefixes<T> {
    values: HashMap<IpNet, T>,
    /// Of IPv4, then of IPv6.
    lengths: [BTreeSet<u8>; 2],
}

impl<T> Default for Prefixes<T> {
    fn default() -> Self {
        Self { values: HashMap::default(), lengths: Default::default() }
    }
}

impl<T> Prefixes<T> {
    pub fn entry(&mut self, network: IpNet) -> Entry<'_, IpNet, T> {
        self.lengths[usize::from(network.addr().is_ipv6())].insert(network.prefix_len());
        self.values.entry(network.trunc())
    }

    pub fn longest(&self, address: IpAddr) -> Option<&T> {
        let mut lengths = self.lengths[usize::from(address.is_ipv6())].iter().rev();
        lengths.find_map(|&length| self.values.get(&IpNet::new(address, length).ok()?.trunc()))
    }
}
