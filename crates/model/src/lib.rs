//! The words of hostintel, as types that cannot hold a bad value. No I/O and no clock.
//!
//! This crate is internal: its interface may change in any release.

mod context;
mod family;
mod group;
mod guard;
mod host;
mod key;
mod locator;
mod review;
mod sighting;
mod text;
mod time;
mod window;
mod word;

pub use context::{BLOCK_DAYS, Context, ContextUpdate, Country, CountryError, DnsStatus, InfraType, Patch};
pub use family::{Catalogue, CatalogueError, Family, FamilyEntry, Label, LabelError};
pub use group::{Group, Groups, SourceLabel};
pub use guard::{BuiltInGroup, Guard, Hold, Rule, RuleChange, RuleError, built_in_groups, is_tenant};
pub use host::{Host, HostError};
pub use key::{ApiKey, Grant, KeyHash};
pub use locator::{Locator, LocatorError};
pub use review::{Decision, Review, ReviewStatus};
pub use sighting::{
    Confidence, FeedName, FeedPolicy, FeedType, Marks, Port, Report, Sha256, Sighting, SourceKind, ValueError,
};
pub use text::printable;
pub use time::{Clock, DAY_SECONDS, Day, Time, TimeError, parse_timestamp};
pub use window::{DEFAULT_WINDOW_DAYS, MAX_WINDOW_DAYS, Window, WindowError, parse_bound};
pub use word::UnknownWord;
