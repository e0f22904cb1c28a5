//! Rows to the formats that consumers read.
//!
//! This crate is internal: its interface may change in any release.

mod json;
mod row;

pub use json::Json;
pub use row::write_row;
