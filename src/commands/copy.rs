use std::path::PathBuf;

use anyhow::{Context, Result};
use hostintel_store::{IfExists, IfMissing, Location};

use crate::cli::usage_error;
use crate::output::{counted, say};
use crate::settings::Settings;

/// Copy the whole store into an empty one, from SQLite to PostgreSQL or back. Keys and cursors stay valid
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel --db store.db copy postgres://intel@db.example/intel")]
pub struct Args {
    /// A file or a postgres:// URL
    target: PathBuf,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let target = Location::parse(&self.target).map_err(usage_error)?;
        let mut source = settings.open_existing_store()?;
        let copied = settings.open_at(&target, IfMissing::Create)?.copy_from(&source.view()?, IfExists::Refuse);
        let rows = copied.with_context(|| format!("cannot copy to {target}"))?;
        say!("copied {} from {} to {target}", counted(rows, "row"), settings.store_name()?)
    }
}
