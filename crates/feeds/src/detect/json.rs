//! Tells JSON formats apart by their keys, in whatever order those come.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::Head;
use crate::formats::{self, misp_feed};
use crate::layout::{Layout, has_name};
use crate::syntax::Json;
use crate::{Format, ReadError};

/// How many objects may say nothing of the format before we give up.
const MAX_OBJECTS: usize = 64;
const MAX_KEYS: usize = 256;

/// A document is of a format if its outermost object has all these keys.
const DOCUMENTS: &[(Format, &[&str])] = &[
    (Format::Triage, &["sample", "extracted"]),
    (Format::Triage, &["sample", "analysis"]),
    (Format::Triage, &["sample", "targets"]),
    (Format::Triage, &["sample", "tasks"]),
    (Format::Triage, &["sample", "task"]),
    (Format::Triage, &["sample", "version"]),
    (Format::Cape, &["CAPE"]),
    (Format::Cape, &["info", "target"]),
    (Format::Misp, &["Event"]),
    (Format::Misp, &["Attribute"]),
    (Format::Misp, &["Object", "info"]),
    (Format::Stix, &["spec_version", "type"]),
    (Format::Stix, &["pattern", "valid_from"]),
    (Format::Urlhaus, &["query_status", "urls"]),
    (Format::Urlhaus, &["query_status", "payloads"]),
];

/// These count only with an object or an array under them, since any JSON may use such words for a text or a number.
const SECTIONS: [&str; 6] = ["sample", "target", "CAPE", "Event", "Attribute", "Object"];

/// The layout of a file that has one flat record a line, even if some of the lines, the first included, are broken.
pub fn lines_layout(head: &Head, wanted: Option<Format>) -> Option<&'static Layout> {
    let layouts: Vec<_> = head.sample().map(|line| line_layout(line.text, wanted)).collect();
    let is_mostly_records = 2 * layouts.iter().flatten().count() >= layouts.len();
    if layouts.first()?.is_some() || is_mostly_records && !starts_document(head) {
        layouts.into_iter().flatten().next()
    } else {
        None
    }
}

fn line_layout(line: &str, wanted: Option<Format>) -> Option<&'static Layout> {
    let object: BTreeMap<String, IgnoredAny> = serde_json::from_str(line).ok()?;
    let keys: Vec<String> = object.into_keys().collect();
    if has_name(&keys, "query_status") { None } else { record_layout(&keys, wanted) }
}

/// Whether the first value is sound JSON that goes on past its line.
fn starts_document(head: &Head) -> bool {
    let is_unfinished = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
    let first = serde_json::Deserializer::from_str(&head.0).into_iter::<IgnoredAny>().next();
    head.sample().next().is_some_and(|line| is_unfinished(line.text))
        && first.is_some_and(|first| first.map_or_else(|error| error.is_eof(), |_| true))
}

fn record_layout(keys: &[String], wanted: Option<Format>) -> Option<&'static Layout> {
    let layouts = || formats::LAYOUTS.into_iter().filter(|layout| formats::document_reader(layout.format).is_some());
    (layouts().find(|layout| Some(layout.format) == wanted && layout.has_host_in(keys)))
        .or_else(|| layouts().find(|layout| layout.has_signature_in(keys)))
        .or_else(|| Some(&formats::native::LAYOUT).filter(|native| native.has_host_in(keys)))
}

pub fn document_format(json: &mut Json, wanted: Option<Format>) -> Result<Format, ReadError> {
    let mut search = Search { wanted, objects: 0, has_keys: false };
    while search.objects < MAX_OBJECTS && json.next_root()? {
        if let Some(format) = search.in_list(json)? {
            return Ok(format);
        }
    }
    Err(if search.has_keys { ReadError::UnknownFormat } else { ReadError::Empty })
}

struct Search {
    wanted: Option<Format>,
    objects: usize,
    has_keys: bool,
}

impl Search {
    fn in_list(&mut self, json: &mut Json) -> Result<Option<Format>, ReadError> {
        let mut elements = json.elements()?;
        while elements.next(json)? {
            self.objects += 1;
            self.has_keys |= !json.is_at_object()?;
            if self.objects > MAX_OBJECTS {
                return Err(ReadError::UnknownFormat);
            }
            if let Some(format) = self.in_object(json)? {
                return Ok(Some(format));
            }
        }
        Ok(None)
    }

    fn in_object(&mut self, json: &mut Json) -> Result<Option<Format>, ReadError> {
        let (mut keys, mut status, mut error) = (Vec::new(), None, None);
        let (mut members, objects_before) = (json.members()?, self.objects);
        while let Some(key) = members.next(json)? {
            self.has_keys = true;
            if keys.len() < MAX_KEYS && (!SECTIONS.contains(&key) || json.is_at_container()?) {
                keys.push(key.to_owned());
                let has = |wanted: &&str| keys.iter().any(|key| key == wanted);
                if let Some(&(format, _)) = DOCUMENTS.iter().find(|(_, signature)| signature.iter().all(has)) {
                    return Ok(Some(format));
                }
            }
            match key {
                "query_status" => status = Some(short_text(json)?.to_ascii_lowercase()),
                "error" | "errors" => error = Some(short_text(json)?).filter(|error| error != "false"),
                "type" => {
                    if json.scalar()? == "bundle" {
                        return Ok(Some(Format::Stix));
                    }
                }
                _ if !json.is_at_container()? => json.skip()?,
                _ if misp_feed::is_uuid(key) => return Ok(Some(Format::Misp)),
                _ => match self.in_member(json, key)? {
                    None => {}
                    found => return Ok(found),
                },
            }
        }
        match (status.as_deref(), record_layout(&keys, self.wanted)) {
            (Some("no_results"), _) => Ok(Some(Format::Urlhaus)),
            (Some("no_result"), _) => Ok(Some(Format::ThreatFox)),
            (Some(status), _) if status != "ok" => Err(ReadError::provider(status)),
            (Some(_), _) if has_name(&keys, "data") => Ok(Some(Format::ThreatFox)),
            (Some(_), _) if has_name(&keys, "urlhaus_reference") => Ok(Some(Format::Urlhaus)),
            (_, Some(layout)) => Ok(Some(layout.format)),
            _ => match error {
                Some(error) => Err(ReadError::provider(if error == "true" { "" } else { &error })),
                // A MISP search that found nothing.
                None if keys == ["response"] && self.objects == objects_before => Ok(Some(Format::Misp)),

                None => Ok(None),
            },
        }
    }

    /// Looks inside a member that may wrap the records. Only a format that has such a wrapper counts.
    fn in_member(&mut self, json: &mut Json, key: &str) -> Result<Option<Format>, ReadError> {
        let candidates: &[Format] = match key {
            "data" => &[Format::ThreatFox],
            "urls" => &[Format::Urlhaus],
            "response" => &[Format::Misp],
            "objects" => &[Format::Stix],
            _ if formats::abuse_ch::is_export_key(key) => &[Format::ThreatFox, Format::Urlhaus],
            _ => return json.skip().map(|()| None),
        };
        match self.in_list(json)? {
            Some(format) if !candidates.contains(&format) => Err(ReadError::UnknownFormat),
            found => Ok(found),
        }
    }
}

fn short_text(json: &mut Json) -> Result<String, ReadError> {
    Ok(json.scalar()?.trim().chars().take(64).collect())
}
