//! What would take minutes or days through the binary: the client itself, with short limits and a clock of our own.

use std::time::Duration;

use hostintel_feeds::ReadOptions;
use hostintel_model::Time;
use hostintel_pull::{Batch, Client, Limits, Place, Provider, PullError, Round, Source};

use crate::common::days_ago;
use crate::list;
use crate::server::{Answer, Server};

const SHORT: Duration = Duration::from_millis(100);

pub fn fetch(provider: Provider, url: &str, limits: Limits, place: &Place, now: Time) -> Result<Batch, PullError> {
    let (scratch, options) = (&std::env::temp_dir(), &ReadOptions::new(now));
    let round = Round { place, options, complete: false, rewind: None, retry_all: false, scratch };
    Client::new(Source::new(provider, url, None).unwrap(), None, limits, Default::default()).fetch(&round)
}

fn failure(answer: Answer, limits: Limits) -> PullError {
    fetch(Provider::File, &Server::always(answer).url, limits, &Place::default(), days_ago(0)).err().unwrap()
}

#[test]
fn a_stall_ends_the_pull() {
    for answer in [Answer::nothing(), Answer::ok(list("ab")).claiming(Some(500))] {
        let error = failure(answer.stalling(), Limits { idle: SHORT, ..Limits::default() });
        assert!(matches!(error, PullError::Stalled(_)), "{error}");
    }
}

#[test]
fn a_download_may_take_only_so_long() {
    let error = failure(Answer::ok(list("ab")), Limits { total: Duration::ZERO, ..Limits::default() });
    assert!(matches!(error, PullError::TooSlow(_)), "{error}");
}

#[test]
fn a_download_may_be_only_so_large_whatever_it_claims() {
    let error = failure(Answer::ok(list("abc")).claiming(None), Limits { bytes: 25, ..Limits::default() });
    assert!(matches!(error, PullError::TooLarge(25)), "{error}");
}

#[test]
fn an_unchanged_list_is_still_read_daily_so_that_its_entries_are_sighted_again() {
    let server = Server::new(|request| match request.header("if-none-match") {
        Some(_) => Answer::new(304, ""),
        None => Answer::ok(list("a")).with("ETag", "\"1\""),
    });
    let (start, mut place) = (days_ago(0), Place::default());
    let is_read = [0, 12, 23, 24, 25, 48].map(|hours| {
        let now = start.plus_seconds(hours * 3600);
        let batch = fetch(Provider::File, &server.url, Limits::default(), &place, now).unwrap();
        place = batch.place;
        batch.is_whole
    });
    assert_eq!(is_read, [true, false, false, true, false, true]);
}
