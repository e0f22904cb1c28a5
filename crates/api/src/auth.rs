use hostintel_index::Snapshot;
use hostintel_model::{Group, KeyHash, Time};
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderName};

use crate::error::ApiError;

const X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");

pub(crate) fn authorise(headers: &HeaderMap, snapshot: &Snapshot, group: Group, now: Time) -> Result<(), ApiError> {
    let key = presented_key(headers).ok_or(ApiError::MissingKey)?;
    let grant = snapshot.grant(&KeyHash::of(key)).filter(|grant| !grant.is_expired(now)).ok_or(ApiError::BadKey)?;
    if grant.groups.contains(group) { Ok(()) } else { Err(ApiError::Forbidden(group)) }
}

fn presented_key(headers: &HeaderMap) -> Option<&[u8]> {
    let bearer = headers.get(AUTHORIZATION).and_then(|value| {
        let (scheme, key) = value.as_bytes().split_at_checked("Bearer ".len())?;
        scheme.trim_ascii_end().eq_ignore_ascii_case(b"Bearer").then_some(key)
    });
    let header_key = headers.get(X_API_KEY).map(|value| value.as_bytes());
    bearer.into_iter().chain(header_key).map(<[u8]>::trim_ascii).find(|key| !key.is_empty())
}
