//! A host's sightings, as series: those that differ only in time are one series.
//!
//! A row takes one binary search in each series, so its cost follows its size and not the number of sightings.

use std::ops::Range;
use std::sync::Arc;

use hostintel_model::{FeedType, Group, Groups, Sha256, SourceKind};

use crate::families::{FamilyId, FamilyTable};

const HEADER_WORDS: usize = 3;
const HASH_WORDS: usize = 8;

/// The groups that see a sighting, before any feed's settings narrow them.
pub fn groups_that_see(source: SourceKind, feed_type: FeedType, is_stealer: bool) -> Groups {
    let by_source: Groups = Group::ALL.into_iter().filter(|group| group.label(source).is_some()).collect();
    if feed_type == FeedType::C2 && is_stealer { by_source } else { by_source.without(Group::Infostealer) }
}

/// What the sightings of a series share, apart from the hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Traits {
    pub port: u16,
    pub family: FamilyId,
    pub source: SourceKind,
    pub feed_type: FeedType,
    /// The groups that see them.
    pub groups: Groups,
    /// Whether they count for an infostealer row's first and last time, which cover more than that group sees.
    pub is_sandbox_history: bool,
    /// Whether the family, or the lack of one, was read from tags.
    pub is_tagged: bool,
}

/// One sighting under one of its families.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Point {
    pub traits: Traits,
    pub sha256: Option<Sha256>,
    pub time: u32,
    /// Of the write that brought it.
    pub serial: u32,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Series<'a> {
    pub traits: Traits,
    /// Empty for no hash.
    pub hash_words: &'a [u32],
    /// Distinct, ascending and never empty.
    pub times: &'a [u32],
    /// Of the writes that brought them.
    pub serials: &'a [u32],
}

/// All the series of a host in one allocation, ordered as `ports` is: by port, family name and hash.
/// Each is a header (flags and port, family, number of times), the hash if there is one, the times and the serials.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Activity(Arc<[u32]>);

impl Activity {
    /// `words` is scratch space.
    pub fn new(points: &mut Vec<Point>, families: &FamilyTable, words: &mut Vec<u32>) -> Self {
        points.sort_unstable_by(|a, b| {
            let by_name = || match (a.traits.family, b.traits.family) {
                (a, b) if a == b => std::cmp::Ordering::Equal,
                (a, b) => families.name(a).cmp(families.name(b)),
            };
            let by_rest = || (&a.sha256, a.traits, a.time, a.serial).cmp(&(&b.sha256, b.traits, b.time, b.serial));
            a.traits.port.cmp(&b.traits.port).then_with(by_name).then_with(by_rest)
        });
        points.dedup_by(|a, b| (a.time, a.traits, &a.sha256) == (b.time, b.traits, &b.sha256));
        words.clear();
        for series in points.chunk_by(|a, b| a.traits == b.traits && a.sha256 == b.sha256) {
            let Point { traits, sha256, .. } = series[0];
            words.extend([traits.flags(sha256.is_some()), traits.family, series.len() as u32]);
            words.extend(sha256.iter().flat_map(|hash| hash.0.as_chunks().0).map(|&word| u32::from_ne_bytes(word)));
            words.extend(series.iter().map(|point| point.time));
            words.extend(series.iter().map(|point| point.serial));
        }
        Self(words.as_slice().into())
    }

    pub fn series(&self) -> impl Iterator<Item = Series<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let &[flags, family, count] = rest.split_off(..HEADER_WORDS)? else { return None };
            let (traits, has_hash) = Traits::from_flags(flags, family)?;
            let hash_words = rest.split_off(..if has_hash { HASH_WORDS } else { 0 })?;
            let (times, serials) = (rest.split_off(..count as usize)?, rest.split_off(..count as usize)?);
            Some(Series { traits, hash_words, times, serials })
        })
    }

    /// Less the sightings that arrived after a serial.
    pub fn as_of(&self, serial: u64) -> Self {
        let mut words = Vec::new();
        for series in self.series() {
            let arrived = || series.times.iter().zip(series.serials).filter(|&(_, &since)| u64::from(since) <= serial);
            if let count @ 1.. = arrived().count() {
                words.extend([series.traits.flags(!series.hash_words.is_empty()), series.traits.family, count as u32]);
                words.extend(series.hash_words);
                words.extend(arrived().map(|(time, _)| time).chain(arrived().map(|(_, since)| since)));
            }
        }
        Self(words.into())
    }

    /// An upper bound on the number of series.
    pub fn weight(&self) -> usize {
        self.0.len() / (HEADER_WORDS + 2)
    }
}

impl Traits {
    fn flags(self, has_hash: bool) -> u32 {
        let [port_low, port_high] = self.port.to_le_bytes();
        let kinds = self.source.code() | self.feed_type.code() << 4;
        let marks = u8::from(self.is_sandbox_history) << 5 | u8::from(self.is_tagged) << 6 | u8::from(has_hash) << 7;
        u32::from_le_bytes([port_low, port_high, kinds, self.groups.bits() | marks])
    }

    fn from_flags(flags: u32, family: FamilyId) -> Option<(Self, bool)> {
        let [port_low, port_high, kinds, marks] = flags.to_le_bytes();
        let traits = Self {
            port: u16::from_le_bytes([port_low, port_high]),
            family,
            source: SourceKind::from_code(kinds & 15)?,
            feed_type: FeedType::from_code(kinds >> 4)?,
            groups: Groups::from_bits(marks),
            is_sandbox_history: marks & 1 << 5 != 0,
            is_tagged: marks & 1 << 6 != 0,
        };
        Some((traits, marks & 1 << 7 != 0))
    }
}

impl<'a> Series<'a> {
    pub fn sha256(&self) -> Option<Sha256> {
        let words: &[u32; HASH_WORDS] = self.hash_words.try_into().ok()?;
        words.map(u32::to_ne_bytes).as_flattened().try_into().ok().map(Sha256)
    }

    pub fn first(&self) -> u32 {
        self.times[0]
    }

    pub fn last(&self) -> u32 {
        self.times[self.times.len() - 1]
    }

    pub fn times_in(&self, window: &Range<u32>) -> &'a [u32] {
        let place = |edge| self.times.partition_point(|&time| time < edge);
        &self.times[place(window.start)..place(window.end)]
    }

    pub fn latest_in(&self, window: &Range<u32>) -> Option<u32> {
        let before_end = match self.last() {
            last if last < window.end => last,
            _ => *self.times[..self.times.partition_point(|&time| time < window.end)].last()?,
        };
        (before_end >= window.start).then_some(before_end)
    }
}
