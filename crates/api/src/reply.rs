//! An answer's body, and the headers that every answer has.

use bytes::Bytes;
use hostintel_export::Json;
use hyper::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, VARY, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{HeaderMap, Response, StatusCode};

use crate::coding::Coding;
use crate::error::ApiError;
use crate::request_id::X_REQUEST_ID;

/// A smaller body fits in one packet either way.
const LEAST_TO_COMPRESS: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct Reply {
    pub status: StatusCode,
    pub header: Option<(HeaderName, &'static str)>,
    pub coding: Coding,
    pub body: Bytes,
}

impl Reply {
    pub fn plain(json: Json) -> Self {
        Self::ok(json.into_bytes(), Coding::Identity)
    }

    pub fn compressed(json: Json, coding: Coding) -> Result<Self, ApiError> {
        let plain = json.into_bytes();
        let coding = if plain.len() < LEAST_TO_COMPRESS { Coding::Identity } else { coding };
        let body = coding.encode(plain).map_err(|error| {
            tracing::error!(%error, "cannot compress an answer");
            ApiError::Internal
        })?;
        Ok(Self::ok(body, coding))
    }

    fn ok(mut body: Vec<u8>, coding: Coding) -> Self {
        // The cache counts a body's length, so a body must not hold more.
        if body.len() >= LEAST_TO_COMPRESS {
            body.shrink_to_fit();
        }
        Self { status: StatusCode::OK, header: None, coding, body: body.into() }
    }

    /// `headers` holds those that the route has added.
    pub fn into_response(self, request_id: HeaderValue, mut headers: HeaderMap) -> Response<Bytes> {
        let fixed = [
            (CONTENT_TYPE, "application/json"),
            (VARY, "Accept-Encoding"),
            // A shared cache knows nothing of `X-API-Key`, and could hand one group's answer to another.
            (CACHE_CONTROL, "no-store"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let coding = (self.coding != Coding::Identity).then(|| (CONTENT_ENCODING, self.coding.token()));
        for (name, value) in fixed.into_iter().chain(coding).chain(self.header) {
            headers.insert(name, HeaderValue::from_static(value));
        }
        headers.insert(X_REQUEST_ID, request_id);
        let mut response = Response::new(self.body);
        (*response.status_mut(), *response.headers_mut()) = (self.status, headers);
        response
    }
}
