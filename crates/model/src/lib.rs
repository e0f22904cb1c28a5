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
mod log;
mod review;
mod sighting;
mod text;
mod time;
mod window;
mod word;

pub use context::{
    BLOCK_DAYS, Context, ContextUpdate, Country, CountryError, DnsStatus, InfraType, Patch, recent_blocks,
};
pub use family::{Catalogue, CatalogueError, Family, FamilyEntry, Label, LabelError};
pub use group::{Group, Groups, SourceLabel};
pub use guard::{BuiltInGroup, Guard, Hold, Rule, RuleChange, RuleError, built_in_groups, is_tenant};
pub use host::{Host, HostError, HostRef, HostType, name_and_ancestors, normalise_labels};
pub use key::{ApiKey, Grant, KeyHash};
pub use locator::{Locator, LocatorError};
pub use log::{CURSOR_DAYS, Evidence, LogEntry, Repeated, Replaced};
pub use review::{Decision, Review, ReviewStatus};
pub use sighting::{
    Confidence, FeedName, FeedPolicy, FeedType, Marks, Port, Report, Sha256, Sighting, SourceKind, ValueError,
};
pub use text::printable;
pub use time::{Clock, DAY_SECONDS, Day, Time, TimeError, parse_timestamp};
pub use window::{DEFAULT_WINDOW_DAYS, MAX_WINDOW_DAYS, Window, WindowError, parse_bound};
pub use word::{UnknownWord, same_word};

/// Changes whenever a release may read the same store differently: its version, catalogue or built-in guard.
pub fn built_in_policy() -> i64 {
    use sha2::Digest;
    static POLICY: std::sync::LazyLock<i64> = std::sync::LazyLock::new(|| {
        let parts = [env!("CARGO_PKG_VERSION"), family::BUILT_IN_FILE].into_iter().chain(guard::built_in_files());
        let digest = parts.fold(sha2::Sha256::new(), Digest::chain_update).finalize();
        i64::from_be_bytes(std::array::from_fn(|place| digest[place]))
    });
    *POLICY
}
