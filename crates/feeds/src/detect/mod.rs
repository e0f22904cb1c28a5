//! Tells a file's format and shape from its content. File names are never consulted.

mod json;
mod list;
mod table;

use crate::driver::Driver;
use crate::formats;
use crate::input::{Line, Text};
use crate::layout::Layout;
use crate::syntax::table::Header;
use crate::syntax::{Json, is_comment, is_web_page};
use crate::{Format, ReadError, tlp, values};

const HEAD_BYTES: usize = 256 << 10;
/// How many lines, comments aside, are enough to go by.
const SAMPLE_LINES: usize = 64;

pub struct Detected {
    pub format: Format,
    pub shape: Shape,
    /// A title or comment above the data marks all of it TLP amber or red.
    pub is_restricted: bool,
}

pub enum Shape {
    JsonLines(&'static Layout),
    JsonDocument(formats::ReadDocument),
    Table(Header),
    List(fn(&mut Text, &mut Driver) -> Result<(), ReadError>),
}

/// Reads as much of `text` as it needs. With a `wanted` format, a file that is plainly something else is refused.
pub fn detect(text: &mut Text, wanted: Option<Format>) -> Result<Detected, ReadError> {
    let head = Head::read(text)?;
    let found = if let Some(layout) = json::lines_layout(&head, wanted) {
        Ok((layout.format, Shape::JsonLines(layout)))
    } else if head.starts_json() {
        json::document_format(&mut Json::new(text), wanted).and_then(|format| {
            Ok((format, Shape::JsonDocument(formats::document_reader(format).ok_or(ReadError::UnknownFormat)?)))
        })
    } else if let Some(header) = table::find_header(&head, wanted) {
        Ok((header.layout.format, Shape::Table(header)))
    } else if wanted.is_none() && table::is_lookalike(&head) {
        Err(ReadError::Lookalike)
    } else {
        list::detect(&head, wanted)
    };
    let (format, shape) = match (found, wanted) {
        (Ok((format, _)), Some(wanted)) if format != wanted => return Err(ReadError::NotFormat(wanted)),
        (Err(ReadError::UnknownFormat), Some(wanted)) => return Err(ReadError::NotFormat(wanted)),
        (found, _) => found?,
    };
    let mut above_data = head.lines().take_while(|line| !shape.is_record(line));
    let is_restricted = above_data.any(|line| tlp::has_restricted_marking(line.text));
    Ok(Detected { format, shape, is_restricted })
}

impl Shape {
    /// Whether a line is data, as opposed to a banner, title, comment or header.
    fn is_record(&self, line: &Line) -> bool {
        !is_comment(line.text)
            && match self {
                Self::Table(header) => line.number > header.line && table::is_row(line.text, header),
                Self::List(_) => list::is_record(values::trim(line.text)),
                Self::JsonLines(_) | Self::JsonDocument(_) => line.text.trim_start().starts_with(['{', '[']),
            }
    }
}

/// Whether a file of context records is JSON lines, as opposed to a JSON document.
pub fn context_is_one_a_line(text: &mut Text) -> Result<bool, ReadError> {
    let head = Head::read(text)?;
    match json::lines_layout(&head, Some(Format::Native)) {
        Some(_) => Ok(true),
        None if head.starts_json() => Ok(false),
        None => Err(ReadError::ContextNotJson),
    }
}

/// The start of a file.
struct Head(String);

impl Head {
    /// Refuses a blank file and a web page.
    fn read(text: &mut Text) -> Result<Self, ReadError> {
        let bytes = text.peek(HEAD_BYTES)?;
        let is_whole_file = bytes.len() < HEAD_BYTES;
        let head = Self(String::from_utf8_lossy(bytes).into_owned());
        if is_whole_file && head.lines().next().is_none() {
            return Err(ReadError::Empty);
        }
        let starts_with_tag = head.sample().next().is_some_and(|line| line.text.trim_start().starts_with('<'));
        if starts_with_tag || head.sample().any(|line| is_web_page(line.text)) {
            return Err(ReadError::WebPage);
        }
        Ok(head)
    }

    /// The lines that are not blank.
    fn lines(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        let lines = self.0.split_inclusive('\n').zip(1..).filter(|(text, _)| !values::trim(text).is_empty());
        lines.map(|(text, number)| Line { number, text: text.trim_end_matches('\n'), is_ended: text.ends_with('\n') })
    }

    fn sample(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        self.lines().filter(|line| !is_comment(line.text)).take(SAMPLE_LINES)
    }

    /// The comments at the top, which a spreadsheet may have put in quotes.
    fn banner(&self) -> impl Iterator<Item = &str> {
        self.lines().map(|line| line.text).take_while(|text| is_comment(text.trim_start_matches(['"', ',', '\t'])))
    }

    /// A bracket also opens `[Adblock Plus]` and `[2001:db8::1]`.
    fn starts_json(&self) -> bool {
        self.sample().next().map(|line| line.text.trim()).is_some_and(|line| match line.strip_prefix('[') {
            Some(rest) => rest.is_empty() || rest.trim_start().starts_with(['{', '[', ']', '"']),
            None => line.starts_with('{'),
        })
    }
}
