//! The rules that all formats share: defaults, markings, undated and future times, and the order of day and month.

use hostintel_model::{FeedType, Label, Marks, Report, Sighting, SourceKind, Time};

use crate::dates::Dates;
use crate::detect::{Detected, Shape};
use crate::entry::{Draft, Entry, Fault};
use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::limits::MAX_SECONDS_AHEAD;
use crate::record::Record;
use crate::spool::Spool;
use crate::{Format, ReadError, ReadOptions, Sink, Tally};

pub struct Driver<'a> {
    format: Format,
    options: &'a ReadOptions,
    is_file_restricted: bool,
    ledger: Ledger<'a, Report>,
    draft: Draft<'a>,
    /// A record goes in whole or not at all, so its reports gather here first.
    reports: Vec<Report>,
    undecided: Option<Undecided>,
}

/// Records with a date such as `01/02/2026`, waiting for another date to show which number is the day.
struct Undecided {
    layout: &'static Layout,
    first_line: u64,
    records: Spool<Record>,
}

impl<'a> Driver<'a> {
    pub fn new(detected: &Detected, options: &'a ReadOptions, sink: &'a mut dyn Sink<Report>) -> Self {
        let dates = Dates::new(options.date_order, matches!(detected.shape, Shape::Table(_)));
        Self {
            format: detected.format,
            options,
            is_file_restricted: detected.is_restricted,
            ledger: Ledger::new(sink),
            draft: Draft::new(dates, options),
            reports: Vec::new(),
            undecided: None,
        }
    }

    pub fn options(&self) -> &'a ReadOptions {
        self.options
    }

    /// Takes one flat record. All those of a file have the same layout.
    pub fn record(&mut self, layout: &'static Layout, record: &Record) -> Result<(), ReadError> {
        let mut must_wait = false;
        for cell in record.times(layout.fields) {
            must_wait |= self.draft.dates.observe(cell, record.line)?;
        }
        // A record that is skipped whatever its date need not wait, nor hold up its file.
        self.draft.start(false);
        if must_wait && (layout.read)(record, &mut self.draft) != Err(Fault::Skip) {
            let start = || Undecided { layout, first_line: record.line, records: Spool::new() };
            return self.undecided.get_or_insert_with(start).records.push(record);
        }
        self.take(record.line, |draft| record.read(draft, layout.read))
    }

    /// Takes one record of any shape, which `read` turns into entries.
    pub fn take(&mut self, line: u64, read: impl FnOnce(&mut Draft) -> Result<(), Fault>) -> Result<(), ReadError> {
        self.draft.start(self.is_file_restricted);
        self.reports.clear();
        match read(&mut self.draft).and_then(|()| self.complete_entries()) {
            Ok(()) => self.ledger.accept(self.reports.drain(..)),
            Err(fault) => {
                let is_listed = fault != Fault::Skip && (self.options.restricted || !self.draft.is_restricted);
                self.ledger.leave_out(line, fault);
                let hosts = if is_listed { self.draft.mentioned_hosts() } else { Vec::new() };
                self.ledger.pass_on(hosts.into_iter().map(|host| Report::Mentioned { host }))
            }
        }
    }

    pub fn skip(&mut self, line: u64) {
        self.ledger.leave_out(line, Fault::Skip);
    }

    pub fn finish(mut self) -> Result<Tally, ReadError> {
        if let Some(Undecided { layout, first_line, records }) = self.undecided.take() {
            if self.draft.dates.order().is_none() {
                return Err(ReadError::AmbiguousDate { line: first_line });
            }
            records.drain(|record| self.record(layout, &record))?;
        }
        self.ledger.verdict(self.options.strict)
    }

    fn complete_entries(&mut self) -> Result<(), Fault> {
        let mut entries = std::mem::take(&mut self.draft.entries);
        entries.drain(..).try_for_each(|entry| self.complete(entry))?;
        self.draft.entries = entries;
        if self.reports.is_empty() { Err(Fault::Skip) } else { Ok(()) }
    }

    fn complete(&mut self, entry: Entry) -> Result<(), Fault> {
        let ReadOptions { defaults, now, .. } = self.options;
        let restricted = self.draft.is_restricted;
        // Taking a host back passes nothing on, so no marking holds it up.
        if restricted && !self.options.restricted && !entry.is_retraction {
            return Ok(());
        }
        let (first, last) = distinct_times(entry.first_seen, entry.last_seen);
        let stated = first.or(defaults.seen_at);
        // An edit dated next year would outrank every retraction until then.
        if stated.max(last).max(entry.edited) > Some(now.plus_seconds(MAX_SECONDS_AHEAD)) {
            return Err(Fault::reject("time is more than 24 hours in the future"));
        }
        let host = entry.locator.host;
        if entry.is_retraction {
            // Dated now, it would be news each time that its file is read.
            let edited = entry.edited.or(stated.max(last)).unwrap_or(*now);
            self.reports.push(Report::Retracted { host, edited });
            return Ok(());
        }
        if stated.is_none() && self.format.is_always_dated() {
            let field = if self.format == Format::Native { "seenAt" } else { "time" };
            return Err(Fault::Reject(format!("{field} is missing, and --seen-at is not given")));
        }
        let sighting = Sighting {
            time: stated.unwrap_or(*now),
            source: self.source(entry.source)?,
            feed_type: entry.feed_type.or(defaults.feed_type).unwrap_or(FeedType::Unknown),
            label: self.label(entry.label),
            port: entry.locator.port,
            sha256: entry.sha256,
        };
        let (marks, edited) = (Marks { restricted, undated: stated.is_none(), ..entry.marks }, entry.edited);
        let again = last.map(|time| (host.clone(), Sighting { time, ..sighting.clone() }));
        self.reports.push(Report::Seen { host, sighting, marks, edited });
        self.reports.extend(again.map(|(host, sighting)| Report::Seen { host, sighting, marks, edited }));
        Ok(())
    }

    fn source(&self, stated: Option<SourceKind>) -> Result<SourceKind, Fault> {
        (stated.or(self.format.provider_source()).or(self.options.defaults.source))
            .or((self.format != Format::Native).then_some(SourceKind::Osint))
            .ok_or_else(|| Fault::reject("source is missing, and --source is not given"))
    }

    /// A placeholder, or tags that name no family, leave the family as lacking as an empty cell does.
    fn label(&self, stated: Label) -> Label {
        // A label is stored raw, and a URL in its place, as in a row whose cells have shifted, may hold a secret.
        let has_url = |text: &str| text.contains("//");
        let stated = match stated {
            Label::Family(family) if has_url(&family) => Label::None,
            Label::Tags(tags) if has_url(&tags) => self.draft.family_tags(&tags),
            stated => stated,
        };
        let default = &self.options.defaults.family;
        let is_lacking = || self.options.catalogue.families(&stated).is_empty();
        if *default != Label::None && is_lacking() { default.clone() } else { stated }
    }
}

/// A last-seen time that only repeats the first, or the first's day, is no second sighting.
fn distinct_times(first: Option<Time>, last: Option<Time>) -> (Option<Time>, Option<Time>) {
    match first {
        Some(first) => (Some(first), last.filter(|&last| last != first && last != first.day().midnight())),
        None => (last, None),
    }
}
