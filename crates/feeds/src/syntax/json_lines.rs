//! One flat JSON object a line. Unlike a document, it survives a line that is not JSON at all.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::{is_comment, is_web_page};
use crate::input::Text;
use crate::layout::{Field, Kind, Slot};
use crate::record::Record;
use crate::{ReadError, tlp};

pub fn read(
    text: &mut Text,
    fields: &'static [Field],
    mut visit: impl FnMut(&Record) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let (mut record, mut is_below_marking) = (Record::default(), false);
    while let Some(line) = text.next_line()? {
        record.start(line.number);
        record.is_restricted = is_below_marking;
        let mut parser = serde_json::Deserializer::from_str(line.text);
        let fill =
            Fill { fields, record: &mut record, has_escapes: memchr::memchr(b'\\', line.text.as_bytes()).is_some() };
        if let Err(error) = parser.deserialize_map(fill).and_then(|()| parser.end()) {
            match error.classify() {
                _ if is_comment(line.text) || tlp::is_marking(line.text) => {
                    is_below_marking |= tlp::is_restricted_marking(line.text);
                    continue;
                }
                _ if is_web_page(line.text) => return Err(ReadError::WebPage),
                Category::Eof if !line.is_ended => {
                    return Err(ReadError::CutOff { inside: "a JSON object", line: line.number });
                }
                // The parser's own message for this one quotes the value.
                Category::Data => record.spoil("record is not a JSON object"),
                _ => record.spoil(format!("record is not valid JSON, from column {}", error.column())),
            }
        }
        visit(&record)?;
    }
    Ok(())
}

/// Reads an object into a record, with no allocation unless a string has an escape.
struct Fill<'a> {
    fields: &'static [Field],
    record: &'a mut Record,
    /// One search of the line is cheaper than one of each string.
    has_escapes: bool,
}

impl<'de> Visitor<'de> for Fill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((slot, is_tlp_field)) = map.next_key_seed(Key(self.fields))? {
            let json = map.next_value::<&RawValue>()?.get();
            self.record.look_for_marking(json, is_tlp_field);
            let Some(slot) = slot else { continue };
            match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(text) if !self.has_escapes && slot.field.0 != Kind::Json => self.record.set(slot, text),
                _ => self.record.set_json(slot, json),
            }
        }
        Ok(())
    }
}

/// Gives a key's slot, and whether it names a TLP field.
struct Key(&'static [Field]);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = (Option<Slot>, bool);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key {
    type Value = (Option<Slot>, bool);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok((Slot::find(self.0, key), tlp::is_field(key)))
    }
}
