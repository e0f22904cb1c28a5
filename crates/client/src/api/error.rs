//! Why a request failed. No message holds the key.

use std::time::Duration;

use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("set HOSTINTEL_KEY to an API key")]
    Key,
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    #[error("the server did not finish its answer in time (--timeout is {} seconds)", .0.as_secs())]
    Timeout(Duration),
    #[error("the server answered {status}{}", message.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    Status { status: StatusCode, message: Option<String> },
    #[error("the server answered {0}; a redirect is never followed, so give --url the final address")]
    Redirect(StatusCode),
    #[error("the answer is cut off: {0}")]
    CutOff(String),
    #[error("the answer is larger than the limit of {} GiB", .0 >> 30)]
    TooLarge(u64),
    #[error("the answer is not hostintel's: {0}")]
    Unexpected(&'static str),
}
