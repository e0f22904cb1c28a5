//! `/openapi.json`, and `/docs`: a page to try the API, with the files that it loads.

use std::io::Read;

use bytes::Bytes;
use flate2::read::GzDecoder;
use hyper::HeaderMap;
use hyper::header::CONTENT_SECURITY_POLICY;
use tokio::sync::OnceCell;

use crate::call::Answer;
use crate::coding::Coding;
use crate::error::ApiError;
use crate::reply::{JSON, Reply};
use crate::{Api, openapi};

/// The page holds a key, so it may reach only this origin. The style sheet's icons are `data:` URLs.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

pub(crate) struct File {
    pub name: &'static str,
    pub media_type: &'static str,
    /// Of `content`.
    coding: Coding,
    content: &'static [u8],
    unpacked: OnceCell<Bytes>,
}

macro_rules! embed {
    (ours $name:literal, $media_type:expr) => {
        embed!($name, $media_type, Coding::Identity, concat!("../../page/", $name))
    };
    (vendored $name:literal, $media_type:expr) => {
        embed!($name, $media_type, Coding::Gzip, concat!(env!("OUT_DIR"), "/", $name, ".gz"))
    };
    ($name:literal, $media_type:expr, $coding:expr, $path:expr) => {
        File {
            name: $name,
            media_type: $media_type,
            coding: $coding,
            content: include_bytes!($path),
            unpacked: OnceCell::const_new(),
        }
    };
}

pub(crate) static PAGE: File = embed!(ours "index.html", "text/html; charset=utf-8");
pub(crate) static PAGE_FILES: [File; 4] = [
    embed!(ours "start.js", JAVASCRIPT),
    embed!(vendored "swagger-ui-bundle.js", JAVASCRIPT),
    embed!(vendored "swagger-ui.css", "text/css; charset=utf-8"),
    embed!(vendored "swagger-ui-license.txt", "text/plain; charset=utf-8"),
];

pub async fn file(api: &Api, file: &'static File, request: &HeaderMap) -> Answer {
    let unpack = || {
        let mut plain = Vec::new();
        GzDecoder::new(file.content).read_to_end(&mut plain)?;
        Ok(plain.into())
    };
    let (coding, body) = match file.coding == Coding::Identity || file.coding.is_accepted(request) {
        true => (file.coding, Bytes::from_static(file.content)),
        false => (Coding::Identity, file.unpacked.get_or_try_init(|| api.workers.run(unpack)).await?.clone()),
    };
    Ok(Reply { header: Some((CONTENT_SECURITY_POLICY, POLICY)), ..Reply::ok(file.media_type, coding, body.into()) })
}

/// Each form is made once, so a caller with no key cannot make the server work.
pub async fn document(request: &HeaderMap) -> Answer {
    static PLAIN_AND_GZIPPED: OnceCell<(Bytes, Bytes)> = OnceCell::const_new();
    let make = async || {
        let plain = openapi::document().await?.to_string().into_bytes();
        Ok::<_, ApiError>((plain.clone().into(), Coding::Gzip.encode(plain)?.into()))
    };
    let (plain, gzipped) = PLAIN_AND_GZIPPED.get_or_try_init(make).await?;
    let (coding, body) =
        if Coding::Gzip.is_accepted(request) { (Coding::Gzip, gzipped) } else { (Coding::Identity, plain) };
    Ok(Reply::ok(JSON, coding, body.clone().into()))
}
