use anyhow::Result;

use crate::output::say;
use crate::settings::Settings;

/// Check the settings
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel --config hostintel.toml config check")]
pub enum Command {
    /// Read the settings, and print the store that they name
    #[command(after_help = "Example:\n  hostintel --config hostintel.toml config check")]
    Check,
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        say!("db = {:?}", settings.store_name()?)
    }
}
