//! Brings the timelines into line with the hosts that an edit touched.

use std::cmp::Reverse;

use foldhash::HashMap;
use hostintel_model::Group;

use crate::hosts::HostId;
use crate::leaf::LEAF_ENTRIES;
use crate::record::HostRecord;
use crate::timeline::Entry;
use crate::{Snapshot, give_way};

/// Changes are gathered by stretches of 2^this seconds. A stretch sorts within the processor's cache, and is freed
/// before the next grows the timeline.
const STRETCH_BITS: u32 = if cfg!(test) { 4 } else { 14 };
/// A stretch of no more than this takes no more room than it needs.
const FEW_CHANGES: usize = if cfg!(test) { 2 } else { 64 };

/// Its pieces are the size of leaves, so that the leaves which follow take the memory that it frees.
#[derive(Default)]
struct Stretch {
    full: Vec<Vec<Entry>>,
    last: Vec<Entry>,
}

impl Stretch {
    fn push(&mut self, change: Entry) {
        match self.last.len() {
            LEAF_ENTRIES => self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(LEAF_ENTRIES))),
            FEW_CHANGES => self.last.reserve_exact(LEAF_ENTRIES - FEW_CHANGES),
            _ => {}
        }
        self.last.push(change);
    }

    fn into_changes(mut self) -> Vec<Entry> {
        self.full.push(self.last);
        self.full.concat()
    }
}

pub(crate) fn retime(base: &Snapshot, next: &mut Snapshot, mut touched: Vec<HostId>) {
    touched.sort_by_key(|&id| next.hosts.get(id).parts().name);
    touched.dedup();
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (group, timeline) in Group::ALL.into_iter().zip(&mut next.timelines) {
        let mut stretches: HashMap<u32, Stretch> = HashMap::default();
        // A host's rank stands in for its number until the changes are sorted, so that the sort reads no names.
        for (rank, (&id, host)) in (0..).zip(touched.iter().zip(next.hosts.get_each(&touched))) {
            times_shown(base.hosts.get_if_known(id), group, base.retained_from, &mut before);
            times_shown(Some(host), group, next.retained_from, &mut after);
            give_way(before.len() + after.len());
            each_difference(entries(&before, rank), entries(&after, rank), |change| {
                stretches.entry(change.time >> STRETCH_BITS).or_default().push(change);
            });
        }
        let mut stretches: Vec<_> = stretches.into_iter().collect();
        stretches.sort_unstable_by_key(|&(stretch, _)| Reverse(stretch));
        for (_, changes) in stretches {
            let mut changes = newest_first(changes.into_changes());
            changes.iter_mut().for_each(|entry| entry.host = touched[entry.host as usize]);
            *timeline = timeline.changed(&changes, &next.hosts);
        }
        timeline.settle();
    }
}

/// A stable sort of one stretch. Its times are few, so many entries are placed by counting them.
fn newest_first(mut entries: Vec<Entry>) -> Vec<Entry> {
    const SECONDS: usize = 1 << STRETCH_BITS;
    if entries.len() < SECONDS / 16 + 4 {
        entries.sort_by_key(|entry| Reverse(entry.time));
        return entries;
    }
    let (mut places, age) = (vec![0_u32; SECONDS], |entry: &Entry| !entry.time as usize % SECONDS);
    entries.iter().for_each(|entry| places[age(entry)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    let mut sorted = entries.clone();
    for entry in entries {
        sorted[places[age(&entry)] as usize] = entry;
        places[age(&entry)] += 1;
    }
    sorted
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

/// Visits the changes that turn one list of entries into another.
fn each_difference(
    before: impl Iterator<Item = Entry>,
    after: impl Iterator<Item = Entry>,
    mut visit: impl FnMut(Entry),
) {
    let (mut before, removal) = (before.peekable(), |entry| Entry { next: Entry::REMOVED, ..entry });
    for entry in after {
        while let Some(gone) = before.next_if(|old| old.time > entry.time) {
            visit(removal(gone));
        }
        if before.next_if(|old| old.time == entry.time) != Some(entry) {
            visit(entry);
        }
    }
    before.map(removal).for_each(visit);
}
