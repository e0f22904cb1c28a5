use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use hostintel_store::{Backup, Error, IfExists};

use crate::cli::usage_error;
use crate::inputs::is_store_file;
use crate::location::is_url;
use crate::output::say;
use crate::settings::Settings;

/// Make the store what a backup holds, all at one moment. Running servers load it by themselves
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel restore /var/backups/hostintel-monday.db --force")]
pub struct Args {
    /// A file that `backup` wrote
    file: PathBuf,
    /// Discard all that the store holds now. Keys that were revoked after the backup work again
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        ensure!(!is_url(&self.file), usage_error("a backup is a file; `copy` reads from a database"));
        let (store, file) = (settings.store_name()?, self.file.display());
        ensure!(!is_store_file(&self.file, &settings.store_path()?), "{file} is the store itself");
        let if_exists = if self.force { IfExists::Replace } else { IfExists::Refuse };
        // Read first, so that a wrong name leaves no new store.
        let backup = Backup::read(&self.file, &settings.store_location()?, settings.clock.clone());
        let backup = backup.with_context(|| format!("cannot restore from {file}"))?;
        match settings.open_store()?.restore(backup, if_exists) {
            Err(Error::HoldsData) => bail!("{store} already holds data; --force discards it"),
            restored => restored.with_context(|| format!("cannot restore from {file}"))?,
        }
        say!("restored {store} from {file}")
    }
}
