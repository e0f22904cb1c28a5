//! CIRCL and DNSDB. No error repeats a URL or a reply's text, and no redirect is followed, so the key stays put.

use std::io::Read;
use std::time::Duration;

use hostintel_model::Host;
use hostintel_pull::http::{self, root_cause};
use reqwest::blocking::{self, RequestBuilder};
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{StatusCode, Url};

use super::records::{Layout, RecordError, Records, read_summary};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: u64 = 32 << 20;
const PAGE_RECORDS: u32 = 1000;
const MAX_PAGES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Circl,
    Dnsdb,
}

impl std::str::FromStr for Provider {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "circl" => Ok(Self::Circl),
            "dnsdb" => Ok(Self::Dnsdb),
            _ => Err("a provider is circl or dnsdb"),
        }
    }
}

impl Provider {
    pub fn default_url(self) -> &'static str {
        match self {
            Self::Circl => "https://www.circl.lu/pdns",
            Self::Dnsdb => "https://api.dnsdb.info/dnsdb/v2",
        }
    }

    pub fn default_key_variable(self) -> &'static str {
        match self {
            Self::Circl => "CIRCL_LOGIN",
            Self::Dnsdb => "DNSDB_API_KEY",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the provider's URL must be https, or http on loopback, and hold no login and no query")]
    Url,
    #[error("the key must be printable ASCII, and for CIRCL it is USER:PASSWORD")]
    Key,
    #[error("cannot set up the HTTP client: {0}")]
    Client(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error("cannot reach the provider: {0}")]
    Unreachable(String),
    #[error("the provider answered {0}; check the key, and that its quota has not expired")]
    Unauthorised(StatusCode),
    #[error("the provider answered {status}: its quota or its rate limit is reached")]
    Throttled { status: StatusCode, retry_after: Option<u64> },
    #[error("the provider answered {0}")]
    Status(StatusCode),
    #[error("the provider's reply is cut off: {0}")]
    CutOff(String),
    #[error("the provider's reply is unusable: {0}")]
    Reply(RecordError),
    #[error("the host has more records than the provider gives")]
    Limited,
    #[error("the request was not permitted")]
    NotPermitted,
}

impl From<RecordError> for ProviderError {
    fn from(error: RecordError) -> Self {
        if matches!(error, RecordError::Limited) { Self::Limited } else { Self::Reply(error) }
    }
}

/// It blocks, so it must not be used on an async runtime's threads.
pub struct Client {
    provider: Provider,
    base: String,
    key: HeaderValue,
    http: blocking::Client,
}

impl Client {
    pub fn new(provider: Provider, url: &str, key: &str) -> Result<Self, SetupError> {
        let url = Url::parse(url).or(Err(SetupError::Url))?;
        let is_private = url.scheme() == "https" || url.scheme() == "http" && http::is_loopback(&url);
        if !is_private || url.authority().contains('@') || url.query().or(url.fragment()).is_some() {
            return Err(SetupError::Url);
        }
        let mut key = HeaderValue::try_from(key.trim()).or(Err(SetupError::Key))?;
        key.set_sensitive(true);
        if !key.to_str().is_ok_and(|key| provider != Provider::Circl || key.contains(':')) {
            return Err(SetupError::Key);
        }
        let http = http::client(&url, TIMEOUT).map_err(|error| SetupError::Client(root_cause(&error)))?;
        Ok(Self { provider, base: url.as_str().trim_end_matches('/').to_owned(), key, http })
    }

    /// The host's whole count. `permit` is called before each request, to pace it or to forbid it.
    pub fn hits(&self, host: &Host, permit: &mut dyn FnMut() -> bool) -> Result<u64, ProviderError> {
        match self.provider {
            Provider::Circl => self.circl(host, permit),
            Provider::Dnsdb => {
                let by = if host.address().is_some() { "rdata/ip" } else { "rrset/name" };
                // A limit of 0 asks for the most that the key allows.
                let request = self.http.get(format!("{}/summarize/{by}/{host}?limit=0", self.base));
                let (_, body) = send(request.header("X-API-Key", self.key.clone()), permit)?;
                Ok(read_summary(&mut &body[..])?)
            }
        }
    }

    fn circl(&self, host: &Host, permit: &mut dyn FnMut() -> bool) -> Result<u64, ProviderError> {
        let (user, password) = self.key.to_str().ok().and_then(|login| login.split_once(':')).unwrap_or_default();
        let (mut records, mut cursor) = (Records::default(), None::<HeaderValue>);
        for _ in 0..MAX_PAGES {
            let mut request = (self.http.get(format!("{}/query/{host}", self.base)))
                .basic_auth(user, Some(password))
                // Without this CIRCL resolves the name, which its owner can see.
                .header("dribble-disable-active-query", "1")
                .header("dribble-paginate-count", PAGE_RECORDS);
            if let Some(cursor) = cursor {
                request = request.header("dribble-paginate-cursor", cursor);
            }
            let (headers, body) = send(request, permit)?;
            records.read(&mut &body[..])?;
            match headers.get("x-dribble-errors").map(|errors| String::from_utf8_lossy(errors.as_bytes())) {
                Some(errors) if errors.contains("maxset") => break,
                Some(errors) if !matches!(errors.trim(), "" | "[]") => return Err(RecordError::Failed.into()),
                _ => {}
            }
            cursor = headers.get("x-dribble-cursor").filter(|cursor| !cursor.is_empty()).cloned();
            if cursor.is_none() {
                return Ok(records.totals(Layout::Swapped).get(host).copied().unwrap_or(0));
            }
        }
        Err(ProviderError::Limited)
    }
}

fn send(request: RequestBuilder, permit: &mut dyn FnMut() -> bool) -> Result<(HeaderMap, Vec<u8>), ProviderError> {
    if !permit() {
        return Err(ProviderError::NotPermitted);
    }
    let response = request.header(ACCEPT, "application/x-ndjson").timeout(TIMEOUT).send();
    let response = response.map_err(|error| ProviderError::Unreachable(root_cause(&error.without_url())))?;
    let (status, headers) = (response.status(), response.headers().clone());
    match status.as_u16() {
        200 => {}
        401 | 403 => return Err(ProviderError::Unauthorised(status)),
        402 | 429 | 503 => {
            let retry_after = headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            return Err(ProviderError::Throttled { status, retry_after });
        }
        _ => return Err(ProviderError::Status(status)),
    }
    let mut body = Vec::new();
    match response.take(MAX_REPLY_BYTES).read_to_end(&mut body) {
        Ok(length) if (length as u64) < MAX_REPLY_BYTES => Ok((headers, body)),
        Ok(_) => Err(ProviderError::Limited),
        Err(error) => Err(ProviderError::CutOff(root_cause(&error))),
    }
}
