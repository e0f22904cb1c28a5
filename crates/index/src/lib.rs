//! The immutable snapshot that answers every request, and every rule for rows and windows.
//!
//! A [`Snapshot`] is changed through an [`Editor`], which makes a new one that shares all that it did not touch.
//!
//! This crate is internal: its interface may change in any release.

mod activity;
mod editor;
mod families;
mod hosts;
mod row;
mod snapshot;
#[cfg(test)]
mod tests;
mod timeline;

pub use activity::groups_that_see;
pub use editor::Editor;
pub use row::{Row, Sample, Slot};
pub use snapshot::{Selection, Snapshot, Version};
