use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hostintel_model::{Family, FamilyEntry};
use serde_json::json;

use crate::cli::usage_error;
use crate::output::{Listing, say};
use crate::settings::Settings;

/// The family catalogue: which labels are one family, and which families are stealers
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel families add lumma --alias 'Lummac Next'")]
pub enum Command {
    /// Add a family, or aliases or the stealer flag to one; old sightings follow
    #[command(after_help = "Example:\n  hostintel families add nightjar --alias 'Nightjar Stealer' --stealer")]
    Add {
        /// The family
        name: String,
        /// Another label for it; may be repeated
        #[arg(long = "alias", value_name = "LABEL")]
        aliases: Vec<String>,
        /// It is a stealer, so the infostealer group sees its sandbox C2 sightings; --stealer=false undoes that
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
        stealer: Option<bool>,
    },
    /// Add the families of a file
    #[command(after_help = "Example:\n  hostintel families load families.toml")]
    Load {
        /// TOML in the form of the built-in catalogue
        file: PathBuf,
    },
    /// Forget an added alias, or all that was added to a family
    #[command(after_help = "Example:\n  hostintel families remove nightjar")]
    Remove {
        /// A family or an alias
        name: String,
    },
    /// List every family with its aliases
    #[command(after_help = "Example:\n  hostintel families list")]
    List(Listing),
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        match self {
            Self::Add { name, aliases, stealer } => {
                let entry = FamilyEntry::new(&name, stealer, &aliases).map_err(usage_error)?;
                let entry = store.view()?.catalogue()?.under_known_name(entry);
                let is_changed = store.extend_catalogue(std::slice::from_ref(&entry), entry.name.as_str())?;
                say!("{}: {}", entry.name, if is_changed { "changed" } else { "unchanged" })
            }
            Self::Load { file } => {
                let read = || anyhow::Ok(FamilyEntry::parse_all(&fs::read_to_string(&file)?)?);
                let entries = read().with_context(|| file.display().to_string())?;
                let is_changed = store.extend_catalogue(&entries, &file.display().to_string())?;
                say!(
                    "{} families read; the catalogue is {}",
                    entries.len(),
                    if is_changed { "changed" } else { "unchanged" }
                )
            }
            Self::Remove { name } => match Family::normalise(&name) {
                Some(spelling) if store.remove_spelling(&spelling)? => say!("removed {spelling}"),
                _ => bail!("nothing was added under that name; a built-in alias can be moved with `families add`"),
            },
            Self::List(listing) => {
                let rows = store.view()?.catalogue()?.entries().into_iter().map(|entry| {
                    let aliases: Vec<&str> = entry.aliases.iter().map(Family::as_str).collect();
                    json!({ "family": entry.name.as_str(), "stealer": entry.stealer, "aliases": aliases })
                });
                listing.print(rows, "There are no families.")
            }
        }
    }
}
