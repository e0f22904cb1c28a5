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
    /// The prefix lengths of the networks that reach into each [`region`], so that an address is tried with few.
    prefixes_in_use: BTreeSet<(u16, u8)>,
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
                let regions = region(network.network())..=region(network.broadcast());
                self.prefixes_in_use.extend(regions.map(|region| (region, network.prefix_len())));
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
            let prefixes = self.prefixes_in_use.range((region(address), 0)..=(region(address), u8::MAX)).rev();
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

/// An address's first byte, with those of IPv6 after those of IPv4.
fn region(address: IpAddr) -> u16 {
    match address {
        IpAddr::V4(address) => address.octets()[0].into(),
        IpAddr::V6(address) => 256 + u16::from(address.octets()[0]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_finds_the_narrowest_network_that_holds_it() {
        let rng = &mut fastrand::Rng::with_seed(1);
        // Few bits vary, so that networks overlap.
        let address = |rng: &mut fastrand::Rng| match rng.u32(..) & 0xc381_0003 {
            bits if rng.bool() => IpAddr::from(bits.to_be_bytes()),
            bits => IpAddr::from((u128::from(bits) << 96).to_be_bytes()),
        };
        for _ in 0..200 {
            let networks = [(); 6].map(|()| IpNet::new(address(rng), rng.u8(..=32)).unwrap().trunc());
            let mut rules = RuleSet::default();
            networks.iter().for_each(|&network| rules.insert(Rule::Network(network), ()));
            for asked in [(); 50].map(|()| address(rng)) {
                let holding = networks.iter().filter(|network| network.contains(&asked));
                let narrowest = holding.max_by_key(|network| network.prefix_len());
                let found = rules.find((&Host::from(asked)).into(), Some(asked));
                assert_eq!(found, narrowest.map(|&network| (Rule::Network(network), ())), "{asked}");
            }
        }
    }
}
