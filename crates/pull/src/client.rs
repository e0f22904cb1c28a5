//! Requests to one source: its credential, redirects, proxies and time limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hostintel_model::Time;
use percent_encoding::percent_decode_str;
use reqwest::blocking::{self, Response};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use crate::connections::Connections;
use crate::reply::{Reply, Validators, header_text, retry_after};
use crate::zone::Zone;
use crate::{Batch, Key, PullError, Round, Source, providers, redirect};

const MOST_REDIRECTS: usize = 5;

/// What one request may cost.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The longest silence, before the reply's head or within its body.
    pub idle: Duration,
    pub total: Duration,
    /// Of the body, after any `Content-Encoding` is undone.
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let [idle, total] = [30, 15 * 60].map(Duration::from_secs);
        Self { idle, total, bytes: 1 << 30 }
    }
}

/// Pulls one source. It blocks, so it must not be used on an async runtime's threads.
pub struct Client {
    pub(crate) source: Source,
    /// With the key in it, unless that is a password.
    pub(crate) url: Url,
    pub(crate) key: Option<Key>,
    credential: HeaderMap,
    limits: Limits,
    cancelled: Arc<AtomicBool>,
    connections: Connections,
}

impl Client {
    /// Setting `cancelled` ends a round at its next read.
    pub fn new(source: Source, mut key: Option<Key>, limits: Limits, cancelled: Arc<AtomicBool>) -> Self {
        let mut url = source.url_with(key.as_ref());
        let login = take_login(&mut url);
        let credential = key.as_mut().and_then(|key| match (login, source.key_header()) {
            (Some(login), _) => {
                key.also_sent_as(&login);
                Some((header::AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(login))))
            }
            _ if source.has_placeholder() => None,
            (None, Some(name)) => Some((name, key.reveal().to_owned())),
            (None, None) => Some((header::AUTHORIZATION, format!("Bearer {}", key.reveal()))),
        });
        let credential = credential.and_then(sensitive).into_iter().collect();
        Self { source, url, key, credential, limits, cancelled, connections: Connections::new(limits.idle) }
    }

    /// Fetches what is new since the round's place.
    pub fn fetch(&mut self, round: &Round) -> Result<Batch, PullError> {
        providers::fetch(self, round)
    }

    /// Every message about a pull passes through this before it is shown or stored.
    pub fn redact(&self, message: &str) -> String {
        self.key.as_ref().map_or_else(|| message.to_owned(), |key| key.redact(message))
    }

    /// Whether a server's text holds the key, and so must not be kept.
    pub(crate) fn is_echo(&self, text: &str) -> bool {
        self.key.as_ref().is_some_and(|key| key.appears_in(text))
    }

    pub(crate) fn get(&mut self, url: Url, now: Time) -> Result<Reply, PullError> {
        self.send(url, HeaderMap::new(), None, now)
    }

    pub(crate) fn post_json(&mut self, url: Url, json: String, now: Time) -> Result<Reply, PullError> {
        self.send(url, HeaderMap::new(), Some(json), now)
    }

    /// `None` if the document still has the `known` validators. Otherwise they become those of the reply.
    pub(crate) fn get_if_changed(
        &mut self,
        url: Url,
        known: &mut Validators,
        now: Time,
    ) -> Result<Option<Reply>, PullError> {
        match self.send(url, known.conditions(), None, now) {
            Err(error) if error.status() == Some(304) && !known.conditions().is_empty() => Ok(None),
            Err(error) => Err(error),
            Ok(reply) => {
                *known = reply.validators(|text| !self.is_echo(text));
                Ok(Some(reply))
            }
        }
    }

    /// Redirects are followed here, because reqwest would hand a custom key header to any host.
    fn send(
        &mut self,
        mut url: Url,
        headers: HeaderMap,
        mut json: Option<String>,
        now: Time,
    ) -> Result<Reply, PullError> {
        let (started, mut is_home) = (Instant::now(), true);
        // The operator's own URL may lead anywhere.
        let mut innermost = Zone::Local;
        for _ in 0..=MOST_REDIRECTS {
            // Once another host has had a say, it must not steer the credential either.
            is_home &= redirect::is_home(&self.url, &url);
            let credential = if is_home { self.credential.clone() } else { HeaderMap::new() };
            let response = self.send_once(&url, innermost, [headers.clone(), credential], json.as_deref())?;
            match (response.status(), header_text(response.headers(), &header::LOCATION)) {
                (StatusCode::OK, _) => return Ok(Reply::new(response, self.limits, started, self.cancelled.clone())),
                (status, Some(location)) if matches!(status.as_u16(), 301..=303 | 307 | 308) => {
                    innermost = innermost.min(self.connections.zone_of(&url, &response));
                    url = redirect::target(&self.url, &url, innermost, location, self.key.as_ref())?;
                    json = json.filter(|_| status != StatusCode::SEE_OTHER);
                }
                (status, _) => {
                    return Err(PullError::Status { status, retry_after: retry_after(response.headers(), now) });
                }
            }
        }
        Err(PullError::Redirect("there are too many in a row"))
    }

    fn send_once(
        &mut self,
        url: &Url,
        innermost: Zone,
        headers: [HeaderMap; 2],
        json: Option<&str>,
    ) -> Result<Response, PullError> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(PullError::Cancelled);
        }
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let client = self.connections.client(url, innermost)?;
        let mut request = client.request(method, url.clone()).header(header::ACCEPT_ENCODING, "gzip");
        if let Some(json) = json {
            request = request.header(header::CONTENT_TYPE, "application/json").body(json.to_owned());
        }
        let sent = headers.into_iter().fold(request, blocking::RequestBuilder::headers).send();
        sent.map_err(|error| self.connections.failure(error))
    }
}

/// Moves `user:password` out of a URL.
fn take_login(url: &mut Url) -> Option<Vec<u8>> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).and(url.set_username("")).ok()?;
    (login != ":").then(|| percent_decode_str(&login).collect())
}

fn sensitive((name, text): (HeaderName, String)) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}
