//! The formats, by the names that `--format` takes.

use std::fmt;
use std::str::FromStr;

use hostintel_model::{FeedName, SourceKind, UnknownWord};

/// Whose vocabulary a file uses. Whether it is CSV or JSON is always told from the content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Native,
    ThreatFox,
    Urlhaus,
    Triage,
    Cape,
    Feodo,
    Sslbl,
    Misp,
    Stix,
    Csv,
    Maltrail,
    List,
    Hosts,
    Adblock,
}

const NAMES: [&str; Format::ALL.len()] = {
    let mut names = [""; Format::ALL.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = Format::ALL[index].as_str();
        index += 1;
    }
    names
};

impl Format {
    pub const ALL: [Self; 14] = [
        Self::Native,
        Self::ThreatFox,
        Self::Urlhaus,
        Self::Triage,
        Self::Cape,
        Self::Feodo,
        Self::Sslbl,
        Self::Misp,
        Self::Stix,
        Self::Csv,
        Self::Maltrail,
        Self::List,
        Self::Hosts,
        Self::Adblock,
    ];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::ThreatFox => "threatfox",
            Self::Urlhaus => "urlhaus",
            Self::Triage => "triage",
            Self::Cape => "cape",
            Self::Feodo => "feodo",
            Self::Sslbl => "sslbl",
            Self::Misp => "misp",
            Self::Stix => "stix",
            Self::Csv => "csv",
            Self::Maltrail => "maltrail",
            Self::List => "list",
            Self::Hosts => "hosts",
            Self::Adblock => "adblock",
        }
    }

    /// The feed that a file belongs to unless the operator names one.
    pub fn default_feed(self) -> FeedName {
        let name = if matches!(self, Self::Hosts | Self::Adblock) { Self::List } else { self }.as_str();
        name.parse().expect("a format's name is a sound feed name")
    }

    /// Whether files of this format all come from one provider, so that its default feed is that provider's own.
    pub fn is_provider(self) -> bool {
        self.provider_source().is_some()
    }

    pub(crate) fn provider_source(self) -> Option<SourceKind> {
        match self {
            Self::ThreatFox | Self::Feodo | Self::Sslbl => Some(SourceKind::ThreatFeed),
            Self::Urlhaus => Some(SourceKind::UrlFeed),
            Self::Triage | Self::Cape => Some(SourceKind::MalwareSample),
            _ => None,
        }
    }

    /// Whether a record with no time is a broken one. Dating it today would pass old data off as fresh.
    pub(crate) fn is_always_dated(self) -> bool {
        matches!(self, Self::Native | Self::ThreatFox | Self::Urlhaus | Self::Triage | Self::Cape)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Format {
    type Err = UnknownWord;

    fn from_str(text: &str) -> Result<Self, UnknownWord> {
        let known = Self::ALL.into_iter().find(|format| format.as_str().eq_ignore_ascii_case(text.trim()));
        known.ok_or(UnknownWord { what: "format", expected: &NAMES })
    }
}
