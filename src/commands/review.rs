use anyhow::Result;
use hostintel_model::{Country, Decision, Locator, Review, ReviewStatus};
use hostintel_store::{Scope, View};
use serde_json::{Value, json};

use super::explain::Standing;
use crate::cli::LenientHost;
use crate::output::{Listing, note, say};
use crate::settings::Settings;

/// Decide whether a host is published, whatever the guard and the feeds say
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel review deny shop.example")]
pub enum Command {
    /// Allow a host into the feed, even if the guard holds it
    #[command(after_help = "Example:\n  hostintel review allow c2.example --country NL --note 'confirmed C2'")]
    Allow {
        #[command(flatten)]
        subject: Subject,
        /// Shown in domainintelligence and infostealer in place of the enriched country
        #[arg(long, value_name = "CC")]
        country: Option<Country>,
    },
    /// Keep a host out of the feed, through every later import
    #[command(after_help = "Example:\n  hostintel review deny shop.example --note 'cleaned up'")]
    Deny(Subject),
    /// Forget the decision, so that the guard decides again
    #[command(after_help = "Example:\n  hostintel review reset shop.example")]
    Reset {
        /// A name, an address or a URL, defanged or not
        #[arg(value_parser = LenientHost)]
        host: Locator,
    },
    /// List decisions, and the hosts that the guard holds for one
    #[command(after_help = "Example:\n  hostintel review list")]
    List(Listing),
}

#[derive(clap::Args)]
pub struct Subject {
    /// A name, an address or a URL, defanged or not
    #[arg(value_parser = LenientHost)]
    host: Locator,
    /// Why, for whoever looks next
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        let mut decide = |subject: Subject, review| {
            store.review(&subject.host.host, review, &subject.note.unwrap_or_default()).map(|()| subject.host.host)
        };
        let host = match self {
            Self::Allow { subject, country } => decide(subject, Review { decision: Decision::Allow, country })?,
            Self::Deny(subject) => decide(subject, Review { decision: Decision::Deny, country: None })?,
            Self::Reset { host: Locator { host, .. } } => {
                if !store.reset_review(&host)? {
                    note!("{host} had no review");
                }
                host
            }
            Self::List(listing) => return listing.print(rows(&store.view()?)?, "No host is reviewed or held."),
        };
        say!("{host}: {}", Standing::of(&store.view()?, &host)?.status())
    }
}

/// Pending hosts, the most recently seen first, and then the decisions.
fn rows(view: &View) -> Result<Vec<Value>> {
    let (guard, reviews) = (view.guard()?, view.reviews()?);
    let is_reviewed = |host: &_| reviews.binary_search_by(|review| review.host.cmp(host)).is_ok();
    let held = view.hosts_where(|host| guard.hold(host).is_some() && !is_reviewed(host))?;
    let mut pending = Vec::new();
    view.each_history(Scope::Hosts(&held), |host, history| {
        pending.extend(history.standing().map(|fact| fact.sighting.time).max().map(|seen| (seen, host)));
    })?;
    pending.sort_by_key(|&(seen, _)| std::cmp::Reverse(seen));
    let pending = pending.into_iter().map(|(seen, host)| {
        let reason = guard.hold(&host).map(|hold| hold.to_string());
        let status = ReviewStatus::Pending.as_str();
        json!({ "host": host.as_str(), "status": status, "time": seen.to_string(), "by": null, "country": null, "reason": reason })
    });
    let decided = reviews.iter().map(|record| {
        json!({
            "host": record.host.as_str(),
            "status": record.review.decision.as_str(),
            "time": record.at.to_string(),
            "by": record.actor,
            "country": record.review.country.as_ref().map(Country::as_str),
            "reason": (!record.note.is_empty()).then_some(&record.note),
        })
    });
    Ok(pending.chain(decided).collect())
}
