//! From a request to its handler. Checks run in this order: path, method, readiness, key, group, parameters, host.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use hostintel_model::Group;
use http_body_util::BodyExt;
use hyper::header::{EXPECT, HeaderName};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Request, Response};

use crate::call::{Answer, Call};
use crate::error::ApiError;
use crate::handlers::files::{CONSOLE, DOCS, File};
use crate::handlers::{changes, docs, export, history, key, matching, rows, stats, status};
use crate::params::Params;
use crate::{Api, Body, auth};

pub(crate) const X_DATA_VERSION: HeaderName = HeaderName::from_static("x-data-version");
/// For how long the body of a refused request is discarded, so that its sender gets as far as reading why.
const LINGER: Duration = Duration::from_secs(5);

/// A request's body.
pub trait Upload: hyper::body::Body<Data = Bytes, Error: Send> + Send + Unpin + 'static {}

impl<B: hyper::body::Body<Data = Bytes, Error: Send> + Send + Unpin + 'static> Upload for B {}

#[derive(Clone, Copy)]
pub(crate) enum Route<'a> {
    Health,
    Ready,
    Document,
    Docs(&'static File),
    Console(&'static File),
    Key,
    Data(Group, DataRoute<'a>),
}

/// A host in one is still percent-encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DataRoute<'a> {
    List,
    Lookup(&'a str),
    Export,
    Changes,
    Match,
    History(&'a str),
    Stats,
}

impl DataRoute<'_> {
    pub fn takes_basic(self) -> bool {
        self == Self::Export
    }
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        if path == "/" {
            return CONSOLE.page().map(Self::Console);
        } else if let Some(name) = path.strip_prefix("/console/") {
            return CONSOLE.asset(name).map(Self::Console);
        }
        let mut segments = path.strip_prefix('/')?.split('/');
        let (group, route) = match [(); 5].map(|()| segments.next()) {
            segments if segments.contains(&Some("")) => return None,
            [Some("healthz"), None, ..] => return Some(Self::Health),
            [Some("readyz"), None, ..] => return Some(Self::Ready),
            [Some("openapi.json"), None, ..] => return Some(Self::Document),
            [Some("docs"), None, ..] => return DOCS.page().map(Self::Docs),
            [Some("docs"), Some(name), None, ..] => return DOCS.asset(name).map(Self::Docs),
            [Some("v1"), Some("key"), None, ..] => return Some(Self::Key),
            [Some("v1"), Some("export"), Some(group), None, _] => (group, DataRoute::Export),
            [Some("v1"), Some("changes"), Some(group), None, _] => (group, DataRoute::Changes),
            [Some("v1"), Some("match"), Some(group), None, _] => (group, DataRoute::Match),
            [Some("v1"), Some("stats"), Some(group), None, _] => (group, DataRoute::Stats),
            [Some("v1"), Some("history"), Some(group), Some(host), None] => (group, DataRoute::History(host)),
            [Some("v1"), Some(group), None, ..] => (group, DataRoute::List),
            [Some("v1"), Some(group), Some(host), None, _] => (group, DataRoute::Lookup(host)),
            _ => return None,
        };
        Some(Self::Data(Group::ALL.into_iter().find(|known| known.as_str() == group)?, route))
    }

    pub fn method(self) -> &'static str {
        if matches!(self, Self::Data(_, DataRoute::Match)) { "POST" } else { "GET" }
    }
}

impl Api {
    pub async fn respond(&self, request: Request<impl Upload>) -> Response<Body> {
        let (request, mut upload) = request.into_parts();
        let request_id = self.request_ids.for_request(&request.headers);
        let mut headers = HeaderMap::with_capacity(10);
        let reply = contain_panic(self.route(&request, &mut upload, &mut headers)).await;
        if !upload.is_end_stream() && !request.headers.contains_key(EXPECT) {
            tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = upload.frame().await {} }));
        }
        reply.unwrap_or_else(|error| error.into_reply(&request_id).into()).into_response(request_id, headers)
    }

    async fn route(&self, request: &Parts, upload: &mut impl Upload, headers: &mut HeaderMap) -> Answer {
        let is_on = |route: &Route| self.has_console || !matches!(route, Route::Console(_));
        let route = Route::of(request.uri.path()).filter(is_on).ok_or(ApiError::NoSuchPath)?;
        if request.method != route.method() {
            return Err(ApiError::Method(route.method()));
        }
        let (now, served) = ((self.clock)(), self.served.load_full().ok_or(ApiError::Loading));
        let params = Params::new(request.uri.query().unwrap_or_default());
        let (group, route) = match route {
            Route::Health => return Ok(status::health().into()),
            Route::Ready => return Ok(status::readiness(&served?.snapshot, self.current_at(), now).into()),
            Route::Document => return Box::pin(docs::document(&request.headers)).await,
            Route::Docs(file) => return Box::pin(DOCS.send(file, self, &request.headers, headers)).await,
            Route::Console(file) => return Box::pin(CONSOLE.send(file, self, &request.headers, headers)).await,
            Route::Key => {
                return key::key(auth::authenticate(&request.headers, &served?.snapshot, now, false)?, &params);
            }
            Route::Data(group, route) => (group, route),
        };
        let served = served?;
        if !auth::authenticate(&request.headers, &served.snapshot, now, route.takes_basic())?.groups.contains(group) {
            return Err(ApiError::Forbidden(group));
        }
        headers.insert(X_DATA_VERSION, served.version.clone());
        let call = Call { api: self, served, request, params, headers, group, today: now.day() };
        // The rarer handlers are boxed, so that a lookup does not pay to move their state around.
        match route {
            DataRoute::List => rows::list(call).await,
            DataRoute::Lookup(host) => rows::lookup(call, host).await,
            DataRoute::Export => Box::pin(export::export(call)).await,
            DataRoute::Changes => Box::pin(changes::changes(call)).await,
            DataRoute::Match => Box::pin(matching::bulk_match(call, upload)).await,
            DataRoute::History(host) => Box::pin(history::history(call, host)).await,
            DataRoute::Stats => Box::pin(stats::stats(call)).await,
        }
    }
}

/// A fault in one request is that request's 500. Snapshots are immutable, so it can have spoiled nothing.
async fn contain_panic(answer: impl Future<Output = Answer>) -> Answer {
    let mut answer = pin!(answer);
    poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| answer.as_mut().poll(context))).unwrap_or(Poll::Ready(Err(ApiError::Internal)))
    })
    .await
}
