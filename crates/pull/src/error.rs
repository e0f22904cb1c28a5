//! Why a request, or a round, failed.

use std::io;
use std::time::Duration;

use hostintel_feeds::ReadError;
use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    #[error("the server sent nothing for {} seconds", .0.as_secs())]
    Stalled(Duration),
    #[error("the download took longer than the limit of {} seconds", .0.as_secs())]
    TooSlow(Duration),
    #[error("the download is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("the download is cut off: {0}")]
    CutOff(String),
    #[error("the server answered {status}{}", advice(*status))]
    Status { status: StatusCode, retry_after: Option<u64> },
    #[error("a redirect was not followed: {0}")]
    Redirect(&'static str),
    #[error("the reply is not as the provider documents it: {0}")]
    Unexpected(&'static str),
    #[error("the reply reads as a message and not as a list: only {entries} of {lines} lines name a host")]
    Prose { entries: u64, lines: u64 },
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("cannot write the download to a temporary file: {0}")]
    Scratch(io::Error),
    #[error("the pull was cancelled")]
    Cancelled,
}

impl PullError {
    /// How many seconds the server asked us to stay away.
    pub fn retry_after(&self) -> Option<u64> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }

    pub(crate) fn status(&self) -> Option<u16> {
        if let Self::Status { status, .. } = self { Some(status.as_u16()) } else { None }
    }

    pub(crate) fn is_missing(&self) -> bool {
        matches!(self.status(), Some(404 | 410))
    }

    /// Whether asking for a different document next would be useless or rude.
    pub(crate) fn ends_round(&self) -> bool {
        matches!(self, Self::Scratch(_) | Self::Cancelled)
            || matches!(self.status(), Some(401 | 407 | 429))
            || self.retry_after().is_some()
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "; check the key",
        404 | 410 => "; check the URL",
        _ => "",
    }
}
