use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use crate::host::name_and_ancestors;
use crate::{Host, HostRef, Rule};

/// Rules, each with a note, arranged so that matching costs the same however many there are.
#[derive(Debug)]
pub(super) struct RuleSet<T> {
    exact: HashMap<Host, T>,
    subtrees: HashMap<Box<str>, T>,
    networks: HashMap<IpNet, T>,
    /// Whether the network is IPv6, and its prefix length.
    prefixes_in_use: BTreeSet<(bool, u8)>,
}

impl<T> Default for RuleSet<T> {
    fn default() -> Self {
        Self {
            exact: HashMap::default(),
            subtrees: HashMap::default(),
            networks: HashMap::default(),
            prefixes_in_use: BTreeSet::new(),
        }
    }
}

impl<T: Copy> RuleSet<T> {
    pub(super) fn insert(&mut self, rule: Rule, note: T) {
        match rule {
            Rule::Exact(name) => self.exact.insert(name, note),
            Rule::Subtree(name) => self.subtrees.insert(name, note),
            Rule::Network(network) => {
                self.prefixes_in_use.insert((network.addr().is_ipv6(), network.prefix_len()));
                self.networks.insert(network, note)
            }
        };
    }

    pub(super) fn has_subtree_over(&self, name: &str) -> bool {
        name_and_ancestors(name).any(|name| self.subtrees.contains_key(name))
    }

    pub(super) fn contains(&self, rule: &Rule) -> bool {
        match rule {
            Rule::Exact(name) => self.exact.contains_key(name),
            Rule::Subtree(name) => self.subtrees.contains_key(name),
            Rule::Network(network) => self.networks.contains_key(network),
        }
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = Rule> {
        (self.exact.keys().cloned().map(Rule::Exact))
            .chain(self.subtrees.keys().cloned().map(Rule::Subtree))
            .chain(self.networks.keys().copied().map(Rule::Network))
    }

    /// The narrowest rule that matches.
    pub(super) fn find(&self, host: HostRef, address: Option<IpAddr>) -> Option<(Rule, T)> {
        if let Some(address) = address {
            let prefixes = self.prefixes_in_use.iter().rev().filter(|(is_ipv6, _)| *is_ipv6 == address.is_ipv6());
            return prefixes
                .filter_map(|&(_, prefix)| IpNet::new(address, prefix).ok().as_ref().map(IpNet::trunc))
                .find_map(|network| Some((Rule::Network(network), *self.networks.get(&network)?)));
        }
        if let Some((name, &note)) = self.exact.get_key_value(host.as_str()) {
            return Some((Rule::Exact(name.clone()), note));
        }
        name_and_ancestors(host.as_str())
            .find_map(|name| self.subtrees.get_key_value(name))
            .map(|(name, &note)| (Rule::Subtree(name.clone()), note))
    }
}
