//! A reply with status 200, and making sure that its body arrives whole.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, UNIX_EPOCH};

use flate2::read::MultiGzDecoder;
use hostintel_model::Time;
use reqwest::blocking::Response;
use reqwest::header::{self, HeaderMap, HeaderName};
use serde::{Deserialize, Serialize};

use crate::http::root_cause;
use crate::{Limits, PullError};

const BUFFER_BYTES: usize = 64 << 10;
/// For a reply that is held in memory: an API's page, or one sandbox report.
const MOST_BYTES_IN_MEMORY: u64 = 32 << 20;
const LONGEST_VALIDATOR: usize = 512;

/// What lets a server say that a document has not changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

impl Validators {
    pub fn conditions(&self) -> HeaderMap {
        let conditions = [(header::IF_NONE_MATCH, &self.etag), (header::IF_MODIFIED_SINCE, &self.last_modified)];
        conditions.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?))).collect()
    }
}

pub(crate) struct Reply {
    response: Response,
    limits: Limits,
    started: Instant,
    cancelled: Arc<AtomicBool>,
}

impl Reply {
    pub fn new(response: Response, limits: Limits, started: Instant, cancelled: Arc<AtomicBool>) -> Self {
        Self { response, limits, started, cancelled }
    }

    pub fn validators(&self, may_keep: impl Fn(&str) -> bool) -> Validators {
        let headers = self.response.headers();
        let kept = |name| header_text(headers, name).filter(|text| text.len() <= LONGEST_VALIDATOR && may_keep(text));
        // A document that changed in this very second may change again under the same date.
        let last_modified = kept(&header::LAST_MODIFIED).filter(|&date| Some(date) != kept(&header::DATE));
        Validators { etag: kept(&header::ETAG).map(str::to_owned), last_modified: last_modified.map(str::to_owned) }
    }

    pub fn bytes(mut self) -> Result<Vec<u8>, PullError> {
        let mut body = Vec::new();
        self.limits.bytes = self.limits.bytes.min(MOST_BYTES_IN_MEMORY);
        self.save(&mut body).map(|()| body)
    }

    pub fn save(mut self, output: &mut dyn Write) -> Result<(), PullError> {
        let (headers, limit) = (self.response.headers(), self.limits.bytes);
        let is_gzip = match header_text(headers, &header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
            Some("gzip" | "x-gzip") => true,
            Some("br" | "zstd" | "deflate" | "compress") => {
                return Err(PullError::Unexpected("its encoding is not gzip"));
            }
            _ => false,
        };
        let is_framed =
            is_gzip || headers.contains_key(header::CONTENT_LENGTH) || headers.contains_key(header::TRANSFER_ENCODING);
        if self.response.content_length() > Some(limit) {
            return Err(PullError::TooLarge(limit));
        }
        let mut body: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(&mut self)) } else { Box::new(&mut self) };
        let (mut buffer, mut size, mut start, mut last) = (vec![0; BUFFER_BYTES], 0, Vec::<u8>::new(), b'\n');
        loop {
            let length = body.read(&mut buffer).map_err(|error| {
                error.downcast().unwrap_or_else(|other: io::Error| PullError::CutOff(root_cause(&other)))
            })?;
            let chunk @ [.., end] = &buffer[..length] else { break };
            (size, last) = (size + length as u64, *end);
            if size > limit {
                return Err(PullError::TooLarge(limit));
            }
            start.extend(chunk.iter().take(2 - start.len()));
            output.write_all(chunk).map_err(PullError::Scratch)?;
        }
        if is_framed || looks_whole(&start, last) {
            return Ok(());
        }
        Err(PullError::CutOff("the reply states no length, and ends in the middle of a line".to_owned()))
    }
}

/// The body as it was sent, within the time limits.
impl Read for Reply {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other(PullError::Cancelled));
        }
        if self.started.elapsed() > self.limits.total {
            return Err(io::Error::other(PullError::TooSlow(self.limits.total)));
        }
        self.response.read(buffer).map_err(|error| {
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<reqwest::Error>());
            let is_timeout = cause.is_some_and(reqwest::Error::is_timeout);
            if is_timeout { io::Error::other(PullError::Stalled(self.limits.idle)) } else { error }
        })
    }
}

/// A reply that ends when its connection does may have been cut anywhere, and `shop.example.co` is somebody else's
/// name. Archives, JSON and markup show a cut by themselves. A NUL is the second half of a UTF-16 newline.
fn looks_whole(start: &[u8], last: u8) -> bool {
    matches!(start, [0x1f, 0x8b] | b"PK" | [b'{' | b'<', ..]) || matches!(last, b'\n' | b'\r' | b']' | b'}' | 0)
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// In seconds. A date is measured against the server's own clock, if it gives that.
pub fn retry_after(headers: &HeaderMap, now: Time) -> Option<u64> {
    let date = |name| {
        let time = httpdate::parse_http_date(header_text(headers, name)?).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    let until_date =
        || Some(date(&header::RETRY_AFTER)?.saturating_sub(date(&header::DATE).unwrap_or(now.unix().into())));
    header_text(headers, &header::RETRY_AFTER)?.parse().ok().or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_retry_after_as_seconds_or_a_date() {
        let now = "2026-12-01T10:00:00Z".parse().unwrap();
        let cases = [
            ("120", None, Some(120)),
            ("Tue, 01 Dec 2026 10:05:00 GMT", None, Some(300)),
            ("Tue, 01 Dec 2026 10:05:00 GMT", Some("Tue, 01 Dec 2026 10:04:00 GMT"), Some(60)),
            ("Tue, 01 Dec 2026 09:00:00 GMT", None, Some(0)),
            ("-5", None, None),
            ("soon", None, None),
        ];
        for (value, date, expected) in cases {
            let mut headers = HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())]);
            headers.extend(date.map(|date| (header::DATE, date.parse().unwrap())));
            assert_eq!(retry_after(&headers, now), expected, "{value}");
        }
    }
}
