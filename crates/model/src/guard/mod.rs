//! The guard: hosts that are never published unreviewed.

mod built_in;
mod rule;
mod rule_set;
mod suffix;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use built_in::BUILT_IN;
pub use built_in::{BuiltInGroup, built_in_groups};
use foldhash::HashSet;
pub use rule::{Rule, RuleError};
use rule_set::RuleSet;

use crate::{Host, HostRef, Replaced, printable};

/// Why the guard holds a host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    /// A rule that the operator added.
    Added {
        list: String,
        rule: Rule,
    },
    BuiltIn(&'static BuiltInGroup),
    PublicSuffix,
    NoSuchTopLevel,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added { list, rule } if list == Guard::SINGLE_RULES => write!(f, "the {} rule {rule}", rule.kind()),
            Self::Added { list, rule } => write!(f, "the {} rule {rule} of the list {}", rule.kind(), printable(list)),
            Self::BuiltIn(group) => write!(f, "built-in {}: {}", group.name, group.reason),
            Self::PublicSuffix => {
                f.write_str("built-in: It is a public suffix, or has one beneath it, so many share it.")
            }
            Self::NoSuchTopLevel => f.write_str("built-in: Its top-level domain does not exist."),
        }
    }
}

/// The built-in rules and the operator's. Cloning is cheap.
#[derive(Debug, Clone, Default)]
pub struct Guard {
    /// Kept apart by list, so that adding one rule does not rebuild a list of a million.
    lists: BTreeMap<String, Arc<RuleSet<()>>>,
}

impl Guard {
    /// The list of the rules that were added one at a time.
    pub const SINGLE_RULES: &str = "";

    /// Replaces the rules of one list.
    pub fn set_list(&mut self, list: &str, rules: impl IntoIterator<Item = Rule>) {
        let mut set = RuleSet::default();
        rules.into_iter().for_each(|rule| set.insert(rule, ()));
        self.lists.insert(list.to_owned(), Arc::new(set));
    }

    pub fn hold<'a>(&self, host: impl Into<HostRef<'a>>) -> Option<Hold> {
        let host = host.into();
        let address = host.address();
        if let Some((_, group)) = BUILT_IN.find(host, address) {
            return Some(Hold::BuiltIn(group));
        }
        let by_suffix = if address.is_none() { suffix::hold(host.as_str()) } else { None };
        by_suffix.or_else(|| {
            self.lists.iter().find_map(|(list, rules)| {
                rules.find(host, address).map(|(rule, ())| Hold::Added { list: list.clone(), rule })
            })
        })
    }

    /// Whether names beneath the host may be held too, by a rule that does not name them.
    pub fn may_hold_all_beneath(&self, host: HostRef) -> bool {
        Self::default().hold(host).is_some() || self.lists.values().any(|rules| rules.has_subtree_over(host.as_str()))
    }

    pub fn added_rules(&self) -> impl Iterator<Item = Rule> {
        self.lists.values().flat_map(|rules| rules.rules())
    }

    /// This guard as it was before some writes, which are given newest first.
    pub fn wound_back<'a>(&self, writes: impl IntoIterator<Item = &'a Replaced>) -> Self {
        let mut lists: BTreeMap<&str, HashSet<Rule>> = BTreeMap::new();
        for replaced in writes {
            match replaced {
                Replaced::NoList(list) => _ = lists.insert(list, HashSet::default()),
                Replaced::Rules { list, added, removed } => {
                    let of_today = || self.lists.get(list).iter().flat_map(|rules| rules.rules()).collect();
                    let rules = lists.entry(list).or_insert_with(of_today);
                    added.iter().for_each(|rule| _ = rules.remove(rule));
                    rules.extend(removed.iter().cloned());
                }
                Replaced::Review(..) | Replaced::Catalogue | Replaced::Retention => {}
            }
        }
        let mut earlier = self.clone();
        lists.into_iter().for_each(|(list, rules)| earlier.set_list(list, rules));
        earlier
    }

    /// The rules that a list has in only one of the two guards. No other rule can have changed a host's status.
    pub fn difference(&self, other: &Self) -> RuleChange {
        let mut changed = RuleSet::default();
        for (one, another) in [(self, other), (other, self)] {
            for (list, rules) in &one.lists {
                let counterpart = another.lists.get(list);
                if counterpart.is_none_or(|counterpart| !Arc::ptr_eq(rules, counterpart)) {
                    let lacking = rules.rules().filter(|rule| counterpart.is_none_or(|set| !set.contains(rule)));
                    lacking.for_each(|rule| changed.insert(rule, ()));
                }
            }
        }
        RuleChange(changed)
    }
}

pub(crate) fn built_in_files() -> impl Iterator<Item = &'static str> {
    built_in::BUILT_IN_FILES.into_iter().chain([suffix::RELATIVES_FILE])
}

/// Whether the host is one customer's name on a shared platform, such as a dynamic DNS or tunnel service.
pub fn is_tenant(host: &Host) -> bool {
    let is_shared = suffix::is_under_private_suffix(host.as_str()) || built_in::is_beneath_platform(host.as_str());
    is_shared && Guard::default().hold(host).is_none()
}

/// The rules by which two guards differ.
#[derive(Debug)]
pub struct RuleChange(RuleSet<()>);

impl RuleChange {
    /// The hosts that the change can affect, if they can be named without looking at every host.
    pub fn named_hosts(&self) -> Option<Vec<Host>> {
        let one_host = |rule| match rule {
            Rule::Exact(name) => Some(name),
            Rule::Network(network) if network.prefix_len() == network.max_prefix_len() => Some(network.addr().into()),
            _ => None,
        };
        self.0.rules().map(one_host).collect()
    }

    pub fn affects<'a>(&self, host: impl Into<HostRef<'a>>) -> bool {
        let host = host.into();
        self.0.find(host, host.address()).is_some()
    }
}
