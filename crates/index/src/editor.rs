//! Makes the next snapshot. Policy is applied here, on the way in, so that changing it corrects the past.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hostintel_model::{
    Catalogue, Context, Evidence, Family, Grant, Group, Groups, Guard, Host, KeyHash, Label, LogEntry, Port, Repeated,
    Review, Sighting, SourceKind,
};

use crate::activity::{Activity, Point, Traits, groups_that_see};
use crate::families::{FamilyId, NO_FAMILY};
use crate::hosts::{Era, HostId, HostRecord};
use crate::timeline::Entry;
use crate::{ContextFilter, Snapshot, Version};

/// Its cost follows what it changes. The snapshot that it starts from is not altered.
pub struct Editor<'a> {
    base: &'a Snapshot,
    next: Snapshot,
    /// Hosts whose place in the timelines may have changed.
    touched: Vec<HostId>,
    /// The families of each label, and whether each is a stealer. A label with none has [`NO_FAMILY`].
    labels: HashMap<Label, Vec<(FamilyId, bool)>>,
    organisations: HashSet<Arc<str>>,
    points: Vec<Point>,
    words: Vec<u32>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(base: &'a Snapshot) -> Self {
        let (touched, labels, organisations, points, words) = Default::default();
        Self { base, next: base.clone(), touched, labels, organisations, points, words }
    }

    pub fn set_keys(&mut self, keys: impl IntoIterator<Item = (KeyHash, Grant)>) {
        self.next.keys = Arc::new(keys.into_iter().collect());
    }

    /// Applies to sightings set after it. [`Snapshot::hosts_affected_by`] names those to set again.
    pub fn set_catalogue(&mut self, catalogue: Catalogue) {
        self.next.catalogue = Arc::new(catalogue);
        self.labels.clear();
    }

    pub fn set_guard(&mut self, guard: Guard) {
        for id in self.next.hosts_affected(&self.next.guard.difference(&guard)) {
            let host = self.next.hosts.get_mut(id);
            host.is_guarded = guard.hold(&host.name).is_some();
            self.touched.push(id);
        }
        self.next.guard = guard;
    }

    pub fn set_review(&mut self, host: Host, review: Option<Review>) {
        let id = self.id_of(host);
        self.next.hosts.get_mut(id).review = review;
        self.touched.push(id);
    }

    pub fn set_context(&mut self, host: Host, mut context: Context) {
        if let Some(name) = &mut context.as_org {
            match self.organisations.get(name) {
                Some(shared) => *name = shared.clone(),
                None => drop(self.organisations.insert(name.clone())),
            }
        }
        let id = self.id_of(host);
        self.next.hosts.get_mut(id).context = (context != Context::default()).then(|| Arc::new(context));
    }

    /// Notes the serial of a write to a host's context, after [`Self::set_context`]. If it is the only such write
    /// since the base snapshot and alters nothing that a filter reads, no delta needs to know of it.
    pub fn note_context_change(&mut self, host: &Host, serial: u64, is_only_write: bool) {
        let Some(id) = self.next.hosts.find(host.as_str()) else { return };
        let [before, after] =
            [&self.base.hosts, &self.next.hosts].map(|hosts| hosts.get_if_known(id)?.context.as_deref());
        if !(is_only_write && ContextFilter::reads_the_same(before, after)) {
            let noted = &mut self.next.hosts.get_mut(id).context_serial;
            *noted = short(serial).max(*noted);
        }
    }

    /// Adds the writes that follow those that the snapshot has. No era before `horizon` is given from now on.
    pub fn extend_log(&mut self, writes: Vec<LogEntry>, horizon: u64) {
        let log = &mut self.next.log;
        for write in writes {
            let least = log.len().checked_sub(1).map_or(0, |last| log[last].1 + 1);
            let stamp = least.max(write.at.unix().into());
            log.push((write, stamp));
        }
        self.next.horizon = horizon.max(self.next.horizon);
    }

    /// Replaces all of a host's sightings, and forgets its eras.
    pub fn set_sightings<'s>(&mut self, host: Host, sightings: impl IntoIterator<Item: Into<Repeated<'s>>>) {
        let (activity, id) = (self.activity(sightings), self.id_of(host));
        let host = self.next.hosts.get_mut(id);
        if host.activity != activity {
            host.activity = activity;
            self.touched.push(id);
        }
        host.activity_serial = self.points.iter().map(|point| point.serial).max().unwrap_or(0);
        (host.eras, host.is_reported) = (None, true);
    }

    /// Gives the sightings that a host had just before the write with serial `until`, if that write did more than add
    /// some. Eras go in after the host's sightings, newest first.
    pub fn add_era<'s>(&mut self, host: Host, until: u64, sightings: impl IntoIterator<Item: Into<Repeated<'s>>>) {
        let (activity, id) = (self.activity(sightings), self.id_of(host));
        let host = self.next.hosts.get_mut(id);
        let following = host.eras.as_ref().and_then(|eras| eras.last()).map_or(&host.activity, |era| &era.activity);
        if following.as_of(until - 1) != activity {
            Arc::make_mut(host.eras.get_or_insert_default()).push(Era { until: short(until), activity });
            host.activity_serial = host.activity_serial.max(short(until));
        }
    }

    fn activity<'s>(&mut self, sightings: impl IntoIterator<Item: Into<Repeated<'s>>>) -> Activity {
        self.points.clear();
        sightings
            .into_iter()
            .map(Into::into)
            .filter(|seen| seen.first.audience != Groups::NONE)
            .for_each(|seen| self.add_points(seen));
        Activity::new(&mut self.points, &self.next.families, &mut self.words)
    }

    fn add_points(&mut self, Repeated { first: Evidence { sighting, audience, since }, later }: Repeated) {
        let Sighting { time, source, feed_type, ref label, port, sha256 } = *sighting;
        let families = match self.labels.get(label) {
            Some(families) => families,
            None => self.labels.entry(label.clone()).or_insert(resolve(&mut self.next, label)),
        };
        self.points.extend(families.iter().flat_map(|&(family, is_stealer)| {
            let traits = Traits {
                port: port.map_or(0, Port::get),
                family,
                source,
                feed_type,
                groups: audience & groups_that_see(source, feed_type, is_stealer),
                is_sandbox_history: source == SourceKind::MalwareSample && audience.contains(Group::Infostealer),
                is_tagged: matches!(label, Label::Tags(_)),
            };
            let times = [time].into_iter().chain(later.iter().copied());
            times.map(move |time| Point { traits, sha256, time: time.unix(), serial: short(since) })
        }));
    }

    fn id_of(&mut self, name: Host) -> HostId {
        self.next.hosts.find(name.as_str()).unwrap_or_else(|| {
            let is_guarded = self.next.guard.hold(&name).is_some();
            self.next.hosts.push(HostRecord::new(name, is_guarded))
        })
    }

    pub fn finish(self, version: Version) -> Snapshot {
        let Self { base, mut next, mut touched, .. } = self;
        touched.sort_by_key(|&id| &next.hosts.get(id).name);
        touched.dedup();
        let (mut changes, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (group, timeline) in Group::ALL.into_iter().zip(&mut next.timelines) {
            changes.clear();
            // A host's rank stands in for its number until the changes are sorted, so that the sort reads no names.
            for (rank, &id) in (0..).zip(&touched) {
                times_shown(base.hosts.get_if_known(id), group, &mut before);
                times_shown(Some(next.hosts.get(id)), group, &mut after);
                push_differences(&before, &after, rank, &mut changes);
            }
            changes.sort_unstable_by_key(|entry| (Reverse(entry.time), entry.host));
            changes.iter_mut().for_each(|entry| entry.host = touched[entry.host as usize]);
            *timeline = timeline.changed(&changes, &next.hosts);
        }
        Snapshot { version, ..next }
    }
}

/// A serial in the four bytes that each sighting has for it. A write a second would take over a century to pass them.
fn short(serial: u64) -> u32 {
    serial.try_into().unwrap_or(u32::MAX)
}

fn resolve(snapshot: &mut Snapshot, label: &Label) -> Vec<(FamilyId, bool)> {
    let Snapshot { catalogue, families: table, .. } = snapshot;
    let families = catalogue.families(label);
    if families.is_empty() {
        return vec![(NO_FAMILY, false)];
    }
    let mut intern = |family: &Family| table.id(family).unwrap_or_else(|| Arc::make_mut(table).add(family.clone()));
    families.iter().map(|family| (intern(family), catalogue.is_stealer(family))).collect()
}

/// Fills `times` with the distinct times at which the group sees the host, ascending.
fn times_shown(host: Option<&HostRecord>, group: Group, times: &mut Vec<u32>) {
    times.clear();
    host.iter().flat_map(|host| host.shown_to(group)).for_each(|series| times.extend(series.times));
    times.sort_unstable();
    times.dedup();
}

/// The changes that turn the entries of one list of times into those of another.
fn push_differences(before: &[u32], after: &[u32], host: HostId, changes: &mut Vec<Entry>) {
    let next_of = |times: &[u32], place: usize| times.get(place + 1).copied().unwrap_or(Entry::NEVER);
    for (place, &time) in after.iter().enumerate() {
        let next = next_of(after, place);
        if !before.binary_search(&time).is_ok_and(|place| next_of(before, place) == next) {
            changes.push(Entry { time, host, next });
        }
    }
    let gone = before.iter().filter(|time| after.binary_search(time).is_err());
    changes.extend(gone.map(|&time| Entry { time, host, next: Entry::REMOVED }));
}
