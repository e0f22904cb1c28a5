//! The private parsers, for the targets in `fuzz/`.

pub use crate::context::packed::repack_context;
pub use crate::db::find_password;
pub use crate::events::repack_row;
