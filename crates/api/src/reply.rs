//! An answer's body, and the headers that every answer has.

use bytes::Bytes;
use hostintel_export::Json;
use hyper::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, VARY, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{HeaderMap, Response, StatusCode};

use crate::Body;
use crate::coding::Coding;
use crate::error::ApiError;
use crate::request_id::X_REQUEST_ID;

pub(crate) const JSON: &str = "application/json";
/// A smaller body fits in one packet either way.
const LEAST_TO_COMPRESS: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct Reply<B = Bytes> {
    pub status: StatusCode,
    pub media_type: &'static str,
    pub header: Option<(HeaderName, &'static str)>,
    pub coding: Coding,
    pub body: B,
}

impl Reply {
    pub fn plain(json: Json) -> Self {
        Self::ok(JSON, Coding::Identity, json.into_bytes().into())
    }

    pub fn compressed(json: Json, coding: Coding) -> Result<Self, ApiError> {
        let plain = json.into_bytes();
        if plain.len() < LEAST_TO_COMPRESS {
            return Ok(Self::ok(JSON, Coding::Identity, plain.into()));
        }
        // The cache counts a body's length, so a body must not hold more.
        Ok(Self::ok(JSON, coding, coding.encode(plain)?.into_boxed_slice().into()))
    }
}

impl<B> Reply<B> {
    pub fn ok(media_type: &'static str, coding: Coding, body: B) -> Self {
        Self { status: StatusCode::OK, media_type, header: None, coding, body }
    }

    /// `headers` holds those that the route has added.
    pub fn into_response(self, request_id: HeaderValue, mut headers: HeaderMap) -> Response<B> {
        let fixed = [
            (CONTENT_TYPE, self.media_type),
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

impl From<Reply> for Reply<Body> {
    fn from(Reply { status, media_type, header, coding, body }: Reply) -> Self {
        Self { status, media_type, header, coding, body: body.into() }
    }
}
