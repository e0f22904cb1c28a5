//! From a question to the hosts that answer it, and from those to rows.

use std::ops::Range;
use std::sync::Arc;

use hostintel_model::{Day, Group, Host, HostRef, Time, Window};

use crate::hosts::HostId;
use crate::record::HostRecord;
use crate::row::RowBuilder;
use crate::{Filter, Row, Snapshot};

/// A set of rows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub group: Group,
    pub window: Window,
    pub host: Option<Host>,
    pub filter: Filter,
}

/// Some of the hosts that answer a question, in the order of rows. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Selection {
    pub(crate) group: Group,
    pub(crate) window: Range<u32>,
    hosts: Arc<[HostId]>,
    part: Range<usize>,
    total: u64,
}

impl Question {
    /// All of a group's rows in a window.
    pub fn all(group: Group, window: Window) -> Self {
        Self { group, window, host: None, filter: Filter::default() }
    }

    /// Whether any page of it means looking at every row of the window.
    pub fn needs_scan(&self) -> bool {
        self.host.is_none() && !self.filter.is_empty()
    }
}

impl Selection {
    pub(crate) fn new(group: Group, window: Range<u32>, hosts: Vec<HostId>) -> Self {
        Self { group, window, part: 0..hosts.len(), total: hosts.len() as u64, hosts: hosts.into() }
    }

    /// The rows of all pages.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The rows of this one.
    pub fn rows(&self) -> u64 {
        self.part.len() as u64
    }

    /// Up to `limit` of these rows, after the first `skip`.
    pub fn page(&self, skip: u64, limit: usize) -> Self {
        let start = self.part.start + skip.min(self.rows()) as usize;
        Self { part: start..start.saturating_add(limit).min(self.part.end), ..self.clone() }
    }

    /// The same hosts, in the order that the index learnt of them.
    pub fn by_number(&self) -> Self {
        let mut ids = self.ids().to_vec();
        ids.sort_unstable();
        Self::new(self.group, self.window.clone(), ids)
    }

    pub(crate) fn ids(&self) -> &[HostId] {
        &self.hosts[self.part.clone()]
    }
}

impl Snapshot {
    /// Up to `limit` rows after the first `skip`. Without a filter, its cost does not follow the size of the set.
    pub fn select(&self, question: &Question, skip: u64, limit: usize) -> Selection {
        if question.host.is_some() || !question.filter.is_empty() {
            return self.select_all(question).page(skip, limit);
        }
        let (timeline, window) = (self.timeline(question.group), self.seconds(question.window.times()));
        let (total, hosts) =
            (timeline.count(&window), timeline.page(&window, skip.try_into().unwrap_or(usize::MAX), limit));
        Selection { total: total as u64, ..Selection::new(question.group, window, hosts) }
    }

    pub fn select_all(&self, question: &Question) -> Selection {
        let (group, window) = (question.group, self.seconds(question.window.times()));
        let hosts = match &question.host {
            Some(host) => self.select_host(group, question.window.times(), host.as_str()).ids().to_vec(),
            None => self.timeline(group).page(&window, 0, usize::MAX),
        };
        let all = Selection::new(group, window, hosts);
        if question.filter.is_empty() { all } else { self.scan(&all, &question.filter) }
    }

    /// The rows that a filter selects, found by making each.
    pub(crate) fn scan(&self, among: &Selection, filter: &Filter) -> Selection {
        let mut builder = self.row_builder(among.group, &among.window, Time::MIN.day());
        let hosts = among.ids().iter().zip(self.records(among));
        let matching = hosts.filter(|(_, host)| builder.row(host).is_some_and(|row| filter.matches(&row)));
        Selection::new(among.group, among.window.clone(), matching.map(|(&id, _)| id).collect())
    }

    /// The row of one host, if it has one, for any stretch of time.
    pub fn select_host(&self, group: Group, times: Range<Time>, host: &str) -> Selection {
        let window = self.seconds(times);
        let found = self.hosts.find(host).filter(|&id| self.hosts.get(id).has_row(group, &window));
        Selection::new(group, window, found.into_iter().collect())
    }

    /// Roughly the work of making a selection's rows, in series of sightings to read.
    pub fn weight(&self, selection: &Selection) -> usize {
        selection.ids().iter().map(|&id| usize::from(self.hosts.get(id).weight)).sum()
    }

    /// The same for one host, before it is known to have a row.
    pub fn weight_of(&self, host: &str) -> usize {
        self.hosts.named(host).map_or(0, |host| host.weight.into())
    }

    /// The selection must be this snapshot's own, here and below.
    pub fn hosts<'a>(&'a self, selection: &Selection) -> impl Iterator<Item = HostRef<'a>> {
        self.records(selection).map(HostRecord::name)
    }

    /// `today` ends the days of the block count.
    pub fn each_row(&self, selection: &Selection, today: Day, mut visit: impl FnMut(&Row)) {
        let mut builder = self.row_builder(selection.group, &selection.window, today);
        for host in self.records(selection) {
            if let Some(row) = builder.row(host) {
                visit(&row);
            }
        }
    }

    pub(crate) fn records<'a>(&'a self, selection: &Selection) -> impl Iterator<Item = &'a HostRecord> {
        self.hosts.get_each(selection.ids())
    }

    pub(crate) fn row_builder(&self, group: Group, window: &Range<u32>, today: Day) -> RowBuilder<'_> {
        RowBuilder::new(self, group, window.clone(), today)
    }
}
