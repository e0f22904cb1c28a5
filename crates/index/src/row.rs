//! The row of one host, for a group and a window.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use hostintel_courtesy::give_way;
use hostintel_model::{Country, Day, FeedType, Group, HostRef, ReviewStatus, Sha256, SourceKind, SourceLabel, Time};

use crate::activity::Series;
use crate::families::NO_FAMILY;
use crate::record::HostRecord;
use crate::{RowContext, Snapshot};

const MANY_SAMPLES: usize = 1000;

/// What each group shows for each set of source kinds, which has a bit for each one's code.
static SOURCE_LISTS: LazyLock<[[Vec<SourceLabel>; 2 << SourceKind::ALL.len()]; Group::ALL.len()]> =
    LazyLock::new(|| {
        Group::ALL.map(|group| {
            std::array::from_fn(|bits| {
                let kinds = SourceKind::ALL.into_iter().filter(|kind| bits >> kind.code() & 1 != 0);
                kinds.filter_map(|kind| group.label(kind)).collect::<BTreeSet<_>>().into_iter().collect()
            })
        })
    });

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row<'a> {
    pub group: Group,
    pub host: HostRef<'a>,
    pub feed_type: FeedType,
    pub review_status: ReviewStatus,
    /// In the specification's order.
    pub sources: &'a [SourceLabel],
    /// Ascending.
    pub families: &'a [&'a str],
    pub seen_at: Time,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The leaves of `ports`, in its order.
    pub slots: &'a [Slot<'a>],
    /// Its `country` is the enriched one. The row shows [`Row::country`].
    pub context: RowContext<'a>,
    pub country: Option<Country>,
    pub recent_blocks: u64,
}

/// A port and a family, with one of their samples or with none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot<'a> {
    pub port: u16,
    pub family: &'a str,
    pub sample: Option<Sample>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub sha256: Sha256,
    pub first_seen: Time,
    pub last_seen: Time,
}

/// Makes rows one after another, in the same buffers.
pub(crate) struct RowBuilder<'a> {
    snapshot: &'a Snapshot,
    group: Group,
    window: Range<u32>,
    today: Day,
    families: Vec<&'a str>,
    slots: Vec<Slot<'a>>,
    sort_keys: Vec<u64>,
    unsorted: Vec<Slot<'a>>,
}

/// The first and last of some times.
#[derive(Clone, Copy)]
struct Span(u32, u32);

impl Span {
    const EMPTY: Self = Self(u32::MAX, 0);

    fn with(self, series: &Series) -> Self {
        Self(self.0.min(series.first()), self.1.max(series.last()))
    }
}

impl<'a> RowBuilder<'a> {
    pub fn new(snapshot: &'a Snapshot, group: Group, window: Range<u32>, today: Day) -> Self {
        let (families, slots, sort_keys, unsorted) = Default::default();
        Self { snapshot, group, window, today, families, slots, sort_keys, unsorted }
    }

    /// `None` if the group sees nothing of the host in the window.
    pub fn row(&mut self, host: &'a HostRecord) -> Option<Row<'_>> {
        self.families.clear();
        self.slots.clear();
        let (mut seen_at, mut feed_type, mut lifetime) = (None, FeedType::Unknown, Span::EMPTY);
        let mut source_bits = 0_usize;
        // Series of one port, family and hash lie together, and make one slot if any of them is in the window.
        let (mut slot, mut slot_span, mut is_slot_in_window) = (None::<Series>, Span::EMPTY, false);
        for series in host.shown_to(self.group) {
            give_way(1);
            if let Some(previous) = slot.replace(series).filter(|previous| !previous.has_same_slot(&series)) {
                if is_slot_in_window {
                    self.add_slot(&previous, slot_span);
                }
                (slot_span, is_slot_in_window) = (Span::EMPTY, false);
            }
            (lifetime, slot_span) = (lifetime.with(&series), slot_span.with(&series));
            if let Some(time) = series.latest_in(&self.window) {
                (seen_at, feed_type) = (seen_at.max(Some(time)), feed_type.min(series.traits.feed_type()));
                is_slot_in_window = true;
                source_bits |= 1 << series.traits.source().code();
            }
        }
        if let Some(last) = slot.filter(|_| is_slot_in_window) {
            self.add_slot(&last, slot_span);
        }
        let seen_at = time(seen_at?);
        if self.group == Group::Infostealer {
            let sandboxed = host.parts().activity.series().filter(|series| series.traits.is_sandbox_history());
            lifetime = sandboxed.fold(lifetime, |span, series| span.with(&series));
        }
        self.put_in_order();
        let context = RowContext::unpack(host.parts().context, &self.snapshot.organisations);
        let reviewed_country =
            host.review.and_then(|review| review.country).filter(|_| self.group != Group::DiResearch);
        Some(Row {
            group: self.group,
            host: host.name(),
            feed_type,
            review_status: host.status(),
            sources: &SOURCE_LISTS[usize::from(self.group.code())][source_bits],
            families: &self.families,
            seen_at,
            first_seen: time(lifetime.0),
            last_seen: time(lifetime.1),
            slots: &self.slots,
            context,
            country: reviewed_country.or(context.country),
            recent_blocks: context.recent_blocks(self.today),
        })
    }

    fn add_slot(&mut self, series: &Series, Span(first, last): Span) {
        let (port, has_family) = (series.traits.port(), series.traits.family != NO_FAMILY);
        let family = self.snapshot.families.name(series.traits.family);
        if has_family && self.families.last().is_none_or(|&previous| !std::ptr::eq(previous, family)) {
            self.families.push(family);
        }
        let sample = series.sha256().map(|sha256| Sample { sha256, first_seen: time(first), last_seen: time(last) });
        if sample.is_some() || (port != 0 && has_family) {
            self.slots.push(Slot { port, family, sample });
        }
    }

    fn put_in_order(&mut self) {
        self.families.sort_unstable();
        self.families.dedup();
        let of_each_family = self.slots.chunk_by_mut(|a, b| a.port == b.port && std::ptr::eq(a.family, b.family));
        for slots in of_each_family.filter(|slots| slots.len() > 1) {
            // Newest first, and then in the hash order that they have. Numbers sort much faster than slots.
            let age = |slot: &Slot| !slot.sample.map_or(0, |sample| sample.last_seen.unix());
            self.sort_keys.clear();
            self.sort_keys.extend((0..).zip(&*slots).map(|(place, slot)| u64::from(age(slot)) << 32 | place));
            if slots.len() < MANY_SAMPLES {
                self.sort_keys.sort_unstable();
            } else {
                self.sort_keys.sort_unstable_by_key(|&key| {
                    give_way(1);
                    key
                });
            }
            self.unsorted.clear();
            self.unsorted.extend_from_slice(slots);
            for (slot, &key) in slots.iter_mut().zip(&self.sort_keys) {
                *slot = self.unsorted[key as u32 as usize];
            }
        }
    }
}

pub(crate) fn time(seconds: u32) -> Time {
    Time::saturating(seconds.into())
}
