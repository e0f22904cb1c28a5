use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostintel_index::Snapshot;
use hostintel_model::{Grant, KeyHash, Time};
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderName};

use crate::error::ApiError;

pub(crate) const X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");

/// `takes_basic` is for the routes that appliances fetch, many of which can send nothing but HTTP Basic.
pub(crate) fn authenticate<'a>(
    headers: &HeaderMap,
    snapshot: &'a Snapshot,
    now: Time,
    takes_basic: bool,
) -> Result<&'a Grant, ApiError> {
    let key = presented_key(headers, takes_basic).ok_or(ApiError::MissingKey { takes_basic })?;
    snapshot.grant(&key).filter(|grant| !grant.is_expired(now)).ok_or(ApiError::BadKey { takes_basic })
}

fn presented_key(headers: &HeaderMap, takes_basic: bool) -> Option<KeyHash> {
    let hash = |key: &[u8]| Some(key.trim_ascii()).filter(|key| !key.is_empty()).map(KeyHash::of);
    let credentials = |scheme: &str| {
        let (given, rest) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked(scheme.len() + 1)?;
        given.trim_ascii_end().eq_ignore_ascii_case(scheme.as_bytes()).then_some(rest.trim_ascii())
    };
    let password = || {
        let pair = BASE64_STANDARD.decode(credentials("Basic").filter(|_| takes_basic)?).ok()?;
        hash(pair.splitn(2, |&byte| byte == b':').nth(1)?)
    };
    credentials("Bearer").and_then(hash).or_else(|| hash(headers.get(X_API_KEY)?.as_bytes())).or_else(password)
}
