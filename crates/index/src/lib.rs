//! The immutable snapshot that answers every request, and every rule for rows, windows, filters and deltas.
//!
//! A [`Snapshot`] is changed through an [`Editor`], which makes a new one that shares all that it did not touch.
//!
//! This crate is internal: its interface may change in any release.

mod activity;
mod context;
mod delta;
mod editor;
mod families;
mod filter;
mod hosts;
mod leaf;
mod names;
mod parents;
mod postings;
mod record;
mod reports;
mod retime;
mod row;
mod select;
mod shared_vec;
mod snapshot;
#[cfg(test)]
mod tests;
mod timeline;

pub use activity::groups_that_see;
pub use context::RowContext;
pub use delta::Delta;
pub use editor::{ContextWrite, Editor};
pub use filter::{ContextFilter, Filter};
pub use parents::{Coverage, Exception};
pub use postings::{Field, Postings};
pub use reports::{HistoryEntry, Stats};
pub use row::{Row, Sample, Slot};
pub use select::{Question, Selection};
pub use snapshot::{Snapshot, Version};
