//! Brings the timelines into line with the hosts that an edit touched.

use std::cmp::Reverse;

use foldhash::HashMap;
use hostintel_model::{Group, Groups};

use crate::Snapshot;
use crate::hosts::HostId;
use crate::record::HostRecord;
use crate::timeline::Entry;

/// Changes are gathered by stretches of 2^this seconds. A stretch sorts within the processor's cache, and is freed
/// before the next grows the timeline.
const STRETCH_BITS: u32 = if cfg!(test) { 4 } else { 15 };

/// Distinct times, ascending, each with the groups that see the host then.
type Times = Vec<(u32, Groups)>;

pub(crate) fn retime(base: &Snapshot, next: &mut Snapshot, mut touched: Vec<HostId>) {
    touched.sort_by_key(|&id| next.hosts.get(id).parts().name);
    touched.dedup();
    let mut stretches: [HashMap<u32, Vec<Entry>>; Group::ALL.len()] = Default::default();
    let (mut before, mut after) = (Times::new(), Times::new());
    // A host's rank stands in for its number until the changes are sorted, so that the sort reads no names.
    for (rank, &id) in (0..).zip(&touched) {
        times_shown(base.hosts.get_if_known(id), base.retained_from, &mut before);
        times_shown(Some(next.hosts.get(id)), next.retained_from, &mut after);
        for (group, stretches) in Group::ALL.into_iter().zip(&mut stretches) {
            each_difference(entries(&before, group, rank), entries(&after, group, rank), |change| {
                stretches.entry(change.time >> STRETCH_BITS).or_default().push(change);
            });
        }
    }
    for (timeline, stretches) in next.timelines.iter_mut().zip(stretches) {
        let mut stretches: Vec<_> = stretches.into_iter().collect();
        stretches.sort_unstable_by_key(|&(stretch, _)| Reverse(stretch));
        for (_, mut changes) in stretches {
            changes.sort_unstable_by_key(|entry| u64::from(!entry.time) << 32 | u64::from(entry.host));
            changes.iter_mut().for_each(|entry| entry.host = touched[entry.host as usize]);
            *timeline = timeline.changed(&changes, &next.hosts);
        }
    }
}

fn times_shown(host: Option<&HostRecord>, from: u32, times: &mut Times) {
    times.clear();
    for series in host.iter().flat_map(|host| host.published().series()) {
        times.extend(series.times_in(&(from..u32::MAX)).iter().map(|&time| (time, series.traits.groups())));
    }
    times.sort_unstable_by_key(|&(time, _)| time);
    times.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        kept.1 = if is_same { kept.1 | later.1 } else { kept.1 };
        is_same
    });
}

/// A host's entries in one group's timeline, newest first.
fn entries(times: &Times, group: Group, host: HostId) -> impl Iterator<Item = Entry> {
    let seen = times.iter().rev().filter(move |(_, groups)| groups.contains(group));
    seen.scan(Entry::NEVER, move |next, &(time, _)| Some(Entry { time, host, next: std::mem::replace(next, time) }))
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
