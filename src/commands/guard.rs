use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use hostintel_feeds::{Sink, read_guard_list};
use hostintel_model::{Decision, Guard, Hold, Host, Locator, Rule, built_in_groups, printable};
use hostintel_store::{Store, View};
use serde_json::{Value, json};

use crate::cli::usage_error;
use crate::ingest::Collector;
use crate::inputs::Input;
use crate::output::{Listing, counted, note, say};
use crate::progress::Meter;
use crate::settings::Settings;

const MAX_LIST_NAME: usize = 500;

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
    /// Load MISP warninglists, popularity lists, cloud and CDN range files or plain lists; again replaces a list
    #[command(
        after_help = "Examples:\n  hostintel guard load warninglists/\n  hostintel guard load top-1m.csv.zip --name tranco"
    )]
    Load(Load),
    /// Remove a rule that was added, or a whole list
    #[command(after_help = "Examples:\n  hostintel guard remove bank.example\n  hostintel guard remove tranco --list")]
    Remove {
        /// A name, an address or a CIDR
        value: String,
        /// Remove only the name's subtree rule, and not its exact one
        #[arg(long)]
        subtree: bool,
        /// VALUE is the name of a loaded list
        #[arg(long, conflicts_with = "subtree")]
        list: bool,
    },
    /// List the added rules, the loaded lists, and the groups of built-in ones with their reasons
    #[command(after_help = "Example:\n  hostintel guard list --all")]
    List {
        /// List every rule of every list and group
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
}

#[derive(clap::Args)]
pub struct Load {
    /// Files or folders, plain, gzipped or zipped; - is stdin
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// The one list that all the files make [default: a list for each file, by its own name or the file's path]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Read it as a popularity list: exact names only, and no tenant of a shared platform
    #[arg(long)]
    popularity: bool,
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        match self {
            Self::Add { value, subtree } => add(&mut store, &Rule::parse(&value, subtree).map_err(usage_error)?),
            Self::Load(load) => load.run(&mut store, settings),
            Self::Remove { value, list: true, .. } => remove_list(&mut store, &value),
            Self::Remove { value, subtree, .. } => remove(&mut store, &value, subtree),
            Self::List { all, listing } => listing.print(rows(&store.view()?, all)?, "There are no rules."),
        }
    }
}

fn add(store: &mut Store, rule: &Rule) -> Result<()> {
    let outcome = if store.add_guard_rule(rule)? { "added" } else { "already had" };
    say!("{outcome} the {} rule {rule}", rule.kind())?;
    name_allowed_hosts(&store.view()?, |host| rule.matches(host))
}

impl Load {
    fn run(self, store: &mut Store, settings: &Settings) -> Result<()> {
        let (meter, mut lists, mut failed) = (Meter::new(), BTreeMap::<String, Vec<Rule>>::new(), 0);
        for input in Input::find_all(&self.paths, &settings.store_path()?) {
            match self.read(&input, &meter).with_context(|| input.name()) {
                Ok(read) => read.into_iter().for_each(|(name, rules)| lists.entry(name).or_default().extend(rules)),
                // The files are one list, which must not lose this one's rules.
                Err(error) if self.name.is_some() => return Err(error),
                Err(error) => {
                    meter.note(&format!("{error:#}"));
                    failed += 1;
                }
            }
        }
        let mut loaded = Guard::default();
        for (name, rules) in lists {
            let before = store.replace_guard_list(&name, &rules, &mut meter.storing())?;
            let replaced = if before > 0 { format!(", in place of {before}") } else { String::new() };
            // The other lists go in even if nobody reads about this one.
            meter.aside(|| say!("{name}: {}{replaced}", counted(rules.len(), "rule"))).ok();
            loaded.set_list(&name, rules);
        }
        drop(meter);
        let change = Guard::default().difference(&loaded);
        let named = name_allowed_hosts(&store.view()?, |host| change.affects(host));
        ensure!(failed == 0, "{} could not be loaded", counted(failed, "file"));
        named
    }

    /// The name and rules of each list in a file.
    fn read(&self, input: &Input, meter: &Meter) -> Result<Vec<(String, Vec<Rule>)>> {
        let (mut lists, warn) = (Vec::new(), |line: &str| meter.note(line));
        input.each_document(meter, |document, content| {
            let list = read_guard_list(content, self.popularity)?;
            let mut collector = Collector::new(document, &warn, |()| Ok(()));
            list.rejections.into_iter().for_each(|rejection| collector.reject(rejection));
            if list.tenants > 0 {
                warn(&format!("{document}: left out {} on shared platforms", counted(list.tenants, "name")));
            }
            let name = self.name.clone().or(list.name).unwrap_or_else(|| input.full_name());
            lists.push((printable(&name).chars().take(MAX_LIST_NAME).collect(), list.rules));
            Ok(())
        })?;
        Ok(lists)
    }
}

fn remove_list(store: &mut Store, name: &str) -> Result<()> {
    ensure!(name != Guard::SINGLE_RULES, "a list's name is not empty");
    match store.replace_guard_list(name, &[], &mut Meter::new().storing())? {
        0 => bail!("no list has that name; `guard list` shows them"),
        rules => say!("removed the list {} and its {}", printable(name), counted(rules, "rule")),
    }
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
    let hold_of = |Locator { host, .. }| anyhow::Ok(store.view()?.guard_of(&host)?.hold(&host));
    match Locator::parse(value).ok().map(hold_of).transpose()?.flatten() {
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
    let mut push = |origin: &str, rules: &[Rule], shows_each: bool, reason: Option<&str>| {
        let row = |rule: String, kind: Option<&str>| json!({ "rule": rule, "kind": kind, "origin": origin, "reason": reason });
        if shows_each {
            rows.extend(rules.iter().map(|rule| row(rule.to_string(), Some(rule.kind()))));
        } else {
            rows.push(row(counted(rules.len(), "rule"), None));
        }
    };
    for list in view.guard_lists()? {
        match list.as_str() {
            Guard::SINGLE_RULES => push("added", &view.guard_rules(&list)?, true, None),
            _ => push(&format!("list {list}"), &view.guard_rules(&list)?, is_expanded, None),
        }
    }
    for group in built_in_groups() {
        push(&format!("built-in {}", group.name), &group.rules, is_expanded, Some(&group.reason));
    }
    Ok(rows)
}
