//! The private parsers, for the targets in `fuzz/`.

pub use crate::batch::judge_list;
pub use crate::providers::abuse_ch::oldest_if_full;
pub use crate::providers::triage_reply::{Page, marked_private};
pub use crate::redirect::target as redirect_target;
pub use crate::reply::retry_after;
pub use crate::zone::Zone;
