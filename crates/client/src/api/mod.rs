//! Requests to one server, for one group.

mod body;
mod error;
mod matching;
mod server_url;

use std::io::Read;
use std::time::{Duration, Instant};

use hostintel_model::Group;
use hostintel_pull::Key;
use hostintel_pull::http::{self, root_cause};
use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{self, AsHeaderName, HeaderValue};
use url::Url;

use self::body::Body;
pub use self::error::ApiError;
pub use self::matching::Listed;
pub use self::server_url::{ServerUrl, UrlError, parse_parameters};

pub const KEY_VARIABLE: &str = "HOSTINTEL_KEY";

/// A server that is still loading says when to come back. A longer wait is left to the next run.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);
const MOST_RETRIES: usize = 3;
const LONGEST_ETAG: usize = 512;
const MOST_ERROR_BYTES: u64 = 16 << 10;
const LONGEST_MESSAGE: usize = 300;

/// It blocks, so it must not be used on an async runtime's threads.
pub struct Api {
    http: Client,
    server: ServerUrl,
    group: Group,
    key: Key,
    authorization: HeaderValue,
    timeout: Duration,
}

/// An export whose body is yet to be read.
pub(crate) struct Export {
    pub etag: Option<String>,
    /// How many rows matched, before the format left any out.
    pub total_rows: Option<u64>,
    pub body: Body,
}

impl Api {
    /// `timeout` is the time that the server has for each answer.
    pub fn new(server: ServerUrl, group: Group, secret: &str, timeout: Duration) -> Result<Self, ApiError> {
        let key = Key::new(secret).ok_or(ApiError::Key)?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", secret.trim())).or(Err(ApiError::Key))?;
        authorization.set_sensitive(true);
        let http = http::client(server.root(), timeout).map_err(|error| ApiError::Unreachable(root_cause(&error)))?;
        Ok(Self { http, server, group, key, authorization, timeout })
    }

    pub(crate) fn url(&self, route: &str, parameters: &[(String, String)]) -> Url {
        self.server.route(route, self.group, parameters)
    }

    /// `None` if the export still has the `known` ETag.
    pub(crate) fn export(&self, url: &Url, known: Option<&str>) -> Result<Option<Export>, ApiError> {
        let known = known.and_then(|etag| HeaderValue::from_str(etag).ok());
        let (response, started) = self.send(|| {
            let request = self.http.get(url.clone());
            known.iter().fold(request, |request, etag| request.header(header::IF_NONE_MATCH, etag))
        })?;
        if response.status() == StatusCode::NOT_MODIFIED && known.is_some() {
            return Ok(None);
        }
        let etag = header_text(&response, header::ETAG)
            .filter(|etag| etag.len() <= LONGEST_ETAG && !self.key.appears_in(etag))
            .map(str::to_owned);
        let total_rows = header_text(&response, "x-total-rows").and_then(|count| count.parse().ok());
        Ok(Some(Export { etag, total_rows, body: self.body(response, started)? }))
    }

    /// Returns the answer's head, and when the request was sent.
    fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<(Response, Instant), ApiError> {
        let mut retries = 0;
        loop {
            let started = Instant::now();
            let request = request().header(header::AUTHORIZATION, &self.authorization);
            let response = request.header(header::ACCEPT_ENCODING, "gzip").send().map_err(|error| {
                if error.is_timeout() && !error.is_connect() {
                    ApiError::Timeout(self.timeout)
                } else {
                    ApiError::Unreachable(self.key.redact(&root_cause(&error.without_url())))
                }
            })?;
            match retry_wait(&response) {
                Some(wait) if retries < MOST_RETRIES => std::thread::sleep(wait),
                _ => return Ok((response, started)),
            }
            retries += 1;
        }
    }

    /// The body of a 200. Any other status is an error.
    fn body(&self, response: Response, started: Instant) -> Result<Body, ApiError> {
        let status = response.status();
        if status.is_redirection() && response.headers().contains_key(header::LOCATION) {
            return Err(ApiError::Redirect(status));
        }
        let is_page = header_text(&response, header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"));
        let body = Body::new(response, started, self.timeout);
        match status {
            StatusCode::OK if is_page => Err(ApiError::Unexpected("it is a web page")),
            StatusCode::OK => body,
            _ => Err(ApiError::Status { status, message: body.ok().and_then(|body| self.error_message(body)) }),
        }
    }

    fn error_message(&self, body: Body) -> Option<String> {
        let answer: serde_json::Value = serde_json::from_reader(body.take(MOST_ERROR_BYTES)).ok()?;
        // Cutting first could leave half of an echoed key.
        let message = self.key.redact(answer["error"]["message"].as_str()?);
        Some(message.chars().take(LONGEST_MESSAGE).collect())
    }
}

fn retry_wait(response: &Response) -> Option<Duration> {
    let wait = Duration::from_secs(header_text(response, header::RETRY_AFTER)?.parse().ok()?);
    (matches!(response.status().as_u16(), 429 | 503) && wait <= LONGEST_RETRY_WAIT).then_some(wait)
}

fn header_text(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok().map(str::trim)
}
