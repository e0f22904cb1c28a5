//! Query parameters. Each message names its parameter in snake_case, and none repeats a value.

use std::borrow::Cow;

use hostintel_model::{DEFAULT_WINDOW_DAYS, Day, Host, MAX_WINDOW_DAYS, Window, parse_bound};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::error::ApiError;

const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 5000;
const MAX_PAGE: u64 = i64::MAX.unsigned_abs();
/// Proxies refuse an answer whose headers pass a few kilobytes.
const MAX_IGNORED_BYTES: usize = 2000;
const NOT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a request asks for, checked and with its defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub host: Option<Host>,
    pub window: Window,
    pub page: u64,
    pub limit: u64,
}

/// The parameters of a request that no route has taken yet. Those with an empty value are absent.
pub(crate) struct Params<'a>(Vec<(Decoded<'a>, Decoded<'a>)>);

type Decoded<'a> = Cow<'a, [u8]>;

impl<'a> Params<'a> {
    pub fn new(query: &'a str) -> Self {
        let pairs = query.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty());
        Self(pairs.map(|(name, value)| (form_decode(name), form_decode(value))).collect())
    }

    pub fn list(&mut self, today: Day) -> Result<Query, ApiError> {
        Ok(Query {
            host: self.take(&["host"], |_, text| Host::parse(text).map_err(ApiError::invalid))?,
            window: self.window(today)?,
            page: self.take(&["page"], positive(MAX_PAGE))?.unwrap_or(1),
            limit: self.take(&["limit"], positive(MAX_LIMIT))?.unwrap_or(DEFAULT_LIMIT),
        })
    }

    /// `host` is the path segment, still percent-encoded.
    pub fn lookup(&mut self, host: &str, today: Day) -> Result<Query, ApiError> {
        let host = Host::parse(utf8("host", &Cow::from(percent_decode_str(host)))?).map_err(ApiError::invalid)?;
        Ok(Query { host: Some(host), window: self.window(today)?, page: 1, limit: 1 })
    }

    fn window(&mut self, today: Day) -> Result<Window, ApiError> {
        let bound = |name: &str, text: &str| {
            let expected = "a date such as 2026-12-01, or an RFC 3339 timestamp such as 2026-12-01T10:00:00Z";
            parse_bound(text).ok_or_else(|| ApiError::Invalid(format!("{name} must be {expected}")))
        };
        let days = self.take(&["window_days", "windowDays"], positive(MAX_WINDOW_DAYS.into()))?;
        match (self.take(&["start_at", "startAt"], bound)?, self.take(&["end_at", "endAt"], bound)?) {
            (Some(start), Some(end)) => Window::between(start, end),
            (None, None) => Window::last_days(days.map_or(DEFAULT_WINDOW_DAYS, |days| days as u32), today),
            _ => return Err(ApiError::invalid("start_at and end_at must be sent together")),
        }
        .map_err(ApiError::invalid)
    }

    /// Removes a parameter under all its spellings, of which the first is the one that messages use.
    fn take<T: PartialEq>(
        &mut self,
        spellings: &[&str],
        parse: impl Fn(&str, &str) -> Result<T, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        let (name, mut found) = (spellings[0], None);
        for (_, text) in self.0.extract_if(.., |(given, _)| spellings.iter().any(|name| name.as_bytes() == &**given)) {
            let value = parse(name, utf8(name, &text)?)?;
            if found.as_ref().is_some_and(|earlier| *earlier != value) {
                return Err(ApiError::Invalid(format!("{name} is given more than once, with different values")));
            }
            found = Some(value);
        }
        Ok(found)
    }

    /// The distinct names that are left, percent-encoded and joined by commas, as far as a header has room.
    pub fn ignored(&self) -> Option<String> {
        let mut names = String::new();
        for (name, _) in self.0.iter().filter(|(name, _)| !name.is_empty()) {
            let name = percent_encode(name, NOT_UNRESERVED).to_string();
            if names.len() + name.len() < MAX_IGNORED_BYTES && !names.split(',').any(|listed| listed == name) {
                names.extend([if names.is_empty() { "" } else { "," }, &name]);
            }
        }
        (!names.is_empty()).then_some(names)
    }
}

fn form_decode(text: &str) -> Decoded<'_> {
    if text.contains('+') {
        percent_decode_str(&text.replace('+', " ")).collect()
    } else {
        percent_decode_str(text).into()
    }
}

fn utf8<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str, ApiError> {
    str::from_utf8(bytes).map_err(|_| ApiError::Invalid(format!("{name} is not valid UTF-8")))
}

fn positive(most: u64) -> impl Fn(&str, &str) -> Result<u64, ApiError> {
    move |name, text| {
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
        match text.parse() {
            Ok(number) if is_number && (1..=most).contains(&number) => Ok(number),
            Ok(1..) | Err(_) if is_number => Err(ApiError::Invalid(format!("{name} must be {most} or less"))),
            _ => Err(ApiError::Invalid(format!("{name} must be a positive whole number"))),
        }
    }
}
