//! Every known host, by number and by name, in pieces that snapshots share.

use std::cmp::Ordering;

use hostintel_courtesy::give_way;

use crate::names::NameIndex;
use crate::record::HostRecord;
use crate::shared_vec::SharedVec;

/// Hosts whose numbers differ only within this many share a note of their latest change.
const BLOCK_HOSTS: usize = if cfg!(test) { 4 } else { 256 };
const NAME_SHARDS: usize = if cfg!(test) { 2 } else { 1024 };
/// What is fetched this far ahead stays in the processor's nearest caches until it is read.
const SLOTS_AHEAD: usize = 32;
const RECORDS_AHEAD: usize = 6;

/// Numbers are never reused, so they mean the same in every later snapshot.
pub(crate) type HostId = u32;

#[derive(Debug, Clone, Default)]
pub(crate) struct HostTable {
    records: SharedVec<HostRecord>,
    /// Of the first `indexed` records. The rest were added in the order of their names, during the edit in progress.
    names: NameIndex<NAME_SHARDS>,
    indexed: HostId,
    /// So many records at the start lie in the order of their names, as those of a load do.
    in_order: HostId,
    /// The latest serial in each block's records.
    block_serials: SharedVec<u32>,
}

impl HostTable {
    #[inline]
    pub fn get(&self, id: HostId) -> &HostRecord {
        &self.records[id as usize]
    }

    /// `None` for a host that only a later snapshot knows.
    pub fn get_if_known(&self, id: HostId) -> Option<&HostRecord> {
        self.records.get(id as usize)
    }

    /// Records lie all over memory, so each is fetched while the caller works on those before it.
    pub fn get_each(&self, ids: &[HostId]) -> impl Iterator<Item = &HostRecord> {
        ids.iter().take(RECORDS_AHEAD).for_each(|&id| self.get(id).prefetch());
        ids.iter().enumerate().map(move |(place, &id)| {
            let coming = ids.get(place + RECORDS_AHEAD..).unwrap_or_default();
            if place.is_multiple_of(SLOTS_AHEAD) {
                give_way(SLOTS_AHEAD * 4);
                // In a loop as tight as this the processor fetches many of the table's slots at once.
                std::hint::black_box(coming.iter().take(SLOTS_AHEAD).fold(0, |sum, &id| sum ^ self.get(id).weight));
            }
            coming.first().into_iter().for_each(|&id| self.get(id).prefetch());
            self.get(id)
        })
    }

    /// By name.
    #[inline]
    pub fn order(&self, one: HostId, other: HostId) -> Ordering {
        if one.max(other) < self.in_order {
            return one.cmp(&other);
        }
        self.get(one).parts().name.cmp(self.get(other).parts().name)
    }

    /// The record must keep its name.
    pub fn set(&mut self, id: HostId, record: HostRecord) {
        self.note_serials(id, &record);
        self.records[id as usize] = record;
    }

    pub fn find(&self, name: &str) -> Option<HostId> {
        let name_of = |id| self.get(id).parts().name;
        let (mut first, mut end) = (self.indexed, self.records.len() as HostId);
        // A load asks about its last host or the next, so that is tried first.
        let mut probe = end.saturating_sub(1);
        while first < end {
            match name_of(probe).cmp(name.as_bytes()) {
                Ordering::Less => first = probe + 1,
                Ordering::Equal => return Some(probe),
                Ordering::Greater => end = probe,
            }
            probe = first.midpoint(end);
        }
        (self.indexed > 0).then(|| self.names.find(name.as_bytes(), name_of))?
    }

    pub fn index_new_names(&mut self) {
        let (records, new) = (&self.records, self.indexed..self.records.len() as HostId);
        self.indexed = new.end;
        self.names.extend(new, |id| records[id as usize].parts().name);
    }

    pub fn named(&self, name: &str) -> Option<&HostRecord> {
        self.find(name).map(|id| self.get(id))
    }

    /// The record's name must be new.
    pub fn push(&mut self, record: HostRecord) -> HostId {
        let id = self.records.len() as HostId;
        if self.records.len().is_multiple_of(BLOCK_HOSTS) {
            self.block_serials.push(0);
        }
        self.note_serials(id, &record);
        if id > 0 && record.parts().name < self.get(id - 1).parts().name {
            self.index_new_names();
        } else if self.in_order == id {
            self.in_order += 1;
        }
        self.records.push(record);
        id
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostId, &HostRecord)> {
        (0..).zip(self.records.iter())
    }

    /// At least those whose sightings or context a write after this serial changed.
    pub fn near_changes(&self, after: u64) -> impl Iterator<Item = (HostId, &HostRecord)> {
        let blocks = self.block_serials.iter().enumerate().filter(move |&(_, &serial)| u64::from(serial) > after);
        let places = blocks.flat_map(|(block, _)| block * BLOCK_HOSTS..(block + 1) * BLOCK_HOSTS);
        places.filter_map(|place| Some((place as HostId, self.records.get(place)?)))
    }

    fn note_serials(&mut self, id: HostId, record: &HostRecord) {
        let (block, serial) = (id as usize / BLOCK_HOSTS, record.activity_serial.max(record.context_serial));
        if self.block_serials[block] < serial {
            self.block_serials[block] = serial;
        }
    }
}
