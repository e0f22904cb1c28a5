//! The `[enrich]` tables of the configuration file, and what several enrichers' flags share.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use hostintel_enrich::blocks::Zone;
use hostintel_store::LookupRules;
use serde::{Deserialize, Deserializer};

use super::{dns, network, passive_dns};
use crate::pulls::Interval;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EnrichSettings {
    network: NetworkSettings,
    pub blocks: Option<BlocksSettings>,
    pub dns: Option<dns::Options>,
    pub passive_dns: Option<passive_dns::Options>,
}

impl EnrichSettings {
    /// Makes its paths relative to the configuration file's folder.
    pub fn anchor(&mut self, folder: &Path) {
        let files = self.network.files.iter_mut().map(|Spelt(source)| &mut source.path);
        let logs = self.blocks.iter_mut().flat_map(|blocks| &mut blocks.logs);
        let sinkholes = self.dns.iter_mut().flat_map(|dns| &mut dns.sinkholes);
        files.chain(logs).chain(sinkholes).for_each(|path| *path = folder.join(&path));
    }

    pub fn network_files(&self) -> Vec<network::Source> {
        self.network.files.iter().map(|Spelt(source)| source.clone()).collect()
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
