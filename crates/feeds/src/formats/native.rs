//! Our own format: one sighting a record.

use hostintel_model::{Label, Locator, Marks};

use crate::entry::{Draft, Entry, Fault};
use crate::layout::{Field, Kind, Layout};
use crate::record::Record;
use crate::{Format, values};

pub static LAYOUT: Layout = Layout {
    format: Format::Native,
    fields: &[
        Field(Kind::Text, &["host"]),
        Field(Kind::Time, &["seenAt"]),
        Field(Kind::Text, &["source"]),
        Field(Kind::Text, &["feedType"]),
        Field(Kind::Text, &["family"]),
        Field(Kind::Scalar, &["port"]),
        Field(Kind::Text, &["sha256"]),
        Field(Kind::Scalar, &["confidence"]),
        Field(Kind::Text, &["tlp"]),
    ],
    signatures: &[&["host", "seenAt"], &["host", "feedType"]],
    vetoes: &[],
    unnamed_column: None,
    read,
};

fn read(record: &Record, draft: &mut Draft) -> Result<(), Fault> {
    let [host, seen_at, source, feed_type, family, port, sha256, confidence] = record.cells();
    if host.is_empty() {
        return Err(Fault::reject("host is missing"));
    }
    draft.mention(host);
    let bare = Entry::with_port(Locator::parse(host)?, values::port(port)?);
    let confidence = values::confidence(confidence)?;
    draft.add(Entry {
        first_seen: draft.time(seen_at)?,
        source: values::optional(source)?,
        feed_type: values::optional(feed_type)?,
        label: Label::family(family)?,
        sha256: values::optional(sha256)?,
        marks: Marks { confidence, ..Marks::default() },
        ..bare
    })
}
