//! Which rows of a window show each value of one field. With these, a filter costs what it matches and not the window.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::quality::RandomState;
use hostintel_model::{Rule, Sha256, Time, name_and_ancestors};

use crate::{Filter, Row, Selection, Snapshot};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    Family,
    Source,
    FeedType,
    ReviewStatus,
    HostType,
    Port,
    Sample,
    Domain,
    Asn,
    Country,
    InfraType,
    DnsStatus,
    Address,
}

/// A value as a number. Addresses keep their order, so that a network is a range.
type Key = u64;

/// A step is the reading of one posting. Making a series into part of a row takes about this many.
const STEPS_A_SERIES: usize = 7;

pub struct Postings {
    /// Seeded, because outsiders choose the names.
    hasher: RandomState,
    /// Ascending.
    keys: Vec<Key>,
    /// Where the rows of each key start, and where those of the last end.
    starts: Vec<u32>,
    /// Places among the window's rows, ascending for each key.
    rows: Vec<u32>,
}

impl Field {
    const ALL: [Self; 13] = [
        Self::Family,
        Self::Source,
        Self::FeedType,
        Self::ReviewStatus,
        Self::HostType,
        Self::Port,
        Self::Sample,
        Self::Domain,
        Self::Asn,
        Self::Country,
        Self::InfraType,
        Self::DnsStatus,
        Self::Address,
    ];

    /// Whether two values may have one key, so that the rows found must be checked.
    fn has_shared_keys(self, filter: &Filter) -> bool {
        let is_ipv6 = |rule: &Rule| matches!(rule, Rule::Network(network) if network.addr().is_ipv6());
        matches!(self, Self::Sample | Self::Domain)
            || self == Self::Address && filter.context.networks.iter().any(is_ipv6)
    }

    fn add_shown(self, row: &Row, snapshot: &Snapshot, hasher: &RandomState, keys: &mut Vec<Key>) {
        let context = &row.context;
        match self {
            Self::Family => keys.extend(row.families.iter().map(|family| family_key(snapshot, family))),
            Self::Source => keys.extend(row.sources.iter().map(|source| Key::from(source.code()))),
            Self::FeedType => keys.push(row.feed_type.code().into()),
            Self::ReviewStatus => keys.push(row.review_status.code().into()),
            Self::HostType => keys.push(row.host.kind().code().into()),
            Self::Port => keys.extend(row.slots.iter().map(|slot| Key::from(slot.port))),
            Self::Sample => keys.extend(row.slots.iter().filter_map(|slot| Some(sample_key(&slot.sample?.sha256)))),
            Self::Domain => keys.extend(name_and_ancestors(row.host.as_str()).map(|name| hasher.hash_one(name))),
            Self::Asn => keys.extend(context.asn.map(|asn| Key::from(asn.get()))),
            Self::Country => keys.extend(row.country.map(|country| Key::from(u16::from_be_bytes(country.letters())))),
            Self::InfraType => keys.extend(context.infra_type.map(|kind| Key::from(kind.code()))),
            Self::DnsStatus => keys.extend(context.dns_status.map(|status| Key::from(status.code()))),
            Self::Address => keys.extend(context.resolved_ips().chain(row.host.address()).map(address_key)),
        }
    }

    fn wanted(self, filter: &Filter, snapshot: &Snapshot, hasher: &RandomState) -> Vec<RangeInclusive<Key>> {
        fn each<T, K: Into<Key>>(values: &[T], key: impl Fn(&T) -> K) -> Vec<RangeInclusive<Key>> {
            values.iter().map(|value| key(value).into()).map(|key| key..=key).collect()
        }
        let context = &filter.context;
        let range = |rule: &Rule| match rule {
            Rule::Network(network) => Some(address_key(network.network())..=address_key(network.broadcast())),
            _ => None,
        };
        match self {
            Self::Family => each(&filter.families, |family| family_key(snapshot, family.as_str())),
            Self::Source => each(&filter.sources, |source| source.code()),
            Self::FeedType => each(&filter.feed_types, |feed_type| feed_type.code()),
            Self::ReviewStatus => each(&filter.review_statuses, |status| status.code()),
            Self::HostType => each(&filter.host_types, |kind| kind.code()),
            Self::Port => each(&filter.ports, |&port| port),
            Self::Sample => each(&filter.samples, sample_key),
            Self::Domain => each(&filter.domains, |subtree| hasher.hash_one(subtree.to_string().as_str())),
            Self::Asn => each(&context.asns, |&asn| asn),
            Self::Country => each(&context.countries, |country| u16::from_be_bytes(country.letters())),
            Self::InfraType => each(&context.infra_types, |kind| kind.code()),
            Self::DnsStatus => each(&context.dns_statuses, |status| status.code()),
            Self::Address => context.networks.iter().filter_map(range).collect(),
        }
    }
}

/// No row shows the family of key 0, which is none.
fn family_key(snapshot: &Snapshot, family: &str) -> Key {
    snapshot.families.id(family).map_or(0, Key::from)
}

fn sample_key(sample: &Sha256) -> Key {
    bytemuck::cast::<_, [Key; 4]>(sample.0)[0]
}

/// IPv6 addresses have the top bit, and then as much of their start as fits.
fn address_key(address: IpAddr) -> Key {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => 1 << 63 | (address.to_bits() >> 65) as Key,
    }
}

impl Postings {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.keys[..]) + size_of_val(&self.starts[..]) + size_of_val(&self.rows[..])
    }

    /// The rows that have a key in any of the ranges, ascending. `None` if that means merging more than `most`.
    fn rows_of(&self, ranges: &[RangeInclusive<Key>], most: usize) -> Option<Cow<'_, [u32]>> {
        let mut spans: Vec<(usize, usize)> = (ranges.iter())
            .map(|range| {
                (
                    self.keys.partition_point(|key| key < range.start()),
                    self.keys.partition_point(|key| key <= range.end()),
                )
            })
            .collect();
        let rows = |first: usize, end: usize| &self.rows[self.starts[first] as usize..self.starts[end] as usize];
        if let [(first, end)] = spans[..]
            && end - first <= 1
        {
            return Some(rows(first, end).into());
        }
        // Networks may overlap, and no key is to be read twice.
        spans.sort_unstable();
        let (mut all, mut done) = (Vec::<u32>::new(), 0);
        for (first, end) in spans {
            all.extend(Some(rows(first.max(done), end.max(done))).filter(|rows| rows.len() <= most - all.len())?);
            done = end.max(done);
        }
        all.sort();
        all.dedup();
        Some(all.into())
    }
}

impl Snapshot {
    /// `all` holds every row of a window.
    pub fn postings(&self, all: &Selection, field: Field) -> Postings {
        let (hasher, mut pairs, mut shown, mut place) = (RandomState::default(), Vec::new(), Vec::new(), 0);
        self.each_row(all, Time::MIN.day(), |row| {
            field.add_shown(row, self, &hasher, &mut shown);
            shown.dedup();
            pairs.extend(shown.drain(..).map(|key| (key, place)));
            place += 1;
        });
        pairs.sort_by_key(|&(key, _)| key);
        pairs.dedup();
        let (mut keys, mut starts, mut end) = (Vec::new(), vec![0], 0);
        for same in pairs.chunk_by(|a, b| a.0 == b.0) {
            end += same.len() as u32;
            keys.push(same[0].0);
            starts.push(end);
        }
        keys.shrink_to_fit();
        starts.shrink_to_fit();
        Postings { hasher, keys, starts, rows: pairs.iter().map(|&(_, place)| place).collect() }
    }

    /// The rows of `all` that a filter selects. `postings` gives those of `all` for a field.
    ///
    /// `None` if it lacks some, or if a part of the work would take more than `most` steps.
    pub fn narrow(
        &self,
        all: &Selection,
        filter: &Filter,
        most: usize,
        postings: impl Fn(Field) -> Option<Arc<Postings>>,
    ) -> Option<Selection> {
        let any_hasher = RandomState::default();
        let fields = Field::ALL.into_iter().filter(|field| !field.wanted(filter, self, &any_hasher).is_empty());
        let fields: Vec<(Field, Arc<Postings>)> =
            fields.map(|field| Some((field, postings(field)?))).collect::<Option<_>>()?;
        let mut lists: Vec<Cow<[u32]>> = (fields.iter())
            .map(|(field, found)| found.rows_of(&field.wanted(filter, self, &found.hasher), most))
            .collect::<Option<_>>()?;
        lists.sort_by_key(|list| list.len());
        let Some((shortest, others)) = lists.split_first() else { return Some(all.clone()) };
        if shortest.len() > most {
            return None;
        }
        let in_all = shortest.iter().filter(|place| others.iter().all(|list| list.binary_search(place).is_ok()));
        let ids = all.ids();
        let found = Selection::new(all.group, all.window.clone(), in_all.map(|&place| ids[place as usize]).collect());
        let steps_to_check = || self.weight(&found).saturating_mul(STEPS_A_SERIES + filter.values());
        match fields.iter().any(|(field, _)| field.has_shared_keys(filter)) {
            true => (steps_to_check() <= most).then(|| self.scan(&found, filter)),
            false => Some(found),
        }
    }
}
