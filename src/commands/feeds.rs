use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use hostintel_model::{Confidence, FeedName, Group, Groups, Time, UnknownWord, printable};
use hostintel_store::{FeedSettings, Store};
use serde_json::{Map, Value, json};

use crate::cli::usage_error;
use crate::ingest::ReadFlags;
use crate::output::{Listing, note, say};
use crate::pulls::{self, Health, Interval, PullFlags, Trigger, check_pull, source_of};
use crate::settings::Settings;

/// Name the feeds that `serve` pulls, set who sees them, and see how they are doing
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel feeds add threatfox")]
pub enum Command {
    /// Add a feed that `serve` pulls; threatfox, urlhaus and triage know their own URL and pace
    #[command(after_help = "Examples:
  hostintel feeds add threatfox --key-env ABUSE_CH_KEY --min-confidence 50
  hostintel feeds add partner --url 'https://feeds.example/{key}/c2.txt' --key-env PARTNER_KEY --every 6h --complete
  hostintel feeds add cert --url https://misp.example/feed/manifest.json
  hostintel feeds add sandbox --provider triage --url https://sandbox.example/api")]
    Add {
        /// The feed's name
        name: FeedName,
        #[command(flatten)]
        flags: Flags,
    },
    /// Change a feed's settings, even before its first import
    #[command(after_help = "Examples:
  hostintel feeds set partner --groups diresearch --compromised hide
  hostintel feeds set partner --every 1h --complete=false --unset groups,family")]
    Set {
        /// The feed's name
        name: FeedName,
        /// Settings to put back to their defaults
        #[arg(long, value_name = "SETTING", value_delimiter = ',')]
        unset: Vec<Setting>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Pull a feed now; this also brings back what `imports undo` took from it
    #[command(
        after_help = "Examples:\n  hostintel feeds pull partner\n  hostintel feeds pull triage --since 2026-12-01"
    )]
    Pull {
        /// The feed's name
        name: FeedName,
        /// Let a complete list withdraw more than half of its hosts, and do not wait out the provider's minimum interval
        #[arg(long)]
        force: bool,
        /// Fetch again what was fetched before, back to this time if the provider allows
        #[arg(long, value_name = "TIME")]
        since: Option<Time>,
    },
    /// Stop pulling a feed; its data and its other settings stay
    #[command(after_help = "Example:\n  hostintel feeds remove partner")]
    Remove {
        /// The feed's name
        name: FeedName,
    },
    /// List the feeds with their hosts, last success and last error, and whether they are stale
    #[command(after_help = "Example:\n  hostintel feeds list --json")]
    List(Listing),
}

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pull: PullFlags,
    #[command(flatten, next_help_heading = "Reading")]
    read: ReadFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Who sees it, old data too")]
struct PolicyFlags {
    /// Only these groups may see the feed
    #[arg(long, value_name = "G,G|none", value_parser = groups)]
    groups: Option<Groups>,
    /// Hide sightings that the provider rated lower, from 0 to 100; unrated ones stay
    #[arg(long, value_name = "N")]
    min_confidence: Option<Confidence>,
    /// For hosts that the provider marks as hacked rather than hostile [default: show]
    #[arg(long, value_name = "hide|show", hide_possible_values = true)]
    compromised: Option<Visibility>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Visibility {
    Hide,
    Show,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Setting {
    Every,
    KeyEnv,
    KeyHeader,
    Format,
    Source,
    Family,
    FeedType,
    SeenAt,
    DateOrder,
    Complete,
    Restricted,
    Groups,
    MinConfidence,
    Compromised,
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Add { name, flags } => configure(settings, &name, "feeds add", |old| {
                let old = old.unwrap_or_default();
                ensure!(old.pull.is_none(), "the feed {name} is pulled already; change it with `feeds set {name}`");
                flags.over(&name, old, true)
            }),
            Self::Set { name, unset, flags } => set(settings, &name, &unset, &flags),
            Self::Pull { name, force, since } => pull(settings, &name, Trigger::Operator { force, since }),
            Self::Remove { name } => remove(&mut settings.open_store()?, &name),
            Self::List(listing) => list(&mut settings.open_store()?, listing),
        }
    }
}

impl Flags {
    fn over(&self, name: &FeedName, old: FeedSettings, is_pulled: bool) -> Result<FeedSettings> {
        let (mut new, policy) = (self.read.over(old), &self.policy);
        new.policy.groups = policy.groups.or(new.policy.groups);
        new.policy.min_confidence = policy.min_confidence.or(new.policy.min_confidence);
        new.policy.hide_compromised =
            policy.compromised.map_or(new.policy.hide_compromised, |to| to == Visibility::Hide);
        if is_pulled {
            new.pull = Some(self.pull.over(name, &new).map_err(usage_error)?);
        }
        check_pull(&new).map_err(usage_error)?;
        Ok(new)
    }

    fn is_empty(&self) -> bool {
        let PolicyFlags { groups: None, min_confidence: None, compromised: None } = self.policy else { return false };
        // A flag such as --complete=false shows only against a setting that is on.
        let all_on = FeedSettings { complete: true, restricted: true, ..FeedSettings::default() };
        self.pull == PullFlags::default()
            && [FeedSettings::default(), all_on].iter().all(|probe| self.read.over(probe.clone()) == *probe)
    }
}

impl Setting {
    fn clear(self, settings: &mut FeedSettings) {
        let pull = settings.pull.iter_mut();
        match self {
            Self::Every => pull.for_each(|pull| pull.every_seconds = 0),
            Self::KeyEnv => pull.for_each(|pull| pull.key_env = None),
            Self::KeyHeader => pull.for_each(|pull| pull.key_header = None),
            Self::Format => settings.format = None,
            Self::Source => settings.source = None,
            Self::Family => settings.family = None,
            Self::FeedType => settings.feed_type = None,
            Self::SeenAt => settings.seen_at = None,
            Self::DateOrder => settings.date_order = None,
            Self::Complete => settings.complete = false,
            Self::Restricted => settings.restricted = false,
            Self::Groups => settings.policy.groups = None,
            Self::MinConfidence => settings.policy.min_confidence = None,
            Self::Compromised => settings.policy.hide_compromised = false,
        }
    }
}

fn groups(text: &str) -> Result<Groups, UnknownWord> {
    if text.eq_ignore_ascii_case("none") {
        Ok(Groups::NONE)
    } else {
        text.split(',').map(str::parse::<Group>).collect()
    }
}

fn set(settings: &Settings, name: &FeedName, unset: &[Setting], flags: &Flags) -> Result<()> {
    if unset.is_empty() && flags.is_empty() {
        return Err(usage_error("give a setting to change; `hostintel feeds set --help` lists them").into());
    }
    let mut is_new = false;
    configure(settings, name, "feeds set", |old| {
        is_new = old.is_none();
        let mut old = old.unwrap_or_default();
        let is_pulled = old.pull.is_some() || flags.pull.has_url();
        // Even a provider's feed, whose URL is known, starts to use the network only when it is told to.
        if !is_pulled && flags.pull != PullFlags::default() {
            return Err(usage_error(format!("the feed {name} is not pulled; start that with `feeds add`")).into());
        }
        unset.iter().for_each(|setting| setting.clear(&mut old));
        flags.over(name, old, is_pulled)
    })?;
    if is_new {
        note!("There was no feed named {name}. It has no data yet, and these settings will apply to what it gets.");
    }
    Ok(())
}

fn configure(
    settings: &Settings,
    name: &FeedName,
    action: &str,
    edit: impl FnOnce(Option<FeedSettings>) -> Result<FeedSettings>,
) -> Result<()> {
    let new = settings.open_store()?.configure_feed(name, action, |old| {
        let old_url = old.as_ref().and_then(|old| Some(old.pull.as_ref()?.url.clone()));
        let new = edit(old)?;
        // Only the URL's host is shown, so a new path would otherwise leave no trace.
        let is_moved = old_url.zip(new.pull.as_ref()).is_some_and(|(old_url, new)| old_url != new.url);
        let detail = format!("{}{}", describe(&new), if is_moved { " (new URL)" } else { "" });
        anyhow::Ok((new, detail))
    })?;
    if let Some((pull, variable)) = new.pull.as_ref().and_then(|pull| Some((pull, pull.key_env.as_ref()?))) {
        if std::env::var_os(variable).is_none() {
            note!("{variable} is not set here. `serve` and `feeds pull` need the key in it.");
        }
        if source_of(pull)?.is_in_clear() {
            note!("The URL is not https, so anyone on the way can read the key.");
        }
    }
    if new.restricted && new.policy.groups.is_none() {
        note!("No group sees the restricted records until --groups names it.");
    }
    say!("{name}: {}", describe(&new))
}

/// The settings that are set, by the names of their flags. Of the URL there is only the host: the rest may be secret.
fn shown(settings: &FeedSettings) -> Vec<(&'static str, Value)> {
    let (pull, policy) = (settings.pull.as_ref(), settings.policy);
    let all = [
        ("provider", json!(pull.map(|pull| &pull.provider))),
        ("url", json!(pull.and_then(|pull| source_of(pull).ok()).map(|source| format!("{source}/...")))),
        ("every", json!(pull.map(|pull| Interval(pull.every_seconds).to_string()))),
        ("key-env", json!(pull.map(|pull| &pull.key_env))),
        ("key-header", json!(pull.map(|pull| &pull.key_header))),
        ("format", json!(settings.format)),
        ("source", json!(settings.source.map(|source| source.as_str()))),
        ("family", json!(settings.family)),
        ("feed-type", json!(settings.feed_type.map(|feed_type| feed_type.as_str()))),
        ("seen-at", json!(settings.seen_at.map(|time| time.to_string()))),
        ("date-order", json!(settings.date_order)),
        ("complete", json!(settings.complete.then_some(true))),
        ("restricted", json!(settings.restricted.then_some(true))),
        ("groups", json!(policy.groups.map(|groups| groups.to_string()))),
        ("min-confidence", json!(policy.min_confidence.map(Confidence::percent))),
        ("compromised", json!(policy.hide_compromised.then_some("hide"))),
    ];
    all.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn describe(settings: &FeedSettings) -> String {
    let words = shown(settings).into_iter().map(|(flag, value)| match value {
        Value::Bool(_) => flag.to_owned(),
        Value::String(text) => format!("{flag} {}", printable(&text)),
        number => format!("{flag} {number}"),
    });
    words.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "default settings".to_owned())
}

fn pull(settings: &Settings, name: &FeedName, trigger: Trigger) -> Result<()> {
    let Some(pulled) = pulls::pull(settings, name, trigger, Default::default(), &|line| note!("{line}"))? else {
        return say!("{name}: the feed was changed or pulled meanwhile, so this pull was dropped");
    };
    for gap in &pulled.gaps {
        note!("{name}: there is a gap: {gap}");
    }
    let problem = pulled.failure.or(pulled.left_out);
    let printed = match pulled.counts {
        Some(counts) => say!("{name}: {counts}"),
        None if problem.is_none() => say!("{name}: nothing new"),
        None => Ok(()),
    };
    match problem {
        Some(problem) => bail!("{name}: {problem}"),
        None => printed,
    }
}

fn remove(store: &mut Store, name: &FeedName) -> Result<()> {
    store.configure_feed(name, "feeds remove", |old| match old {
        None => bail!("there is no feed named {name}"),
        Some(FeedSettings { pull: None, .. }) => {
            bail!("the feed {name} is not pulled; to hide its data, use `feeds set {name} --groups none`")
        }
        Some(old) => Ok((FeedSettings { pull: None, ..old }, "pulls stopped".to_owned())),
    })?;
    say!("{name} is no longer pulled; its data and its other settings stay")
}

fn list(store: &mut Store, listing: Listing) -> Result<()> {
    let (now, feeds) = (store.now(), Health::of_all(&store.view()?)?);
    let time = |time: Option<Time>| time.map(|time| time.to_string());
    let rows = feeds.iter().map(|health @ Health { feed, .. }| {
        let mut row = json!({
            "name": feed.name.as_str(),
            "hosts": health.hosts,
            "newestSighting": time(health.newest_sighting),
            "every": feed.settings.pull.as_ref().map(|pull| Interval(pull.every_seconds).to_string()),
            "lastSuccess": time(feed.status.last_success),
            "stale": health.staleness(now).is_some(),
            "lastError": feed.status.last_error,
        });
        if listing.json {
            let settings = shown(&feed.settings).into_iter().map(|(flag, value)| (flag.to_owned(), value));
            row["staleReason"] = json!(health.staleness(now));
            row["lastFailure"] = json!(time(feed.status.last_failure));
            row["failures"] = json!(feed.status.failures);
            row["nextPull"] = json!(time(pulls::next_pull(feed, now)));
            row["lastGap"] = json!(feed.status.last_gap);
            row["settings"] = settings.collect::<Map<_, _>>().into();
        }
        row
    });
    listing.print(rows, "There are no feeds. `hostintel feeds add --help` shows how to add one.")?;
    for Health { feed, .. } in feeds.iter().filter(|_| !listing.json) {
        if let Some(gap) = &feed.status.last_gap {
            note!("{}: last gap: {gap}", feed.name);
        }
    }
    Ok(())
}
