use anyhow::{Result, anyhow, ensure};
use hostintel_model::{ApiKey, Grant, Group, parse_timestamp, printable};
use hostintel_store::Store;
use jiff::Timestamp;
use serde_json::json;

use crate::output::{Listing, note, say};
use crate::settings::Settings;

/// Create, list and revoke API keys
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel keys create --name resolver --group domainintelligence")]
pub enum Command {
    /// Print a new key, once; only its hash is stored
    #[command(after_help = "Example:\n  hostintel keys create --name soc --group diresearch --group infostealer")]
    Create {
        /// Unique among live keys
        #[arg(long, value_parser = key_name)]
        name: String,
        /// domainintelligence, diresearch or infostealer; may be repeated
        #[arg(long = "group", value_name = "G", required = true, num_args = 1.., value_delimiter = ',')]
        groups: Vec<Group>,
        /// When the key stops working, such as 2027-06-01 or 2027-06-01T12:00:00Z
        #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
        expires: Option<Timestamp>,
    },
    /// List keys, without their secrets
    #[command(after_help = "Example:\n  hostintel keys list")]
    List(Listing),
    /// End a key; a running server refuses it within two seconds
    #[command(after_help = "Example:\n  hostintel keys revoke soc")]
    Revoke {
        /// The key's name
        name: String,
    },
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let mut store = settings.open_store()?;
        let now = store.now();
        match self {
            Self::Create { name, groups, expires } => {
                let grant = Grant { name, groups: groups.into_iter().collect(), expires };
                ensure!(!grant.is_expired(now), "--expires is in the past, so the key would never work");
                say!("{}", create(&mut store, &grant)?.reveal())
            }
            Self::List(listing) => {
                let rows = store.view()?.keys()?.into_iter().map(|key| {
                    let unless_revoked = if key.grant.is_expired(now) { "expired" } else { "live" };
                    json!({
                        "name": key.grant.name,
                        "state": key.revoked.map_or(unless_revoked, |_| "revoked"),
                        "groups": key.grant.groups.iter().map(Group::as_str).collect::<Vec<_>>(),
                        "created": key.created.to_string(),
                        "expires": key.grant.expires.map(|time| time.to_string()),
                    })
                });
                listing.print(rows, "There are no keys.")
            }
            Self::Revoke { name } => {
                store.revoke_key(&name)?;
                note!("revoked {}", printable(&name));
                Ok(())
            }
        }
    }
}

pub fn create(store: &mut Store, grant: &Grant) -> Result<ApiKey> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
    let key = ApiKey::from_random(secret);
    store.create_key(key.hash(), grant)?;
    Ok(key)
}

fn key_name(text: &str) -> Result<String, &'static str> {
    let is_sound = (1..=100).contains(&text.chars().count()) && text == text.trim() && printable(text) == text;
    is_sound.then(|| text.to_owned()).ok_or("a name is 1 to 100 printable characters, with no space at either end")
}
