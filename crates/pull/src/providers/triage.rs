//! The Triage API: a search for the samples whose analysis ended since the last pull, then each one's overview.
//!
//! A round is one page of the search. The bookmark holds the search's place, so a backlog of any size is worked off
//! across failures and restarts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hostintel_model::{DAY_SECONDS, Time};
use serde::{Deserialize, Serialize};
use url::Url;

use super::beneath;
use super::retries::Retries;
use super::triage_reply::{Page, Sample, marked_private};
use crate::pace::HOUR;
use crate::{Batch, Client, Documents, Place, PullError, Round, redirect};

const PAGE_SIZE: &str = "200";
const MOST_PAGES: usize = 10_000;
/// How far back a new feed starts.
const FIRST_DAYS: i32 = 1;
/// A sample enters the search some time after its analysis ends, so each search starts before the last one's end.
const OVERLAP_SECONDS: i64 = HOUR as i64;
/// Forgetting a sample costs one request, if the overlap lists it again.
const MOST_REMEMBERED: usize = 10_000;
const GIVE_UP_SECONDS: u32 = 3 * DAY_SECONDS;
/// Triage publishes no rate limit. This keeps us under five requests a second.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Bookmark {
    search: Option<Search>,
    /// The samples that were fetched, with when their analysis ended.
    fetched: BTreeMap<String, u32>,
    retries: Retries,
    /// Which of the retries are private. An overview does not say.
    private: BTreeSet<String>,
}

/// A search that is under way.
#[derive(Serialize, Deserialize)]
struct Search {
    from: u32,
    to: u32,
    /// Which of the URL's queries is being paged through.
    query: usize,
    /// Those that this query has given so far. The last is the next page's.
    offsets: Vec<String>,
}

struct Fetcher<'a> {
    client: &'a mut Client,
    round: &'a Round<'a>,
    documents: Documents,
    bookmark: Bookmark,
    /// The API's root, without the queries.
    root: Url,
    /// What the operator wants searched for. One empty query is every sample.
    queries: Vec<String>,
}

pub(super) fn fetch(client: &mut Client, round: &Round, documents: Documents) -> Result<Batch, PullError> {
    let mut bookmark: Bookmark = round.place.read();
    let mut search = start_or_resume(&mut bookmark, round);
    let (root, queries) = split_queries(&client.url);
    let mut fetcher = Fetcher { client, round, documents, bookmark, root, queries };
    let mut outcome = fetcher.fetch_page(&mut search);
    let is_done = search.query >= fetcher.queries.len();
    if is_done {
        outcome = outcome.and_then(|()| fetcher.retry());
    }
    let Fetcher { documents, mut bookmark, .. } = fetcher;
    let lost = bookmark.retries.give_up_after(GIVE_UP_SECONDS);
    let gap = lost.first().map(|id| format!("gave up on {} of the reports after 3 days, such as {id}", lost.len()));
    // Until the search is done, its start is what a pull without the bookmark must go back to.
    let reached = if is_done { search.to.into() } else { i64::from(search.from) + OVERLAP_SECONDS };
    bookmark.search = Some(search).filter(|_| !is_done);
    bookmark.tidy();
    Ok(Batch {
        has_more: !is_done && outcome.is_ok(),
        gap,
        left_out: bookmark.retries.describe("report"),
        interruption: outcome.err(),
        ..Batch::new(documents, Place::new(Some(Time::saturating(reached)), &bookmark))
    })
}

fn start_or_resume(bookmark: &mut Bookmark, round: &Round) -> Search {
    let now = round.options.now;
    if round.rewind.is_some() {
        bookmark.fetched.clear();
    }
    // A search that has not passed its first page may as well run up to now.
    let under_way = bookmark.search.take().filter(|search| search.query > 0 || !search.offsets.is_empty());
    under_way.filter(|_| round.rewind.is_none()).unwrap_or_else(|| {
        let since = round.place.caught_up_to.unwrap_or(now.plus_days(-FIRST_DAYS));
        let from = since.min(round.rewind.unwrap_or(now)).plus_seconds(-OVERLAP_SECONDS);
        Search { from: from.unix(), to: now.unix(), query: 0, offsets: Vec::new() }
    })
}

fn split_queries(url: &Url) -> (Url, Vec<String>) {
    let (queries, others): (Vec<_>, Vec<_>) = url.query_pairs().partition(|(name, _)| name == "query");
    let mut root = url.clone();
    root.set_query(None);
    if !others.is_empty() {
        root.query_pairs_mut().extend_pairs(others);
    }
    let queries: Vec<String> = queries.into_iter().map(|(_, query)| query.trim().to_owned()).collect();
    (root, if queries.is_empty() { vec![String::new()] } else { queries })
}

impl Bookmark {
    fn tidy(&mut self) {
        self.private.retain(|id| self.retries.has(id));
        let mut newest: Vec<_> = std::mem::take(&mut self.fetched).into_iter().collect();
        newest.sort_by_key(|&(_, completed)| Reverse(completed));
        self.fetched = newest.into_iter().take(MOST_REMEMBERED).collect();
    }
}

impl Search {
    fn terms(&self, query: &str) -> String {
        let [from, to] = [self.from, self.to].map(|time| Time::saturating(time.into()).to_string());
        let period = format!("from:{} AND to:{}", from.trim_end_matches('Z'), to.trim_end_matches('Z'));
        match query {
            "" => period,
            _ if query.contains(" OR ") => format!("({query}) AND {period}"),
            _ => format!("{query} AND {period}"),
        }
    }

    fn turn_page(&mut self, next: Option<String>) -> Result<(), PullError> {
        match next {
            None => (self.query, self.offsets) = (self.query + 1, Vec::new()),
            Some(next) if self.offsets.contains(&next) || self.offsets.len() >= MOST_PAGES => {
                self.offsets.clear();
                return Err(PullError::Unexpected("the pages of the search never end"));
            }
            Some(next) => self.offsets.push(next),
        }
        Ok(())
    }
}

impl Fetcher<'_> {
    fn fetch_page(&mut self, search: &mut Search) -> Result<(), PullError> {
        let mut url = beneath(&self.root, "/v0", "v0/search");
        let terms = search.terms(self.queries.get(search.query).map_or("", String::as_str));
        url.query_pairs_mut().append_pair("query", &terms).append_pair("limit", PAGE_SIZE);
        url.query_pairs_mut().extend_pairs(search.offsets.last().map(|offset| ("offset", offset)));
        let body = self.get(url).inspect_err(|error| {
            // An offset is opaque, and one that was kept across a long downtime may no longer be taken.
            if error.status() == Some(400) {
                search.offsets.clear();
            }
        })?;
        let page = Page::read(&body, |text| !self.client.is_echo(text))?;
        for Sample { id, is_private, is_finished, has_failed, completed } in page.samples {
            let is_known = self.bookmark.fetched.contains_key(&id) || self.bookmark.retries.has(&id);
            // The search goes by the end of the analysis, so a later one lists an unfinished sample again.
            if is_finished && !is_known && (self.round.options.restricted || !is_private) {
                self.fetch_report(id, is_private, has_failed, completed)?;
            }
        }
        search.turn_page(page.next)
    }

    fn retry(&mut self) -> Result<(), PullError> {
        for id in self.bookmark.retries.due(self.round) {
            if !self.bookmark.retries.is_discouraged() {
                let is_private = self.bookmark.private.contains(&id);
                self.fetch_report(id, is_private, false, None)?;
            }
        }
        Ok(())
    }

    fn fetch_report(
        &mut self,
        id: String,
        is_private: bool,
        has_failed: bool,
        completed: Option<Time>,
    ) -> Result<(), PullError> {
        let options = self.round.options;
        let outcome =
            self.get(beneath(&self.root, "/v0", &format!("v1/samples/{id}/overview.json"))).and_then(|body| {
                let body = if is_private { marked_private(&body)? } else { body };
                let name = format!("report {id}");
                let report =
                    self.documents.download(&name, |output| output.write_all(&body).map_err(PullError::Scratch))?;
                self.documents.keep_if_sound(report, options)
            });
        // An analysis that failed may have left no report, and then none will come.
        let outcome = outcome.or_else(|error| if has_failed && error.is_missing() { Ok(()) } else { Err(error) });
        self.bookmark.private.extend(is_private.then(|| id.clone()));
        if self.bookmark.retries.record(&id, outcome, self.client, options.now)? {
            self.bookmark.fetched.insert(id, completed.unwrap_or(options.now).unix());
        }
        Ok(())
    }

    fn get(&mut self, url: Url) -> Result<Vec<u8>, PullError> {
        if !redirect::is_loopback(&url) {
            std::thread::sleep(PAUSE);
        }
        self.client.get(url, self.round.options.now)?.bytes()
    }
}
