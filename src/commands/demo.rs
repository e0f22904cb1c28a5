use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use hostintel_model::{ApiKey, Grant, Group, Groups, MAX_WINDOW_DAYS, Time};
use hostintel_store::Store;

use super::{import, keys, serve};
use crate::follow::Loaded;
use crate::output::{note, say};
use crate::sample;
use crate::settings::{DEFAULT_LISTEN, LogFormat, LogLevel, Settings};

/// Try it: a scratch store with sample data or your files, a key, and a ready curl line
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hostintel demo\n  hostintel demo threatfox.csv reports/")]
pub struct Args {
    /// Files or folders to import instead of the sample data
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The address and port to listen on [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Args {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        let _log = serve::logging::start(LogFormat::Text, LogLevel::Warn)?;
        let listener = match self.listen.as_deref().or(settings.serve.listen.as_deref()) {
            Some(address) => serve::listen(address)?,
            None => serve::listen(DEFAULT_LISTEN).or_else(|_| serve::listen("127.0.0.1:0"))?,
        };
        let scratch = tempfile::Builder::new().prefix("hostintel-demo-").tempdir()?;
        settings.db = Some(scratch.path().join("store.db"));
        let mut store = settings.open_store()?;
        let targets = if self.paths.is_empty() {
            sample::load(&mut store)?;
            sample::TARGETS.map(str::to_owned).to_vec()
        } else {
            if let Err(error) = import::Args::of(self.paths).run(&settings) {
                note!("{error:#}");
            }
            vec![target_with_rows(&mut store)?]
        };
        let key = keys::create(&mut store, &Grant { name: "demo".to_owned(), groups: Groups::ALL, expires: None })?;
        serve::Listening::plain(listener)?.serve(&settings, |address| {
            note!("\nServing on http://{address} until Ctrl-C. In another terminal:\n");
            targets.iter().try_for_each(|target| say!("{}", curl_line(address, &key, target)))?;
            note!("");
            if settings.serve.console {
                // A browser never sends the fragment, and the page moves it into the tab's storage.
                note!("Or open the console at http://{address}/#key={}", key.reveal());
            }
            note!("Try every route in a browser, with that key, at http://{address}/docs");
            note!("Other commands change this store with --db {}", settings.store_name()?);
            Ok(())
        })
    }
}

/// A list request for the longest period that ends with the newest published sighting.
fn target_with_rows(store: &mut Store) -> Result<String> {
    let snapshot = Loaded::all(&store.view()?)?.snapshot;
    // Of two groups with the same newest sighting the later is taken, so the specification's first goes last.
    let newest = [Group::DiResearch, Group::DomainIntelligence].map(|group| Some((snapshot.newest(group)?, group)));
    let (time, group): (Time, Group) = (newest.into_iter().flatten().max_by_key(|&(time, _)| time))
        .context("these files hold no host that can be published, so there is nothing to show")?;
    let end = time.day().plus(1);
    Ok(format!("/v1/{group}?start_at={}&end_at={end}&limit=3", end.plus(-MAX_WINDOW_DAYS.cast_signed())))
}

fn curl_line(address: SocketAddr, key: &ApiKey, target: &str) -> String {
    format!("curl -s --compressed -H 'Authorization: Bearer {}' 'http://{address}{target}'", key.reveal())
}
