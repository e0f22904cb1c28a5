//! A run of a timeline's entries, by columns, in one allocation.

use std::ops::Range;
use std::sync::Arc;

use hostintel_courtesy::give_way;

use crate::hosts::HostId;
use crate::timeline::Entry;

/// With its header, a full leaf just fits an allocation of 24 KiB.
pub(crate) const LEAF_ENTRIES: usize = if cfg!(test) { 4 } else { 2046 };
const RANK_BITS: u32 = 11;
const RANK: u32 = (1 << RANK_BITS) - 1;
/// How much older than its first entry a leaf's last may be.
const MOST_AGE: u32 = if cfg!(test) { 5 } else { u32::MAX >> RANK_BITS };
/// Rows are picked from this many entries at a time.
const RUN_ENTRIES: usize = if cfg!(test) { 2 } else { 64 };

/// Three columns: keys, hosts, and the `next` times in descending order. An entry's key holds how much older it is than
/// the first, and the rank of its `next` in that column.
#[derive(Debug, Clone)]
pub(crate) struct Leaf {
    newest: u32,
    words: Arc<[u32]>,
}

impl Leaf {
    /// A few entries too many make two leaves with room to grow. More than that make full ones.
    pub fn split(mut entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
        let is_just_over = (LEAF_ENTRIES + 1..LEAF_ENTRIES * 9 / 8 + 2).contains(&entries.len());
        let most = if is_just_over { entries.len().div_ceil(2) } else { LEAF_ENTRIES };
        std::iter::from_fn(move || {
            let newest = entries.first()?.time;
            entries.split_off(..most.min(entries.partition_point(|entry| newest - entry.time <= MOST_AGE)))
        })
    }

    /// The entries are a piece that [`Self::split`] gave.
    pub fn new(entries: &[Entry]) -> Self {
        give_way(entries.len());
        let (newest, mut words) = (entries[0].time, vec![0; entries.len() * 3]);
        let mut by_next: Vec<u64> =
            (0..).zip(entries).map(|(place, entry)| u64::from(!entry.next) << 32 | place).collect();
        by_next.sort_unstable();
        let (keys, rest) = words.split_at_mut(entries.len());
        let (hosts, nexts) = rest.split_at_mut(entries.len());
        for (rank, place) in by_next.into_iter().map(|sorted| sorted as u32 as usize).enumerate() {
            let Entry { time, host, next } = entries[place];
            (keys[place], hosts[place], nexts[rank]) = ((newest - time) << RANK_BITS | rank as u32, host, next);
        }
        Self { newest, words: words.into() }
    }

    fn columns(&self) -> [&[u32]; 3] {
        let length = self.words.len() / 3;
        [0, 1, 2].map(|column| &self.words[column * length..][..length])
    }

    pub fn nexts(&self) -> &[u32] {
        self.columns()[2]
    }

    pub fn entries(&self) -> Vec<Entry> {
        let [keys, hosts, nexts] = self.columns();
        let entry = |(&key, &host)| Entry { time: self.time_of(key), host, next: nexts[(key & RANK) as usize] };
        keys.iter().zip(hosts).map(entry).collect()
    }

    fn time_of(&self, key: u32) -> u32 {
        self.newest - (key >> RANK_BITS)
    }

    /// The keys and hosts within a window, and the rank below which they are its rows. Those of the first
    /// `last_sightings` ranks are rows of any window.
    fn within(&self, window: &Range<u32>, last_sightings: usize) -> (&[u32], &[HostId], u32) {
        let [keys, hosts, nexts] = self.columns();
        let place = |edge| match () {
            () if self.newest < edge => 0,
            () if self.time_of(keys[keys.len() - 1]) >= edge => keys.len(),
            () => keys.partition_point(|&key| self.time_of(key) >= edge),
        };
        let (places, others) = (place(window.end)..place(window.start), &nexts[last_sightings..]);
        let is_any_later = others.first().is_some_and(|&next| next >= window.end);
        let later = if is_any_later { others.partition_point(|&next| next >= window.end) } else { 0 };
        (&keys[places.clone()], &hosts[places], (last_sightings + later) as u32)
    }

    pub fn count(&self, window: &Range<u32>, last_sightings: usize) -> usize {
        let (keys, _, ranks) = self.within(window, last_sightings);
        count_below(keys, ranks)
    }

    pub fn collect(
        &self,
        window: &Range<u32>,
        last_sightings: usize,
        skip: &mut usize,
        limit: usize,
        found: &mut Vec<HostId>,
    ) {
        let (keys, hosts, ranks) = self.within(window, last_sightings);
        for (keys, hosts) in keys.chunks(RUN_ENTRIES).zip(hosts.chunks(RUN_ENTRIES)) {
            if let Some(left) = skip.checked_sub(count_below(keys, ranks)) {
                *skip = left;
                continue;
            }
            // Which entries are rows cannot be predicted, so they are picked with no branch.
            let (mut rows, mut count) = ([0; RUN_ENTRIES + 1], 0);
            for (key, &host) in keys.iter().zip(hosts) {
                rows[count] = host;
                count += usize::from(key & RANK < ranks);
            }
            found.extend(rows[std::mem::take(skip)..count].iter().take(limit - found.len()));
            give_way(RUN_ENTRIES / 16);
            if found.len() == limit {
                return;
            }
        }
    }
}

fn count_below(keys: &[u32], ranks: u32) -> usize {
    keys.iter().map(|key| u32::from(key & RANK < ranks)).sum::<u32>() as usize
}
