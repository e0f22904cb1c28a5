use anyhow::{Result, bail};
use hostintel_model::{Decision, Guard, Hold, Host, Locator, Rule, built_in_groups};
use hostintel_store::{Store, View};
use serde_json::{Value, json};

use crate::cli::usage_error;
use crate::output::{Listing, counted, note, say};
use crate::settings::Settings;

/// Rules for hosts that are never published unreviewed
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel guard add bank.example --subtree")]
pub enum Command {
    /// Hold a name, a name and all beneath it, an address or a CIDR; old sightings too
    #[command(
        after_help = "Examples:\n  hostintel guard add bank.example --subtree\n  hostintel guard add 203.0.113.0/24"
    )]
    Add {
        /// A name, an address or a CIDR
        value: String,
        /// Also hold every name beneath it
        #[arg(long)]
        subtree: bool,
    },
    /// Remove a rule that was added
    #[command(after_help = "Example:\n  hostintel guard remove bank.example")]
    Remove {
        /// A name, an address or a CIDR
        value: String,
        /// Remove only the name's subtree rule, and not its exact one
        #[arg(long)]
        subtree: bool,
    },
    /// List the added rules, and the groups of built-in ones with their reasons
    #[command(after_help = "Example:\n  hostintel guard list --all")]
    List {
        /// List every rule of every group
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        match self {
            Self::Add { value, subtree } => add(&mut store, &Rule::parse(&value, subtree).map_err(usage_error)?),
            Self::Remove { value, subtree } => remove(&mut store, &value, subtree),
            Self::List { all, listing } => listing.print(rows(&store.view()?, all)?, "There are no rules."),
        }
    }
}

fn add(store: &mut Store, rule: &Rule) -> Result<()> {
    let outcome = if store.add_guard_rule(rule)? { "added" } else { "already had" };
    say!("{outcome} the {} rule {rule}", rule.kind())?;
    name_allowed_hosts(&store.view()?, |host| rule.matches(host))
}

/// Only a reviewer overrides the guard, so whoever adds a rule must learn where it has no effect.
fn name_allowed_hosts(view: &View, is_matched: impl Fn(&Host) -> bool) -> Result<()> {
    let reviews = view.reviews()?;
    let mut allowed =
        reviews.iter().filter(|record| record.review.decision == Decision::Allow && is_matched(&record.host));
    allowed.try_for_each(|record| say!("{} matches, but stays published because a reviewer allowed it", record.host))
}

fn remove(store: &mut Store, value: &str, only_subtree: bool) -> Result<()> {
    let rules = match (Rule::parse(value, true), Rule::parse(value, false)) {
        (Ok(subtree), Ok(exact)) if !only_subtree => vec![exact, subtree],
        (Ok(subtree), _) => vec![subtree],
        (Err(_), Ok(network)) if !only_subtree => vec![network],
        (Err(error), Ok(_)) | (_, Err(error)) => return Err(usage_error(error).into()),
    };
    let mut removed = Vec::new();
    for rule in &rules {
        removed.extend(store.remove_guard_rule(rule)?.then_some(rule));
    }
    let guard = store.view()?.guard()?;
    match Locator::parse(value).ok().and_then(|locator| guard.hold(&locator.host)) {
        Some(hold @ Hold::Added { .. }) => note!("{} is still held by {hold}", rules[0]),
        Some(hold) => note!("{} is held by a rule that only `review allow` overrides ({hold})", rules[0]),
        None => {}
    }
    if removed.is_empty() {
        bail!("no rule was added for {}", rules[0]);
    }
    removed.iter().try_for_each(|rule| say!("removed the {} rule {rule}", rule.kind()))
}

fn rows(view: &View, is_expanded: bool) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    let mut push = |origin: &str, rules: &[Rule], count: usize, reason: Option<&str>| {
        let row = |rule: String, kind: Option<&str>| json!({ "rule": rule, "kind": kind, "origin": origin, "reason": reason });
        match rules {
            [] => rows.push(row(counted(count, "rule"), None)),
            _ => rows.extend(rules.iter().map(|rule| row(rule.to_string(), Some(rule.kind())))),
        }
    };
    for (list, count) in view.guard_lists()? {
        let is_single = list == Guard::SINGLE_RULES;
        let rules = if is_single || is_expanded { view.guard_rules(&list)? } else { Vec::new() };
        push(&if is_single { "added".to_owned() } else { format!("list {list}") }, &rules, count as usize, None);
    }
    for group in built_in_groups() {
        let rules = if is_expanded { &group.rules[..] } else { &[] };
        push(&format!("built-in {}", group.name), rules, group.rules.len(), Some(&group.reason));
    }
    Ok(rows)
}
