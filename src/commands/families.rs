use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hostintel_model::{Family, FamilyEntry};
use hostintel_store::Store;
use serde_json::json;

use crate::cli::usage_error;
use crate::inputs::Input;
use crate::output::{Listing, counted, say};
use crate::progress::Meter;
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
    /// Add the families and aliases of a MISP galaxy, or of a TOML file in the catalogue's own form
    #[command(after_help = "Example:\n  hostintel families load malpedia.json stealer.json")]
    Load {
        /// Files or folders, plain, gzipped or zipped; - is stdin
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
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
            Self::Load { paths } => {
                let inputs = Input::find_all(&paths, &settings.store_path()?);
                inputs.iter().try_for_each(|input| load(&mut store, input).with_context(|| input.name()))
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

fn load(store: &mut Store, input: &Input) -> Result<()> {
    let before = store.view()?.catalogue()?;
    let (mut entries, mut ambiguous) = (Vec::new(), 0);
    input.each_document(&Meter::new(), |_, content| {
        let file = hostintel_feeds::read_catalogue(content, &before.extended(entries.clone()))?;
        entries.extend(file.entries);
        ambiguous += file.ambiguous;
        Ok(())
    })?;
    store.extend_catalogue(&entries, &input.name())?;
    let new =
        entries.iter().flat_map(FamilyEntry::spellings).filter(|spelling| before.known(spelling.as_str()).is_none());
    say!("{}: {}, {ambiguous} left out as ambiguous", input.name(), counted(new.count(), "new spelling"))
}
