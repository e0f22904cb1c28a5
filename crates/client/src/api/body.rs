//! An answer's body, which either ends where the server meant it to or gives an error.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use hostintel_pull::http::root_cause;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};

use super::{ApiError, header_text};

/// After decompression. It keeps an endless answer from filling the disk.
const MOST_BYTES: u64 = 8 << 30;

pub(crate) struct Body {
    decoded: Box<dyn Read>,
    size: u64,
}

impl Body {
    pub(super) fn new(response: Response, started: Instant, timeout: Duration) -> Result<Self, ApiError> {
        let lower_case = |name| header_text(&response, name).map(str::to_ascii_lowercase);
        let is_gzip = match lower_case(CONTENT_ENCODING).as_deref() {
            Some("gzip" | "x-gzip") => true,
            Some("identity") | None => false,
            Some(_) => return Err(ApiError::Unexpected("it has an encoding that was not asked for")),
        };
        let is_chunked = lower_case(TRANSFER_ENCODING).is_some_and(|codings| codings.ends_with("chunked"));
        if !(is_gzip || is_chunked || response.headers().contains_key(CONTENT_LENGTH)) {
            return Err(ApiError::Unexpected("it states no length, so it could be cut off without a sign"));
        }
        let sent = Timed { response, started, timeout };
        Ok(Self { decoded: if is_gzip { Box::new(MultiGzDecoder::new(sent)) } else { Box::new(sent) }, size: 0 })
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoded.read(buffer)?;
        self.size += length as u64;
        if self.size > MOST_BYTES { Err(io::Error::other(ApiError::TooLarge(MOST_BYTES))) } else { Ok(length) }
    }
}

impl ApiError {
    /// What an error from reading a [`Body`] means.
    pub(crate) fn from_body(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other: io::Error| Self::CutOff(root_cause(&other)))
    }
}

/// The HTTP client limits each wait. This limits their sum, against a server that sends a byte now and then.
struct Timed {
    response: Response,
    started: Instant,
    timeout: Duration,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.response.read(buffer);
        if self.started.elapsed() >= self.timeout {
            Err(io::Error::other(ApiError::Timeout(self.timeout)))
        } else {
            read
        }
    }
}
