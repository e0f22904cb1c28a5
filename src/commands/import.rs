use std::path::PathBuf;
use std::slice;

use anyhow::{Context, Result, anyhow, bail};
use hostintel_feeds::ReadOptions;
use hostintel_model::FeedName;
use hostintel_store::{Counts, Listing, Store};
use serde_json::{Map, Value, json};

use crate::cli::usage_error;
use crate::ingest::{Gathering, ReadFlags, read_options};
use crate::inputs::Input;
use crate::output::{counted, say};
use crate::progress::Meter;
use crate::settings::Settings;

/// Import sightings from files, folders or stdin; each file goes in wholly or not at all
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  hostintel import threatfox.csv urlhaus.csv.zip reports/
  hostintel import blocklist.txt --feed partner --family Vidar --feed-type c2 --complete
  zcat sightings.ndjson.gz | hostintel import - --json")]
pub struct Args {
    /// Files or folders, plain, gzipped or zipped; - is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The feed that the sightings belong to, whose settings then apply [default: the provider or the format]
    #[arg(long, value_name = "NAME")]
    feed: Option<FeedName>,
    #[command(flatten)]
    read: ReadFlags,
    /// Let a complete list withdraw more than half of its feed's hosts
    #[arg(long)]
    force: bool,
    /// Count what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse a file if any record of it is rejected
    #[arg(long)]
    strict: bool,
    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
}

/// One run of the command.
struct Importer<'a> {
    args: &'a Args,
    store: Store,
    options: ReadOptions,
    listing: Listing,
    meter: Meter,
}

impl Args {
    /// The command with no flags.
    pub fn of(paths: Vec<PathBuf>) -> Self {
        Self { paths, ..Self::default() }
    }

    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut importer = Importer::new(&self, settings.open_store()?)?;
        let inputs = Input::find_all(&self.paths, &settings.store_path()?);
        let units: Vec<&[Input]> = match importer.listing {
            Listing::Partial => inputs.iter().map(slice::from_ref).collect(),
            Listing::Complete { .. } => vec![&inputs],
        };
        let (mut total, mut files, mut failed) = (Counts::default(), Vec::new(), 0);
        for unit in &units {
            let origin = origin(unit);
            match importer.import(unit, &origin) {
                Ok((counts, file)) => {
                    total += counts;
                    files.push(file);
                }
                Err(error) if error.is::<clap::Error>() => return Err(error),
                Err(error) => {
                    failed += 1;
                    importer.meter.note(&format!("{error:#}"));
                    files.push(json!({ "path": origin, "error": format!("{error:#}") }));
                }
            }
        }
        drop(importer);
        // A closed stdout must not hide a failure.
        let printed = if self.json {
            say!("{}", with_counts(total, json!({ "failed": failed, "dryRun": self.dry_run, "files": files })))
        } else if units.len() > 1 {
            say!("total: {total}")
        } else {
            Ok(())
        };
        match (failed, units.len()) {
            (0, _) => printed,
            (_, 1) => bail!("nothing was imported"),
            _ => bail!("{failed} of {} failed, and nothing of those was imported", counted(units.len(), "file")),
        }
    }
}

impl<'a> Importer<'a> {
    fn new(args: &'a Args, mut store: Store) -> Result<Self> {
        let (now, view) = (store.now(), store.view()?);
        let stored = args.feed.as_ref().map(|name| view.feed(name)).transpose()?.flatten();
        let settings = args.read.over(stored.map(|feed| feed.settings).unwrap_or_default());
        let options = ReadOptions { strict: args.strict, ..read_options(&settings, view.catalogue()?, now)? };
        let listing = if settings.complete { Listing::Complete { force: args.force } } else { Listing::Partial };
        drop(view);
        Ok(Self { args, store, options, listing, meter: Meter::new() })
    }

    /// Makes one import of the inputs, and returns its counts and its entry for `--json`.
    fn import(&mut self, inputs: &[Input], origin: &str) -> Result<(Counts, Value)> {
        let (Self { args, meter, .. }, mut gathering) = (&*self, Gathering::new(&self.store, self.args.feed.clone()));
        for input in inputs {
            input
                .each_document(meter, |name, content| {
                    gathering.read(name, content, &self.options, &|line| meter.note(line))
                })
                .with_context(|| input.name())?;
        }
        let (format, feed) = gathering.format().zip(gathering.feed()).ok_or(anyhow!("{origin}: it holds no file"))?;
        if self.listing != Listing::Partial && args.feed.is_none() && !format.is_provider() {
            return Err(usage_error("--complete needs --feed NAME, so that it withdraws only that feed's hosts").into());
        }
        let stored =
            gathering.store(&mut self.store, origin, self.listing, self.args.dry_run, &mut self.meter.storing());
        let outcome = stored.with_context(|| origin.to_owned())?;
        if !self.args.json {
            let ending = if self.args.dry_run { "; dry run, nothing stored" } else { "" };
            // The other files go in even if nobody reads about this one.
            self.meter.aside(|| say!("{origin}: {} (feed {feed}{ending})", outcome.counts)).ok();
        }
        let file = json!({ "path": origin, "format": format.as_str(), "feed": feed.as_str(), "import": outcome.id });
        Ok((outcome.counts, with_counts(outcome.counts, file)))
    }
}

fn origin(inputs: &[Input]) -> String {
    match inputs {
        [] => String::new(),
        [only] => only.name(),
        [first, rest @ ..] => format!("{} and {}", first.name(), counted(rest.len(), "other file")),
    }
}

/// The object with the counts after its own fields.
pub fn with_counts(counts: Counts, object: Value) -> Value {
    let mut fields = if let Value::Object(fields) = object { fields } else { Map::new() };
    fields.extend(counts.named().map(|(name, count)| (name.to_owned(), count.into())));
    fields.into()
}
