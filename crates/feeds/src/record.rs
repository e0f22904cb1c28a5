//! One table row or JSON object, as the texts of the fields that its format asked for.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::entry::{Draft, Fault};
use crate::layout::{Field, Kind, Slot};
use crate::limits::MAX_RECORD_BYTES;
use crate::{tlp, values};

const MAX_FIELDS: usize = 20;
/// Stands between the cells of a [`Kind::Notes`] field.
pub const NOTE_SEPARATOR: char = '\0';

/// All cells share one buffer, which is used again for the next record.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub line: u64,
    /// Marked TLP amber or red, perhaps outside the fields that the format asked for.
    pub is_restricted: bool,
    text: String,
    cells: [Option<Cell>; MAX_FIELDS],
    flaw: Option<String>,
}

/// Start and end in the buffer, and the rank of the name that gave the value.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Cell(u32, u32, u8);

impl Record {
    pub fn start(&mut self, line: u64) {
        self.line = line;
        self.is_restricted = false;
        self.text.clear();
        self.cells = [None; MAX_FIELDS];
        self.flaw = None;
    }

    /// The fields in their declared order, trimmed. One that is absent, null or a word for "nothing" is empty.
    pub fn cells<const N: usize>(&self) -> [&str; N] {
        std::array::from_fn(|index| self.cell(index).unwrap_or_default())
    }

    /// The same, with `None` for a field that is absent rather than null or empty.
    pub fn cells_present<const N: usize>(&self) -> [Option<&str>; N] {
        std::array::from_fn(|index| self.cell(index))
    }

    pub fn times(&self, fields: &[Field]) -> impl Iterator<Item = &str> {
        fields.iter().enumerate().filter(|(_, field)| field.0 == Kind::Time).filter_map(|(index, _)| self.cell(index))
    }

    /// The record, unless its syntax was bad.
    pub fn sound(&self) -> Result<&Self, Fault> {
        self.flaw.as_ref().map_or(Ok(self), |flaw| Err(Fault::reject(flaw)))
    }

    /// Gives the record to its format. One whose syntax was bad is rejected, but may still show which host it lists.
    pub fn read(
        &self,
        draft: &mut Draft,
        read: impl FnOnce(&Self, &mut Draft) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        draft.is_restricted |= self.is_restricted;
        let outcome = read(self, draft);
        self.sound().and(outcome)
    }

    /// The bytes that a copy of the record holds.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn spoil(&mut self, reason: impl Into<String>) {
        self.flaw.get_or_insert_with(|| reason.into());
    }

    /// Looks for a marking in any cell. Only under a TLP field's name is a bare colour one.
    pub fn look_for_marking(&mut self, cell: &str, is_tlp_field: bool) {
        self.is_restricted |= tlp::is_restricted_marking(cell) || is_tlp_field && tlp::is_restricted_level(cell);
    }

    pub fn set(&mut self, slot: Slot, value: &str) {
        let value = values::clean(value);
        if self.text.len() > MAX_RECORD_BYTES {
            return self.spoil("record is too long");
        }
        let mut start = self.text.len() as u32;
        if let Some(Cell(old_start, old_end, old_rank)) = self.cells[slot.index].filter(|cell| cell.0 < cell.1) {
            let old = old_start as usize..old_end as usize;
            if value.is_empty() || self.text[old.clone()] == *value {
                return;
            } else if matches!(slot.field.0, Kind::List | Kind::Labels | Kind::Notes) {
                // The last cell of the buffer grows where it is.
                if old.end == self.text.len() {
                    start = old_start;
                } else {
                    self.text.extend_from_within(old);
                }
                self.text.push(if slot.field.0 == Kind::Notes { NOTE_SEPARATOR } else { ',' });
            } else if slot.rank == old_rank {
                return self.spoil(format!("{} is given twice, with different values", name(slot)));
            } else if slot.rank > old_rank {
                return;
            }
        }
        self.text.push_str(value);
        self.cells[slot.index] = Some(Cell(start, self.text.len() as u32, slot.rank));
    }

    /// Sets a field from the source text of one JSON value.
    pub fn set_json(&mut self, slot: Slot, json: &str) {
        let kind = slot.field.0;
        let value = match json.as_bytes().first() {
            _ if kind == Kind::Json || json == "null" => Some(Cow::Borrowed(json)),
            Some(b'"') => json_string(json),
            Some(b'[') if matches!(kind, Kind::List | Kind::Labels) => joined_strings(json).map(Cow::Owned),
            Some(b'[' | b'{') => None,
            _ => matches!(kind, Kind::Scalar | Kind::Time).then_some(Cow::Borrowed(json)),
        };
        match (value, kind) {
            (Some(value), _) => self.set(slot, &value),
            (None, Kind::Labels | Kind::Notes) => {}
            (None, Kind::List) => self.spoil(format!("{} is not a list of texts", name(slot))),
            (None, Kind::Text) => self.spoil(format!("{} is not text", name(slot))),
            (None, _) => self.spoil(format!("{} is not a single value", name(slot))),
        }
    }

    fn cell(&self, index: usize) -> Option<&str> {
        self.cells[index].map(|Cell(start, end, _)| &self.text[start as usize..end as usize])
    }
}

fn name(slot: Slot) -> &'static str {
    slot.field.1[usize::from(slot.rank)]
}

/// The text of a JSON string, borrowed unless it has an escape.
pub fn json_string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    match memchr::memchr(b'\\', inside.as_bytes()) {
        None => Some(Cow::Borrowed(inside)),
        Some(_) => serde_json::from_str(json).ok().map(Cow::Owned),
    }
}

fn joined_strings(json: &str) -> Option<String> {
    let items: Vec<Option<Box<str>>> = serde_json::from_str(json).ok()?;
    Some(items.iter().flatten().map(|item| &**item).collect::<Vec<_>>().join(","))
}
