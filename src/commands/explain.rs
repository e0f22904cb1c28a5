use anyhow::Result;
use foldhash::HashMap;
use hostintel_index::groups_that_see;
use hostintel_model::{
    Catalogue, DEFAULT_WINDOW_DAYS, Decision, Family, Group, Groups, Hold, Host, Locator, ReviewStatus, Time, Window,
    printable,
};
use hostintel_store::{Effect, Fact, Feed, FeedId, History, Import, ReviewRecord, View};
use serde_json::{Value, json};

use crate::cli::LenientHost;
use crate::output::{Listing, counted, say};
use crate::settings::Settings;

const SIGHTINGS_SHOWN: usize = 40;

/// Tell a host's status, why it is or is not published in each group, and what each feed said of it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel explain c2.example")]
pub struct Args {
    /// A name, an address or a URL, defanged or not
    #[arg(value_parser = LenientHost)]
    host: Locator,
    /// Show every sighting, and not only the newest
    #[arg(long)]
    all: bool,
}

/// What reviewers and the guard say of a host.
pub struct Standing {
    review: Option<ReviewRecord>,
    hold: Option<Hold>,
}

impl Standing {
    pub fn of(view: &View, host: &Host) -> Result<Self> {
        Ok(Self { review: view.review(host)?, hold: view.guard_of(host)?.hold(host) })
    }

    pub fn status(&self) -> ReviewStatus {
        ReviewStatus::of(self.review.as_ref().map(|record| record.review.decision), || self.hold.is_some())
    }

    pub fn reason(&self) -> String {
        let Some(ReviewRecord { review, actor, at, note, .. }) = &self.review else {
            let by_guard = self.hold.as_ref().map(|hold| format!("no reviewer has decided, and it is held by {hold}"));
            return by_guard.unwrap_or_else(|| "no reviewer has decided, and no guard rule matches".to_owned());
        };
        let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
        let reason = match (review.decision, &self.hold) {
            (Decision::Deny, _) => format!("{actor} denied it at {at}{note}"),
            (Decision::Allow, None) => format!("{actor} allowed it at {at}{note}"),
            (Decision::Allow, Some(hold)) => format!("{actor} allowed it at {at}{note}, which overrides {hold}"),
        };
        printable(&reason).into_owned()
    }
}

/// One sighting, and what becomes of it.
struct Verdict<'a> {
    fact: &'a Fact,
    feed: &'a Feed,
    families: Vec<Family>,
    /// The groups that see its kind of sighting.
    by_kind: Groups,
    /// Those of them from which nothing hides it.
    seen_by: Groups,
    hidden_because: Option<String>,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        let (host, now, view) = (&self.host.host, store.now(), store.view()?);
        let (standing, history, catalogue) = (Standing::of(&view, host)?, view.history(host)?, view.catalogue()?);
        let feeds: HashMap<FeedId, Feed> = view.feeds()?.into_iter().map(|feed| (feed.id, feed)).collect();

        let mut verdicts: Vec<Verdict> = history
            .facts
            .iter()
            .filter_map(|fact| Some(Verdict::of(fact, feeds.get(&fact.feed)?, &history, &catalogue)))
            .collect();
        verdicts.sort_by_key(|verdict| std::cmp::Reverse(verdict.fact.sighting.time));

        say!("{host}: {}\n  {}\n", standing.status(), standing.reason())?;
        for group in Group::ALL {
            say!("{group:<20}{}", group_answer(group, standing.status(), &verdicts, now))?;
        }
        let shown = if self.all { verdicts.len() } else { verdicts.len().min(SIGHTINGS_SHOWN) };
        if shown > 0 {
            let part = if shown < verdicts.len() {
                format!(", the newest {shown} (--all shows the rest)")
            } else {
                String::new()
            };
            say!("\n{}{part}:", counted(verdicts.len(), "sighting"))?;
            Listing::default().print(verdicts[..shown].iter().map(Verdict::row), "")?;
        }
        let imports = view.imports_of(host)?;
        if !imports.is_empty() {
            say!("\n{}:", counted(imports.len(), "import"))?;
            Listing::default().print(imports.iter().rev().map(import_row), "")?;
        }
        Ok(())
    }
}

impl<'a> Verdict<'a> {
    fn of(fact: &'a Fact, feed: &'a Feed, history: &History, catalogue: &Catalogue) -> Self {
        let (families, policy) = (catalogue.families(&fact.sighting.label), feed.settings.policy);
        let is_stealer = families.iter().any(|family| catalogue.is_stealer(family));
        let by_kind = groups_that_see(fact.sighting.source, fact.sighting.feed_type, is_stealer);
        let withdrawal = history.withdrawal(feed.id);
        let seen_by = if withdrawal.is_some() { Groups::NONE } else { by_kind & policy.audience(fact.marks) };
        let hidden_because = (seen_by != by_kind).then(|| match (withdrawal, policy.min_confidence, policy.groups) {
            (Some(withdrawal), ..) => match withdrawal.retracted {
                Some(time) => format!("withdrawn by import {}: the provider retracted it at {time}", withdrawal.import),
                None => format!("withdrawn by import {}: the complete list lacked it", withdrawal.import),
            },
            (_, Some(least), _) if policy.is_below_confidence(fact.marks) => {
                format!("hidden by the feed's --min-confidence {}", least.percent())
            }
            _ if policy.hide_compromised && fact.marks.compromised => {
                "hidden by the feed's --compromised hide".to_owned()
            }
            (.., Some(groups)) => format!("hidden by the feed's --groups {groups}"),
            (.., None) => "hidden: it is restricted, and the feed's --groups names no group".to_owned(),
        });
        Self { fact, feed, families, by_kind, seen_by, hidden_because }
    }

    fn row(&self) -> Value {
        let Fact { sighting, marks, first_import, .. } = self.fact;
        let flags = [(marks.compromised, "compromised"), (marks.restricted, "restricted"), (marks.undated, "undated")];
        let notes: Vec<String> =
            (marks.confidence.map(|rating| format!("confidence {}", rating.percent())).into_iter())
                .chain(flags.into_iter().filter(|&(is_set, _)| is_set).map(|(_, word)| word.to_owned()))
                .chain(sighting.sha256.map(|hash| format!("sample {hash}")))
                .chain(self.hidden_because.clone())
                .collect();
        let families: Vec<&str> = self.families.iter().map(Family::as_str).collect();
        json!({
            "time": sighting.time.to_string(),
            "feed": self.feed.name.as_str(),
            "import": first_import,
            "source": sighting.source.as_str(),
            "type": sighting.feed_type.as_str(),
            "family": (!families.is_empty()).then_some(families),
            "port": sighting.port,
            "notes": notes.join("; "),
        })
    }
}

/// `verdicts` are newest first.
fn group_answer(group: Group, status: ReviewStatus, verdicts: &[Verdict], now: Time) -> String {
    let seen =
        || verdicts.iter().filter(|verdict| verdict.seen_by.contains(group)).map(|verdict| verdict.fact.sighting.time);
    let hidden = verdicts.iter().find(|verdict| verdict.by_kind.contains(group));
    let window = Window::default_on(now.day()).times();
    match (seen().next(), hidden) {
        _ if verdicts.is_empty() => "not published: no feed reports it".to_owned(),
        (Some(_), _) if !status.is_published() => format!("not published: its status is {status}"),
        (Some(last), _) if seen().any(|time| window.contains(&time)) => format!("published, last seen {last}"),
        (Some(last), _) => format!("published, but not in the default {DEFAULT_WINDOW_DAYS} days: last seen {last}"),
        (None, Some(verdict)) => {
            let reason = verdict.hidden_because.as_deref().unwrap_or_default();
            format!("not published: what the feed {} reported is {reason}", verdict.feed.name)
        }
        (None, None) if group == Group::Infostealer => {
            "not published: this group sees only a sandbox's c2 sightings of a stealer".to_owned()
        }
        (None, None) => "not published: this group does not see OSINT sightings".to_owned(),
    }
}

fn import_row((import, effect): &(Import, Effect)) -> Value {
    let undone = if import.is_undone { ", undone" } else { "" };
    json!({
        "import": import.id,
        "time": import.at.to_string(),
        "feed": import.feed.as_str(),
        "by": import.actor,
        "origin": import.origin,
        "effect": format!("{effect}{undone}"),
    })
}
