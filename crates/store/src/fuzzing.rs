//! The private parsers, for the targets in `fuzz/`.

pub use crate::db::find_password;
pub use crate::events::repack_row;
