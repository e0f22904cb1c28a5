use crate::Country;
use crate::word_enum;

word_enum! {
    /// A reviewer's decision. `Allow` means "allowed into the feed".
    Decision, "decision", {
        Allow = 1 "allow",
        Deny = 2 "deny",
    }
}

word_enum! {
    ReviewStatus, "review status", {
        Allow = 1 "allow",
        Deny = 2 "deny",
        Pending = 3 "pending",
        AutoAllow = 4 "auto_allow",
    }
}

/// The part of a review that shapes answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Review {
    pub decision: Decision,
    pub country: Option<Country>,
}

impl ReviewStatus {
    /// A decision wins over the guard, which is asked only when there is none.
    pub fn of(decision: Option<Decision>, is_guarded: impl FnOnce() -> bool) -> Self {
        match decision {
            Some(Decision::Allow) => Self::Allow,
            Some(Decision::Deny) => Self::Deny,
            None if is_guarded() => Self::Pending,
            None => Self::AutoAllow,
        }
    }

    pub fn is_published(self) -> bool {
        matches!(self, Self::Allow | Self::AutoAllow)
    }
}
