//! What a format makes of one record, before the driver applies the rules that all formats share.

use hostintel_model::{
    Catalogue, CountryError, FeedType, Host, HostError, Label, LabelError, Locator, LocatorError, Marks, Port, Sha256,
    SourceKind, Time, TimeError, UnknownWord, ValueError,
};

use crate::dates::Dates;
use crate::limits::MAX_RECORD_ENTRIES;
use crate::{Defaults, ReadOptions};

/// A longer list is far too long to store, and is not worth the memory that sorting it would take.
const MAX_SORTED_TAGS_BYTES: usize = 64 << 10;

/// What a record says of one host. `None` means that it does not say.
#[derive(Debug, Clone)]
pub struct Entry {
    pub locator: Locator,
    pub first_seen: Option<Time>,
    pub last_seen: Option<Time>,
    pub source: Option<SourceKind>,
    pub feed_type: Option<FeedType>,
    pub label: Label,
    pub sha256: Option<Sha256>,
    pub marks: Marks,
    pub edited: Option<Time>,
    /// The provider takes the host back.
    pub is_retraction: bool,
}

impl Entry {
    /// A bare host, with the port that its URL gives.
    pub fn new(locator: Locator) -> Self {
        Self {
            locator,
            first_seen: None,
            last_seen: None,
            source: None,
            feed_type: None,
            label: Label::None,
            sha256: None,
            marks: Marks::default(),
            edited: None,
            is_retraction: false,
        }
    }

    /// A bare host whose record has a field for the port. The field wins over the URL.
    pub fn with_port(locator: Locator, port: Option<Port>) -> Self {
        Self::new(Locator { port: port.or(locator.port), ..locator })
    }
}

/// The entries of the record being read, and what a format needs in order to make them. A record that adds none is
/// skipped.
pub struct Draft<'a> {
    pub entries: Vec<Entry>,
    /// The whole record is TLP amber or red, or a private sample.
    pub is_restricted: bool,
    /// The texts that name its hosts, one a line. They are parsed only if the record is rejected.
    mentions: String,
    pub dates: Dates,
    pub catalogue: &'a Catalogue,
    pub defaults: &'a Defaults,
}

impl<'a> Draft<'a> {
    pub fn new(dates: Dates, options: &'a ReadOptions) -> Self {
        let ReadOptions { catalogue, defaults, .. } = options;
        Self { entries: Vec::new(), is_restricted: false, mentions: String::new(), dates, catalogue, defaults }
    }

    pub fn start(&mut self, is_restricted: bool) {
        self.entries.clear();
        self.mentions.clear();
        self.is_restricted = is_restricted;
    }

    /// Notes a host that the record lists, before any other field has had the chance to be bad. A complete list does
    /// not lack such a host, and must not withdraw it.
    pub fn mention(&mut self, text: &str) {
        self.mentions.push_str(text);
        self.mentions.push('\n');
    }

    pub fn mentioned_hosts(&self) -> Vec<Host> {
        let read = |text: &str| match Locator::parse(text) {
            Err(LocatorError::Port) => Locator::parse(text.rsplit_once(':')?.0).ok(),
            locator => locator.ok(),
        };
        let mut hosts: Vec<Host> = self.mentions.lines().filter_map(read).map(|locator| locator.host).collect();
        hosts.dedup();
        hosts
    }

    pub fn add(&mut self, entry: Entry) -> Result<(), Fault> {
        if self.entries.len() == MAX_RECORD_ENTRIES {
            return Err(Fault::Reject(format!("record gives more than the limit of {MAX_RECORD_ENTRIES} sightings")));
        }
        self.entries.push(entry);
        Ok(())
    }

    /// `None` for an empty cell.
    pub fn time(&self, cell: &str) -> Result<Option<Time>, Fault> {
        (!cell.is_empty()).then(|| self.dates.read(cell)).transpose()
    }

    /// Tags are free text from strangers. If they cannot be stored raw, those that name a family are enough: the
    /// host must not be lost over them.
    pub fn tags(&self, list: &str) -> Label {
        let raw = (list.len() <= MAX_SORTED_TAGS_BYTES).then(|| Label::tags([list]).ok());
        raw.flatten().unwrap_or_else(|| self.family_tags(list))
    }

    /// Only the tags that name a family.
    pub fn family_tags(&self, list: &str) -> Label {
        let is_family = |tag: &&str| self.catalogue.known(tag).is_some() && !tag.contains(char::is_control);
        Label::tags(list.split(',').filter(is_family)).unwrap_or_default()
    }
}

/// Why a record gives nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// It is sound, but carries nothing for us.
    Skip,
    Reject(String),
}

impl Fault {
    pub fn reject(reason: impl ToString) -> Self {
        Self::Reject(reason.to_string())
    }
}

impl From<LocatorError> for Fault {
    fn from(error: LocatorError) -> Self {
        if error.is_other_kind() { Self::Skip } else { Self::reject(error) }
    }
}

/// Only errors whose messages never repeat the value belong here.
macro_rules! rejections {
    ($($error:ty),+) => {
        $(impl From<$error> for Fault {
            fn from(error: $error) -> Self {
                Self::reject(error)
            }
        })+
    };
}

rejections!(CountryError, HostError, LabelError, TimeError, UnknownWord, ValueError);
