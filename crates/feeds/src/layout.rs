//! The fields of a flat format, found by name so that a column can be added, moved or respelled.

use crate::Format;
use crate::entry::{Draft, Fault};
use crate::record::Record;

const MAX_NAME_BYTES: usize = 100;

/// A format whose records are table rows or flat JSON objects. One description serves both.
pub struct Layout {
    pub format: Format,
    /// The first holds the host.
    pub fields: &'static [Field],
    /// A header is this format's if it has all the names of any one of these sets...
    pub signatures: &'static [&'static [&'static str]],
    /// ...and none of these, which betray a lookalike that is not meant for blocking.
    pub vetoes: &'static [&'static str],
    /// The name of a last column that the provider's header leaves out.
    pub unnamed_column: Option<&'static str>,
    pub read: fn(&Record, &mut Draft) -> Result<(), Fault>,
}

/// What a field may hold, and its names. Where a record has several of them, the earliest wins.
#[derive(Clone, Copy)]
pub struct Field(pub Kind, pub &'static [&'static str]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Text, a number or a boolean.
    Scalar,
    /// A scalar that is a time.
    Time,
    /// Texts, kept joined by commas. Every one of the field's names adds to it.
    List,
    /// A list in a column that anyone may add for any purpose, so a value of another shape is no fault.
    Labels,
    /// The same for prose, whose cells are kept apart.
    Notes,
    /// Any JSON, kept as it is written.
    Json,
}

/// Where a column or key goes in a [`Record`].
#[derive(Clone, Copy)]
pub struct Slot {
    pub index: usize,
    /// Which of the field's names was used.
    pub rank: u8,
    pub field: &'static Field,
}

impl Slot {
    pub fn find(fields: &'static [Field], name: &str) -> Option<Self> {
        // The exact spelling is nearly always the one in use, and far cheaper to test.
        Self::search(fields, |known| known == name).or_else(|| {
            let name = without_zone(name)?;
            Self::search(fields, |known| same_letters(name, known))
        })
    }

    fn search(fields: &'static [Field], is_match: impl Fn(&str) -> bool) -> Option<Self> {
        fields.iter().enumerate().find_map(|(index, field)| {
            let rank = field.1.iter().position(|known| is_match(known))?;
            Some(Self { index, rank: rank as u8, field })
        })
    }
}

impl Layout {
    pub fn knows(&self, name: &str) -> bool {
        Slot::find(self.fields, name).is_some()
    }

    pub fn has_signature_in(&self, names: &[impl AsRef<str>]) -> bool {
        self.is_like(names) && !self.is_vetoed_in(names)
    }

    /// Whether the header has a signature, but is that of a lookalike.
    pub fn is_vetoed_in(&self, names: &[impl AsRef<str>]) -> bool {
        self.is_like(names) && self.vetoes.iter().any(|veto| has_name(names, veto))
    }

    fn is_like(&self, names: &[impl AsRef<str>]) -> bool {
        self.signatures.iter().any(|signature| signature.iter().all(|wanted| has_name(names, wanted)))
    }

    /// The least that is asked of a header once the operator, or a banner, has named the format.
    pub fn has_host_in(&self, names: &[impl AsRef<str>]) -> bool {
        self.is_like(names) || self.fields[0].1.iter().any(|wanted| has_name(names, wanted))
    }
}

pub fn has_name(names: &[impl AsRef<str>], wanted: &str) -> bool {
    names.iter().any(|name| without_zone(name.as_ref()).is_some_and(|name| same_letters(name, wanted)))
}

/// Compares as people type: `Seen At`, `seen_at` and `seenAt` are one name.
pub fn same_letters(typed: &str, known: &str) -> bool {
    letters(typed).eq(letters(known))
}

fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
}

/// `first_seen_utc` and `Dateadded (UTC)` without the zone, which is the one that we assume. `None` for a text too
/// long to be a name: detection tries every name that we know on every line at the top of a file.
fn without_zone(name: &str) -> Option<&str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    match name.split_at_checked(name.len().saturating_sub(3)) {
        Some((start, end)) if end.eq_ignore_ascii_case("utc") => Some(start),
        _ => Some(name),
    }
}
