use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hostintel_model::{Catalogue, Day, Grant, Group, Guard, Host, KeyHash, Time, Window};

use crate::families::{FamilyId, FamilyTable};
use crate::hosts::{HostId, HostTable};
use crate::row::RowBuilder;
use crate::timeline::Timeline;
use crate::{Editor, Row};

/// Which of the store's writes a snapshot holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Version {
    /// Every write up to this serial.
    pub data: u64,
    /// Keys, reviews and guard rules up to this one. It runs ahead while a large import is taken in.
    pub controls: u64,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.data == self.controls {
            write!(f, "{}", self.data)
        } else {
            write!(f, "{}-{}", self.data, self.controls)
        }
    }
}

/// One version of everything that a request needs. The default is an empty store's.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub(crate) version: Version,
    pub(crate) hosts: HostTable,
    pub(crate) timelines: [Timeline; Group::ALL.len()],
    pub(crate) families: Arc<FamilyTable>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) guard: Guard,
    pub(crate) keys: Arc<HashMap<KeyHash, Grant>>,
}

impl Default for Snapshot {
    fn default() -> Self {
        let catalogue = Arc::new(Catalogue::built_in().clone());
        let (version, hosts, timelines, families, guard, keys) = Default::default();
        Self { version, hosts, timelines, families, catalogue, guard, keys }
    }
}

/// The hosts of one page, before their rows are made.
#[derive(Debug, Clone)]
pub struct Selection {
    group: Group,
    window: Range<u32>,
    hosts: Vec<HostId>,
    total: u64,
}

impl Selection {
    /// The rows of all pages.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The rows of this page.
    pub fn rows(&self) -> u64 {
        self.hosts.len() as u64
    }
}

impl Snapshot {
    pub fn edit(&self) -> Editor<'_> {
        Editor::new(self)
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// The grant of a key that is not revoked. It may have expired.
    ///
    /// The lookup is by hash, so its timing says nothing that helps to guess a key.
    pub fn grant(&self, key: &KeyHash) -> Option<&Grant> {
        self.keys.get(key)
    }

    /// The time of the newest sighting that the group sees.
    pub fn newest(&self, group: Group) -> Option<Time> {
        self.timelines[usize::from(group.code())].newest().map(|seconds| Time::saturating(seconds.into()))
    }

    /// Up to `limit` rows after the first `skip`, of one host or of all.
    pub fn select(&self, group: Group, window: &Window, host: Option<&Host>, skip: u64, limit: usize) -> Selection {
        let window = window.times().start.unix()..window.times().end.unix();
        let skip = usize::try_from(skip).unwrap_or(usize::MAX);
        let (total, hosts) = if let Some(host) = host {
            let is_seen =
                |&id: &HostId| self.hosts.get(id).shown_to(group).any(|series| series.latest_in(&window).is_some());
            let found = self.hosts.find(host).filter(is_seen);
            (found.iter().count(), found.into_iter().skip(skip).take(limit).collect())
        } else {
            let timeline = &self.timelines[usize::from(group.code())];
            (timeline.count(&window), timeline.page(&window, skip, limit))
        };
        Selection { group, window, hosts, total: total as u64 }
    }

    /// Roughly the work of making a selection's rows, in series of sightings to read.
    pub fn weight(&self, selection: &Selection) -> usize {
        selection.hosts.iter().map(|&id| self.hosts.get(id).activity.weight()).sum()
    }

    /// The selection must be this snapshot's own. `today` ends the days of the block count.
    pub fn each_row(&self, selection: &Selection, today: Day, mut visit: impl FnMut(&Row)) {
        let mut builder = RowBuilder::new(&self.families, selection.group, selection.window.clone(), today);
        for &id in &selection.hosts {
            if let Some(row) = builder.row(self.hosts.get(id)) {
                visit(&row);
            }
        }
    }

    /// The hosts whose sightings another catalogue may read differently.
    pub fn hosts_affected_by(&self, catalogue: &Catalogue) -> Vec<Host> {
        let changed = self.catalogue.families_changed_by(catalogue);
        if changed.is_empty() {
            return Vec::new();
        }
        let ids: HashSet<FamilyId> = changed.iter().filter_map(|family| self.families.id(family)).collect();
        // Tags that named no family are not kept, and any of them may name one now.
        let affected = self.hosts.iter().filter(|(_, host)| {
            host.activity.series().any(|series| series.traits.is_tagged || ids.contains(&series.traits.family))
        });
        affected.map(|(_, host)| host.name.clone()).collect()
    }
}
