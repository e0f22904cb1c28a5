//! Makes the next snapshot. Policy is applied here, on the way in, so that changing it corrects the past.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hostintel_model::{
    Catalogue, Context, Family, Grant, Group, Groups, Guard, Host, KeyHash, Label, Port, Review, Sighting, SourceKind,
};

use crate::activity::{Activity, Point, Traits, groups_that_see};
use crate::families::{FamilyId, NO_FAMILY};
use crate::hosts::{HostId, HostRecord};
use crate::timeline::Entry;
use crate::{Snapshot, Version};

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
        let (change, hosts) = (self.next.guard.difference(&guard), &self.next.hosts);
        let candidates: Vec<HostId> = match change.named_hosts() {
            Some(names) => names.iter().filter_map(|name| hosts.find(name)).collect(),
            None => hosts.iter().filter(|(_, host)| change.affects(&host.name)).map(|(id, _)| id).collect(),
        };
        for id in candidates {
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

    /// Replaces all of a host's sightings. Each comes with the groups from which its feed does not hide it.
    pub fn set_sightings<'s>(&mut self, host: Host, sightings: impl IntoIterator<Item = (&'s Sighting, Groups)>) {
        self.points.clear();
        for (sighting, audience) in sightings.into_iter().filter(|&(_, audience)| audience != Groups::NONE) {
            self.add_points(sighting, audience);
        }
        let activity = Activity::new(&mut self.points, &self.next.families, &mut self.words);
        let id = match self.next.hosts.find(&host) {
            Some(id) if self.next.hosts.get(id).activity == activity => return,
            Some(id) => id,
            None if activity.is_empty() => return,
            None => self.add_host(host),
        };
        self.next.hosts.get_mut(id).activity = activity;
        self.touched.push(id);
    }

    fn add_points(&mut self, sighting: &Sighting, audience: Groups) {
        let Sighting { time, source, feed_type, ref label, port, sha256 } = *sighting;
        let families = match self.labels.get(label) {
            Some(families) => families,
            None => self.labels.entry(label.clone()).or_insert(resolve(&mut self.next, label)),
        };
        self.points.extend(families.iter().map(|&(family, is_stealer)| {
            let traits = Traits {
                port: port.map_or(0, Port::get),
                family,
                source,
                feed_type,
                groups: audience & groups_that_see(source, feed_type, is_stealer),
                is_sandbox_history: source == SourceKind::MalwareSample && audience.contains(Group::Infostealer),
                is_tagged: matches!(label, Label::Tags(_)),
            };
            Point { traits, sha256, time: time.unix() }
        }));
    }

    fn id_of(&mut self, host: Host) -> HostId {
        self.next.hosts.find(&host).unwrap_or_else(|| self.add_host(host))
    }

    fn add_host(&mut self, name: Host) -> HostId {
        let is_guarded = self.next.guard.hold(&name).is_some();
        self.next.hosts.push(HostRecord {
            name,
            activity: Activity::default(),
            context: None,
            review: None,
            is_guarded,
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
