use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hostintel_store::{Error, IfExists, Store};

use crate::cli::usage_error;
use crate::inputs::is_store_file;
use crate::location::is_url;
use crate::output::say;
use crate::settings::Settings;

/// Write a consistent copy of a live store to a SQLite file, which is itself a store
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel backup /var/backups/hostintel-monday.db")]
pub struct Args {
    /// The file to write
    file: PathBuf,
    /// Replace the file if it is there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        ensure!(!is_url(&self.file), usage_error("a backup is a file; `copy` writes to a database"));
        let (store, file) = (settings.store_location()?, self.file.display());
        ensure!(!is_store_file(&self.file, &settings.store_path()?), "{file} is the store itself");
        let if_exists = if self.force { IfExists::Replace } else { IfExists::Refuse };
        match Store::back_up(&store, &self.file, if_exists, settings.clock.clone()) {
            Err(Error::FileExists) => bail!("{file} is already there; --force replaces it"),
            written => written.with_context(|| format!("cannot back up {store} to {file}"))?,
        }
        say!("backed up {store} to {file}")
    }
}
