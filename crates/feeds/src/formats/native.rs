//! Our own format: one sighting a record.

use hostintel_model::{Label, Locator, Marks};

use super::verdict;
use crate::entry::{Draft, Entry, Fault};
use crate::layout::{Field, Kind, Layout, has_name};
use crate::record::Record;
use crate::{Format, values};

pub static LAYOUT: Layout = Layout {
    format: Format::Native,
    fields: &[
        Field(Kind::Text, &["host"]),
        Field(Kind::Time, &["seenAt", "first_seen"]),
        Field(Kind::Text, &["source"]),
        Field(Kind::Text, &["feedType"]),
        Field(Kind::Text, &["family"]),
        Field(Kind::Scalar, &["port"]),
        Field(Kind::Text, &["sha256"]),
        Field(Kind::Scalar, &["confidence"]),
        Field(Kind::Text, &["tlp"]),
        verdict::CLASSES,
        verdict::VERDICTS,
        verdict::NOTES,
        verdict::BLOCK,
        verdict::SPARE,
    ],
    signatures: &[&["host", "seenAt"], &["host", "feedType"]],
    vetoes: &[],
    unnamed_column: None,
    read,
};

/// Whether a column is one of the format's own, as opposed to one that it only heeds.
pub fn is_own_name(name: &str) -> bool {
    let mut own = LAYOUT.fields.iter().take_while(|field| field.0 != Kind::Labels);
    own.any(|field| has_name(&[name], field.1[0]))
}

fn read(record: &Record, draft: &mut Draft) -> Result<(), Fault> {
    let [host, seen_at, source, feed_type, family, port, sha256, confidence, _, classes, verdicts, notes, block, spare] =
        record.cells();
    if host.is_empty() {
        return Err(Fault::reject("host is missing"));
    }
    if verdict::is_harmless(&[classes, verdicts], notes) {
        return Err(Fault::Skip);
    }
    draft.mention(host);
    verdict::obey_flags(block, spare)?;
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
