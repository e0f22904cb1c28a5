//! From documents to one import: the flags that say how they are read, and the gathering of their records.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use hostintel_feeds::{DateOrder, Defaults, Format, ReadOptions, Rejection, Sink, Tally};
use hostintel_model::{Catalogue, FeedName, FeedType, Label, Report, SourceKind, Time};
use hostintel_store::{FeedSettings, ImportRequest, Listing, Outcome, Progress, ReportSpool, Store};

/// Past this many, a document's rejected records are only counted.
const MOST_REJECTIONS_SHOWN: u64 = 1000;

/// How a feed's files are read. `import` takes these for one run, and a feed keeps them as settings.
#[derive(clap::Args, Clone, Default)]
pub struct ReadFlags {
    /// The format, where the content does not show it
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// The source kind of records that lack one: malwareSample, threatFeed, urlFeed, OSINT or Manual
    #[arg(long, value_name = "KIND")]
    source: Option<SourceKind>,
    /// The family of records that lack one
    #[arg(long, value_name = "NAME", value_parser = Label::family)]
    family: Option<Label>,
    /// The feed type of records that lack one: c2, distribution or unknown
    #[arg(long, value_name = "T")]
    feed_type: Option<FeedType>,
    /// The time of records that lack one, such as 2026-12-01T10:00:00Z
    #[arg(long, value_name = "TIME")]
    seen_at: Option<Time>,
    /// How to read a date such as 01/02/2026: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// This is the feed's whole list: withdraw each host that it lacks
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    complete: Option<bool>,
    /// Take in TLP amber and red records and private samples, for the groups that the feed names
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    restricted: Option<bool>,
}

impl ReadFlags {
    /// The settings, with each flag that was given in place of its setting.
    pub fn over(&self, settings: FeedSettings) -> FeedSettings {
        FeedSettings {
            format: self.format.map(|format| format.to_string()).or(settings.format),
            date_order: self.date_order.map(|order| order.as_str().to_owned()).or(settings.date_order),
            source: self.source.or(settings.source),
            family: self.family.as_ref().map(|label| label.as_str().to_owned()).or(settings.family),
            feed_type: self.feed_type.or(settings.feed_type),
            seen_at: self.seen_at.or(settings.seen_at),
            complete: self.complete.unwrap_or(settings.complete),
            restricted: self.restricted.unwrap_or(settings.restricted),
            ..settings
        }
    }
}

pub fn read_options(settings: &FeedSettings, catalogue: Catalogue, now: Time) -> Result<ReadOptions> {
    let family = Label::family(settings.family.as_deref().unwrap_or_default())?;
    Ok(ReadOptions {
        format: settings.format.as_deref().map(str::parse).transpose()?,
        date_order: settings.date_order.as_deref().map(str::parse).transpose()?,
        defaults: Defaults {
            source: settings.source,
            family,
            feed_type: settings.feed_type,
            seen_at: settings.seen_at,
        },
        restricted: settings.restricted,
        catalogue: Arc::new(catalogue),
        ..ReadOptions::new(now)
    })
}

/// The records of the documents that make one import. Dropping it stores nothing.
pub struct Gathering {
    spool: ReportSpool,
    named_feed: Option<FeedName>,
    /// The format of the first document.
    format: Option<Format>,
    tally: Tally,
}

impl Gathering {
    /// With no feed named, the documents' format decides it.
    pub fn new(store: &Store, feed: Option<FeedName>) -> Self {
        Self { spool: store.report_spool(), named_feed: feed, format: None, tally: Tally::default() }
    }

    pub fn format(&self) -> Option<Format> {
        self.format
    }

    pub fn feed(&self) -> Option<FeedName> {
        self.named_feed.clone().or(self.format.map(Format::default_feed))
    }

    /// After a failure the gathering holds part of a document, and must be dropped.
    pub fn read(
        &mut self,
        name: &str,
        content: &mut dyn Read,
        options: &ReadOptions,
        warn: &dyn Fn(&str),
    ) -> Result<()> {
        let mut sink = Collector::new(name, warn, |report: Report| self.spool.push(&report));
        let summary = hostintel_feeds::read_reports(content, options, &mut sink)?;
        drop(sink);
        let (first, feed) = (self.format.get_or_insert(summary.format).default_feed(), summary.format.default_feed());
        if self.named_feed.is_none() && feed != first {
            bail!("one import cannot hold both the feed {first} and the feed {feed}; give them apart, or give --feed");
        }
        self.tally.skipped += summary.tally.skipped;
        self.tally.rejected += summary.tally.rejected;
        Ok(())
    }

    pub fn store(
        self,
        store: &mut Store,
        origin: &str,
        listing: Listing,
        dry_run: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        let feed = self.feed().context("it holds no document")?;
        let Tally { skipped, rejected, .. } = self.tally;
        let request = ImportRequest { feed, origin: origin.to_owned(), listing, dry_run, skipped, rejected };
        Ok(store.import(self.spool, &request, progress)?)
    }
}

/// Passes a document's records on, and reports its rejected ones by line.
pub struct Collector<'a, F> {
    document: &'a str,
    warn: &'a dyn Fn(&str),
    keep: F,
    rejected: u64,
}

impl<'a, F> Collector<'a, F> {
    pub fn new(document: &'a str, warn: &'a dyn Fn(&str), keep: F) -> Self {
        Self { document, warn, keep, rejected: 0 }
    }
}

impl<T, F: FnMut(T) -> io::Result<()>> Sink<T> for Collector<'_, F> {
    fn accept(&mut self, item: T) -> io::Result<()> {
        (self.keep)(item)
    }

    fn reject(&mut self, rejection: Rejection) {
        self.rejected += 1;
        if self.rejected <= MOST_REJECTIONS_SHOWN {
            (self.warn)(&format!("{}: line {}: {}", self.document, rejection.line, rejection.reason));
        }
    }
}

impl<F> Drop for Collector<'_, F> {
    fn drop(&mut self) {
        if let Some(unshown @ 1..) = self.rejected.checked_sub(MOST_REJECTIONS_SHOWN) {
            (self.warn)(&format!("{}: {unshown} more records were rejected", self.document));
        }
    }
}
