//! From a request to its answer. Checks run in this order: path, method, readiness, key, group, parameters, host.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use bytes::Bytes;
use hostintel_export::Json;
use hostintel_index::{Selection, Snapshot};
use hostintel_model::{Group, Time};
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response};

use crate::cache::PageKey;
use crate::coding::Coding;
use crate::error::ApiError;
use crate::params::{Params, Query};
use crate::reply::Reply;
use crate::{Api, Served, auth, envelope};

const X_DATA_VERSION: HeaderName = HeaderName::from_static("x-data-version");
const X_IGNORED_PARAMETERS: HeaderName = HeaderName::from_static("x-ignored-parameters");

/// An answer past either size takes about a millisecond or more, and is made off the threads that serve others.
const LIGHT_ROWS: u64 = 250;
const LIGHT_WEIGHT: usize = 20_000;

enum Route<'a> {
    Health,
    Ready,
    List(Group),
    Lookup(Group, &'a str),
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let group = |name| Group::ALL.into_iter().find(|group| group.as_str() == name);
        let mut segments = path.strip_prefix('/')?.split('/');
        match [(); 4].map(|()| segments.next()) {
            [Some("healthz"), None, ..] => Some(Self::Health),
            [Some("readyz"), None, ..] => Some(Self::Ready),
            [Some("v1"), Some(name), None, None] => group(name).map(Self::List),
            [Some("v1"), Some(name), Some(host), None] if !host.is_empty() => Some(Self::Lookup(group(name)?, host)),
            _ => None,
        }
    }
}

impl Api {
    pub async fn respond(&self, request: &Parts) -> Response<Bytes> {
        let request_id = self.request_ids.for_request(&request.headers);
        let mut headers = HeaderMap::with_capacity(10);
        let reply = contain_panic(self.route(request, &mut headers)).await;
        reply.unwrap_or_else(|error| error.into_reply(&request_id)).into_response(request_id, headers)
    }

    async fn route(&self, request: &Parts, headers: &mut HeaderMap) -> Result<Reply, ApiError> {
        let route = Route::of(request.uri.path()).ok_or(ApiError::NoSuchPath)?;
        if request.method != Method::GET {
            return Err(ApiError::Method);
        }
        let (now, served) = ((self.clock)(), self.served.load_full().ok_or(ApiError::Loading));
        let (group, looked_up) = match route {
            Route::Health => return Ok(health()),
            Route::Ready => return Ok(self.readiness(&served?.snapshot, now)),
            Route::List(group) => (group, None),
            Route::Lookup(group, host) => (group, Some(host)),
        };
        let (served, today) = (served?, now.day());
        auth::authorise(&request.headers, &served.snapshot, group, now)?;
        headers.insert(X_DATA_VERSION, served.version.clone());
        let mut params = Params::new(request.uri.query().unwrap_or_default());
        let query = match looked_up {
            Some(host) => params.lookup(host, today)?,
            None => params.list(today)?,
        };
        if let Some(Ok(names)) = params.ignored().map(HeaderValue::try_from) {
            headers.insert(X_IGNORED_PARAMETERS, names);
        }
        let page = PageKey { group, query, today, coding: Coding::negotiate(&request.headers) };
        self.rows(served, page, looked_up.is_some()).await
    }

    async fn rows(&self, served: Arc<Served>, page: PageKey, is_lookup: bool) -> Result<Reply, ApiError> {
        if let Some(reply) = served.pages.get(&page) {
            return Ok(reply);
        }
        let Query { host, window, page: number, limit } = &page.query;
        let skip = (number - 1).saturating_mul(*limit);
        let selection = served.snapshot.select(page.group, window, host.as_ref(), skip, *limit as usize);
        if is_lookup && selection.total() == 0 {
            return Err(ApiError::NoSuchHost);
        }
        if selection.rows() <= LIGHT_ROWS && served.snapshot.weight(&selection) <= LIGHT_WEIGHT {
            return render(&served, &selection, page, is_lookup);
        }
        let turn = self.heavy_turns.clone().acquire_owned().await.or(Err(ApiError::Internal))?;
        let work = tokio::task::spawn_blocking(move || {
            let _held_until_done = turn;
            // Another request may have made the same page while this one waited.
            served.pages.get(&page).map_or_else(|| render(&served, &selection, page, is_lookup), Ok)
        });
        work.await.or(Err(ApiError::Internal))?
    }

    fn readiness(&self, snapshot: &Snapshot, now: Time) -> Reply {
        let age = now.unix().saturating_sub(self.current_at.load(Ordering::Relaxed));
        let mut json = Json::default();
        json.raw(r#"{"status":"ready","dataVersion":"#).displayed(snapshot.version());
        json.raw(r#","dataAgeSeconds":"#).number(age).raw("}");
        Reply::plain(json)
    }
}

fn health() -> Reply {
    let mut json = Json::default();
    json.raw(r#"{"status":"ok"}"#);
    Reply::plain(json)
}

fn render(served: &Served, selection: &Selection, page: PageKey, is_lookup: bool) -> Result<Reply, ApiError> {
    let json = match &page.query.host {
        Some(host) if is_lookup => envelope::lookup(&served.snapshot, selection, host, &page.query, page.today),
        _ => envelope::list(&served.snapshot, selection, page.group, &page.query, page.today),
    };
    Reply::compressed(json, page.coding).inspect(|reply| served.pages.offer(page, reply))
}

/// A fault in one request is that request's 500. Snapshots are immutable, so it can have spoiled nothing.
async fn contain_panic(answer: impl Future<Output = Result<Reply, ApiError>>) -> Result<Reply, ApiError> {
    let mut answer = pin!(answer);
    poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| answer.as_mut().poll(context))).unwrap_or(Poll::Ready(Err(ApiError::Internal)))
    })
    .await
}
