//! The `[enrich]` tables of the configuration file, and what several enrichers' flags share.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use hostintel_enrich::blocks::Zone;
use hostintel_enrich::passive_dns::Provider;
use hostintel_store::LookupRules;
use serde::{Deserialize, Deserializer};
use toml::{Table, Value, toml};

use super::{dns, network, passive_dns};
use crate::pulls::Interval;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EnrichSettings {
    network: NetworkSettings,
    pub blocks: Option<BlocksSettings>,
    pub dns: Option<dns::Options>,
    pub passive_dns: Option<passive_dns::Options>,
    /// The file's own words, since most values cannot be printed once they are parsed.
    #[serde(skip)]
    written: Table,
}

impl EnrichSettings {
    /// Makes its paths relative to the configuration file's folder.
    pub fn anchor(&mut self, folder: &Path) {
        let files = self.network.files.iter_mut().map(|Spelt(source)| &mut source.path);
        let logs = self.blocks.iter_mut().flat_map(|blocks| &mut blocks.logs);
        let sinkholes = self.dns.iter_mut().flat_map(|dns| &mut dns.sinkholes);
        files.chain(logs).chain(sinkholes).for_each(|path| *path = folder.join(&path));
    }

    pub fn keep_as_written(&mut self, tables: Option<Value>) {
        if let Some(Value::Table(tables)) = tables {
            self.written = tables;
        }
    }

    /// Checks them as a server does when it starts, and returns them with their defaults.
    ///
    /// What passes holds no secret: `url` may have no password or query, and `key_env` must name a variable.
    pub fn checked(&self) -> Result<Table> {
        // Without the usage error's type, since it is the file that is wrong and not the command.
        let in_table = |table: &'static str| {
            move |error| anyhow!("[enrich.{table}]: {}", format!("{error:#}").trim_start_matches("error: ").trim_end())
        };
        self.dns.clone().map(dns::Asker::new).transpose().map_err(in_table("dns"))?;
        self.passive_dns.clone().map(passive_dns::Asker::new).transpose().map_err(in_table("passive_dns"))?;
        ensure!(self.blocks.as_ref().is_none_or(|blocks| !blocks.logs.is_empty()), "[enrich.blocks]: it names no logs");

        let mut tables = self.written.clone();
        for (name, table) in tables.iter_mut().filter_map(|(name, table)| Some((name, table.as_table_mut()?))) {
            let mut effective = defaults(name);
            if let Some(Ok(provider)) = table.get("provider").and_then(Value::as_str).map(str::parse::<Provider>) {
                effective.insert("url".to_owned(), provider.default_url().into());
                effective.insert("key_env".to_owned(), provider.default_key_variable().into());
            }
            effective.extend(std::mem::take(table).into_iter().chain(self.anchored_paths(name)));
            *table = effective;
        }
        Ok(tables)
    }

    fn anchored_paths(&self, table: &str) -> Option<(String, Value)> {
        let shown = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let (key, paths) = match table {
            "network" => ("files", self.network_files().iter().map(ToString::to_string).collect()),
            "blocks" => ("logs", shown(&self.blocks.as_ref()?.logs)),
            "dns" => ("sinkholes", shown(&self.dns.as_ref()?.sinkholes)),
            _ => return None,
        };
        Some((key.to_owned(), paths.into()))
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let logs = self.blocks.iter().flat_map(|blocks| &blocks.logs);
        let sinkholes = self.dns.iter().flat_map(|dns| &dns.sinkholes);
        self.network.files.iter().map(|Spelt(source)| &source.path).chain(logs).chain(sinkholes)
    }

    pub fn network_files(&self) -> Vec<network::Source> {
        self.network.files.iter().map(|Spelt(source)| source.clone()).collect()
    }
}

fn defaults(table: &str) -> Table {
    match table {
        "blocks" => toml! {
            time_zone = "UTC"
            every = "5m"
        },
        "dns" => toml! {
            rate = 50
            concurrency = 32
            timeout = "5s"
            refresh = "1d"
            also = []
        },
        "passive_dns" => toml! {
            daily_quota = 500
            per_minute = 30
            refresh = "7d"
            also = []
        },
        _ => Table::new(),
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct NetworkSettings {
    files: Vec<Spelt<network::Source>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BlocksSettings {
    pub logs: Vec<PathBuf>,
    pub time_zone: Option<Spelt<Zone>>,
    pub every: Option<Spelt<Interval>>,
}

/// A value that the configuration file spells as the command line does.
#[derive(Debug, Clone, Copy)]
pub struct Spelt<T>(pub T);

impl<T: FromStr> FromStr for Spelt<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.parse().map(Self)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Spelt<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Hosts that nobody outside is asked about unless the operator says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Withheld {
    Denied,
    Held,
    Restricted,
}

pub fn lookup_rules(also: &[Withheld], refresh_seconds: u32) -> LookupRules {
    let [denied, held, restricted] =
        [Withheld::Denied, Withheld::Held, Withheld::Restricted].map(|h| also.contains(&h));
    LookupRules { denied, held, restricted, refresh_seconds }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command};

    use super::*;

    #[test]
    fn the_defaults_that_are_printed_are_those_of_the_flags() {
        let dns = ("dns", dns::Options::augment_args(Command::new("")));
        for (table, flags) in [dns, ("passive_dns", passive_dns::Options::augment_args(Command::new("")))] {
            for (key, value) in defaults(table).iter().filter(|(_, value)| !value.is_array()) {
                let help = flags.get_arguments().find(|flag| flag.get_id() == key).unwrap().get_help().unwrap();
                let default = format!("[default: {}]", value.to_string().trim_matches('"'));
                assert!(help.to_string().ends_with(&default), "{table}.{key}");
            }
        }
    }
}
