//! A host's sightings, as series: those that differ only in time are one series.
//!
//! A row takes one binary search in each series, so its cost follows its size and not the number of sightings.

use std::cmp::Ordering;
use std::ops::Range;

use hostintel_model::{FeedType, Group, Groups, Label, Port, Sha256, Sighting, SourceKind, Time};

use crate::families::{FamilyId, FamilyTable};

const HASH_WORDS: usize = 8;

// The bits of a series' first word. The port is in the low sixteen.
const SOURCE_SHIFT: u32 = 16;
const FEED_TYPE_SHIFT: u32 = 19;
const GROUPS_SHIFT: u32 = 21;
const IS_SANDBOX_HISTORY: u32 = 1 << 24;
const IS_TAGGED: u32 = 1 << 25;
const HAS_HASH: u32 = 1 << 26;
const HAS_ONE_SERIAL: u32 = 1 << 27;
/// The number of times, or 0 if that is too large and has a word of its own.
const COUNT_SHIFT: u32 = 28;

/// The groups that see a sighting, before any feed's settings narrow them.
pub fn groups_that_see(source: SourceKind, feed_type: FeedType, is_stealer: bool) -> Groups {
    let by_source: Groups = Group::ALL.into_iter().filter(|group| group.label(source).is_some()).collect();
    if feed_type == FeedType::C2 && is_stealer { by_source } else { by_source.without(Group::Infostealer) }
}

/// What the sightings of a series share, apart from the hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Traits {
    bits: u32,
    pub family: FamilyId,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Series<'a> {
    pub traits: Traits,
    hash_words: Option<&'a [u32; HASH_WORDS]>,
    /// Distinct, ascending and never empty.
    pub times: &'a [u32],
    /// Of the writes that brought them: one for each, or one for all.
    serials: &'a [u32],
}

/// All the series of a host, ordered as `ports` is: by port, family name and hash.
/// Each is its bits, its family, the number of times if it is large, the hash if it has one, the times and the serials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Activity<'a>(pub &'a [u32]);

impl<'a> Activity<'a> {
    #[inline]
    pub fn series(self) -> impl Iterator<Item = Series<'a>> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let &[bits, family] = rest.split_off(..2)? else { return None };
            let count = match bits >> COUNT_SHIFT {
                0 => *rest.split_off_first()?,
                count => count,
            } as usize;
            let hash_words = rest.split_off(..if bits & HAS_HASH == 0 { 0 } else { HASH_WORDS })?.try_into().ok();
            let times = rest.split_off(..count)?;
            let serials = rest.split_off(..if bits & HAS_ONE_SERIAL == 0 { count } else { 1 })?;
            Some(Series { traits: Traits { bits: bits & (HAS_HASH - 1), family }, hash_words, times, serials })
        })
    }

    /// The words of this activity less the sightings that arrived after a serial.
    pub fn as_of(self, serial: u64) -> Vec<u32> {
        let (mut words, mut arrived) = (Vec::new(), Vec::new());
        for series in self.series() {
            arrived.clear();
            arrived.extend(series.arrivals().filter(|&(_, since)| u64::from(since) <= serial));
            write_series(series.traits, series.sha256(), &arrived, &mut words);
        }
        words
    }
}

/// `arrivals` are times, each with its serial. With none, there is no series.
fn write_series(traits: Traits, sha256: Option<Sha256>, arrivals: &[(u32, u32)], words: &mut Vec<u32>) {
    let Some(&(_, first_serial)) = arrivals.first() else { return };
    let has_one_serial = arrivals.iter().all(|&(_, serial)| serial == first_serial);
    let count = arrivals.len() as u32;
    let short_count = if count < 1 << (u32::BITS - COUNT_SHIFT) { count } else { 0 };
    let layout = bit(HAS_HASH, sha256.is_some()) | bit(HAS_ONE_SERIAL, has_one_serial) | short_count << COUNT_SHIFT;
    words.extend([traits.bits | layout, traits.family]);
    words.extend((short_count == 0).then_some(count));
    if let Some(Sha256(bytes)) = sha256 {
        words.extend(bytemuck::cast::<_, [u32; HASH_WORDS]>(bytes));
    }
    words.extend(arrivals.iter().map(|&(time, _)| time));
    words.extend(arrivals[..if has_one_serial { 1 } else { arrivals.len() }].iter().map(|&(_, serial)| serial));
}

fn bit(bit: u32, is_set: bool) -> u32 {
    if is_set { bit } else { 0 }
}

/// Makes one activity after another, in the same buffers.
#[derive(Default)]
pub(crate) struct ActivityBuilder {
    /// Each with its place in `arrivals`.
    parts: Vec<(Traits, Option<Sha256>, Range<usize>)>,
    arrivals: Vec<(u32, u32)>,
    merged: Vec<(u32, u32)>,
    words: Vec<u32>,
}

impl ActivityBuilder {
    /// `later` is ascending.
    pub fn add(&mut self, traits: Traits, sha256: Option<Sha256>, first: Time, later: &[Time], serial: u32) {
        let start = self.arrivals.len();
        self.arrivals.push((first.unix(), serial));
        self.arrivals.extend(later.iter().map(|time| (time.unix(), serial)));
        self.parts.push((traits, sha256, start..self.arrivals.len()));
    }

    /// What was added since the last call, and the latest of its serials. Before `retained_from` a series keeps
    /// only its first time, so the outcome is the same however far the store's pruning has come.
    pub fn finish(&mut self, families: &FamilyTable, retained_from: u32) -> (Activity<'_>, u32) {
        self.parts.sort_unstable_by(|(a, a_hash, _), (b, b_hash, _)| {
            let by_name = || match (a.family, b.family) {
                (a, b) if a == b => Ordering::Equal,
                (a, b) => families.name(a).cmp(families.name(b)),
            };
            a.port().cmp(&b.port()).then_with(by_name).then_with(|| (a_hash, a).cmp(&(b_hash, b)))
        });
        self.words.clear();
        let mut latest_serial = 0;
        for same in self.parts.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1)) {
            let (traits, sha256, first) = &same[0];
            let mut arrivals = &self.arrivals[first.clone()];
            if same.len() > 1 || arrivals[0].0 < retained_from {
                self.merged.clear();
                same.iter().for_each(|(.., part)| self.merged.extend(&self.arrivals[part.clone()]));
                self.merged.sort_unstable();
                self.merged.dedup_by_key(|&mut (time, _)| time);
                self.merged.drain(1..self.merged.partition_point(|&(time, _)| time < retained_from).max(1));
                arrivals = &self.merged;
            }
            latest_serial = arrivals.iter().fold(latest_serial, |latest, &(_, serial)| latest.max(serial));
            write_series(*traits, *sha256, arrivals, &mut self.words);
        }
        self.parts.clear();
        self.arrivals.clear();
        (Activity(&self.words), latest_serial)
    }
}

impl Traits {
    /// `audience` holds the groups from which the feed does not hide the sightings.
    pub fn new(sighting: &Sighting, audience: Groups, family: FamilyId, is_stealer: bool) -> Self {
        let Sighting { source, feed_type, ref label, port, .. } = *sighting;
        let groups = audience & groups_that_see(source, feed_type, is_stealer);
        let bits = u32::from(port.map_or(0, Port::get))
            | u32::from(source.code()) << SOURCE_SHIFT
            | u32::from(feed_type.code()) << FEED_TYPE_SHIFT
            | u32::from(groups.bits()) << GROUPS_SHIFT
            | bit(IS_SANDBOX_HISTORY, source == SourceKind::MalwareSample && audience.contains(Group::Infostealer))
            | bit(IS_TAGGED, matches!(label, Label::Tags(_)));
        Self { bits, family }
    }

    pub fn port(self) -> u16 {
        self.bits as u16
    }

    pub fn source(self) -> SourceKind {
        SourceKind::from_code((self.bits >> SOURCE_SHIFT & 7) as u8).unwrap_or(SourceKind::Osint)
    }

    pub fn feed_type(self) -> FeedType {
        FeedType::from_code((self.bits >> FEED_TYPE_SHIFT & 3) as u8).unwrap_or(FeedType::Unknown)
    }

    /// The groups that see the sightings.
    pub fn groups(self) -> Groups {
        Groups::from_bits((self.bits >> GROUPS_SHIFT) as u8)
    }

    /// Whether they count for an infostealer row's first and last time, which cover more than that group sees.
    pub fn is_sandbox_history(self) -> bool {
        self.bits & IS_SANDBOX_HISTORY != 0
    }

    /// Whether the family, or the lack of one, was read from tags.
    pub fn is_tagged(self) -> bool {
        self.bits & IS_TAGGED != 0
    }
}

impl<'a> Series<'a> {
    pub fn sha256(&self) -> Option<Sha256> {
        self.hash_words.map(|&words| Sha256(bytemuck::cast(words)))
    }

    pub fn has_same_slot(&self, other: &Self) -> bool {
        let (one, another) = (self.traits, other.traits);
        one.port() == another.port() && one.family == another.family && self.hash_words == other.hash_words
    }

    /// Each time, with the serial of the write that brought it.
    pub fn arrivals(&self) -> impl Iterator<Item = (u32, u32)> + use<'a> {
        self.times.iter().copied().zip(self.serials.iter().copied().cycle())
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

    #[inline]
    pub fn latest_in(&self, window: &Range<u32>) -> Option<u32> {
        let before_end = match self.last() {
            last if last < window.end => last,
            _ if self.first() >= window.end => return None,
            _ => *self.times[..self.times.partition_point(|&time| time < window.end)].last()?,
        };
        (before_end >= window.start).then_some(before_end)
    }
}
