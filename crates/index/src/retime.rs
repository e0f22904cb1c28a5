//! Brings the timelines into line with the hosts that an edit touched.

use std::cmp::Reverse;

use foldhash::HashMap;
use hostintel_courtesy::give_way;
use hostintel_model::Group;

use crate::Snapshot;
use crate::hosts::HostId;
use crate::leaf::LEAF_ENTRIES;
use crate::record::{HostRecord, prefetch};
use crate::timeline::Entry;

/// Changes are gathered by stretches of 2^this seconds. A stretch sorts within the processor's cache, and is freed
/// before the next grows the timeline.
const STRETCH_BITS: u32 = if cfg!(test) { 4 } else { 14 };
/// A stretch of no more than this takes no more room than it needs.
const FEW_CHANGES: usize = if cfg!(test) { 2 } else { 64 };
/// Each turn makes the leaf at its edge anew, so a turn spans many leaves.
const CHANGES_AT_ONCE: usize = 8 * LEAF_ENTRIES;
/// How far ahead of its last change a stretch has the processor fetch its memory: two cache lines.
const CHANGES_AHEAD: usize = 11;

#[derive(Default)]
struct Stretches(HashMap<u32, Stretch>);

/// Its pieces are the size of leaves, so that the leaves which follow take the memory that it frees.
#[derive(Default)]
struct Stretch {
    full: Vec<Vec<Entry>>,
    last: Vec<Entry>,
}

impl Stretches {
    /// Inlined, since a change that is passed through memory waits for every write before it.
    #[inline(always)]
    fn push(&mut self, change: Entry) {
        let Stretch { full, last } = self.0.entry(change.time >> STRETCH_BITS).or_default();
        match last.len() {
            LEAF_ENTRIES => full.push(std::mem::replace(last, Vec::with_capacity(LEAF_ENTRIES))),
            FEW_CHANGES => last.reserve_exact(LEAF_ENTRIES - FEW_CHANGES),
            _ => {}
        }
        last.push(change);
        last.spare_capacity_mut().get(CHANGES_AHEAD).into_iter().for_each(prefetch);
    }
}

impl Stretch {
    /// Appends its changes, newest first and otherwise as they came. Its times are few, so many changes are placed by
    /// counting them.
    fn sort_into(self, sorted: &mut Vec<Entry>) {
        const SECONDS: usize = 1 << STRETCH_BITS;
        let (start, changes) = (sorted.len(), || self.full.iter().chain([&self.last]).flatten());
        self.full.iter().chain([&self.last]).for_each(|piece| sorted.extend_from_slice(piece));
        let own = &mut sorted[start..];
        if own.len() < SECONDS / 16 + 4 {
            return own.sort_by_key(|entry| Reverse(entry.time));
        }
        let (mut places, age) = (vec![0_u32; SECONDS], |entry: &Entry| !entry.time as usize % SECONDS);
        own.iter().for_each(|entry| places[age(entry)] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        changes().for_each(|entry| {
            own[places[age(entry)] as usize] = *entry;
            places[age(entry)] += 1;
        });
    }
}

pub(crate) fn retime(base: &Snapshot, next: &mut Snapshot, mut touched: Vec<HostId>) {
    // Changes then come in the order of names, and sorting them by time keeps that.
    touched.sort_by(|&one, &other| next.hosts.order(one, other));
    touched.dedup();
    let (mut before, mut after, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    for (group, timeline) in Group::ALL.into_iter().zip(&mut next.timelines) {
        let mut stretches = Stretches::default();
        for (&id, host) in touched.iter().zip(next.hosts.get_each(&touched)) {
            times_shown(base.hosts.get_if_known(id), group, base.retained_from, &mut before);
            times_shown(Some(host), group, next.retained_from, &mut after);
            give_way(before.len() + after.len());
            find_changes(id, &before, &after, &mut stretches);
        }
        let mut stretches: Vec<_> = stretches.0.into_iter().collect();
        stretches.sort_unstable_by_key(|&(stretch, _)| stretch);
        while let Some((_, stretch)) = stretches.pop() {
            stretch.sort_into(&mut changes);
            if changes.len() >= CHANGES_AT_ONCE || stretches.is_empty() {
                *timeline = timeline.changed(&changes, &next.hosts);
                changes.clear();
            }
        }
        timeline.settle();
    }
}

/// Fills `times` with the distinct times at which the group sees the host, ascending.
fn times_shown(host: Option<&HostRecord>, group: Group, from: u32, times: &mut Vec<u32>) {
    times.clear();
    host.iter().flat_map(|host| host.shown_to(group)).for_each(|series| times.extend_from_slice(series.times));
    times.sort_unstable();
    times.dedup();
    times.drain(..times.iter().take_while(|&&time| time < from).count());
}

/// A host's entries, newest first.
fn entries(times: &[u32], host: HostId) -> impl Iterator<Item = Entry> {
    let entry = move |next: &mut u32, &time: &u32| Some(Entry { time, host, next: std::mem::replace(next, time) });
    times.iter().rev().scan(Entry::NEVER, entry)
}

/// Gathers the changes that turn a host's entries for one list of times into those for another.
fn find_changes(host: HostId, before: &[u32], after: &[u32], stretches: &mut Stretches) {
    let (mut before, removal) = (entries(before, host).peekable(), |entry| Entry { next: Entry::REMOVED, ..entry });
    for entry in entries(after, host) {
        while let Some(gone) = before.next_if(|old| old.time > entry.time) {
            stretches.push(removal(gone));
        }
        if before.next_if(|old| old.time == entry.time) != Some(entry) {
            stretches.push(entry);
        }
    }
    before.for_each(|gone| stretches.push(removal(gone)));
}
