//! The command line's shape. Each command's own flags are in its file.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::TypedValueParser;
use clap::error::{ContextValue, ErrorKind};
use clap::{Parser, Subcommand};
use hostintel_model::Locator;

use crate::commands::{
    add, audit, backup, check, config, copy, demo, enrich, explain, families, feeds, guard, import, imports, keys,
    manual, restore, retention, review, scan, serve, sync,
};
use crate::location::is_url;
use crate::settings::Settings;

/// Which hosts were malicious, when, and for which malware: a JSON API over sandbox reports and threat feeds.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  hostintel demo")]
pub struct Cli {
    /// The store, a SQLite file or a postgres:// URL [default: hostintel/store.db in your data directory]
    #[arg(
        long,
        global = true,
        env = "HOSTINTEL_DB",
        value_name = "PATH_OR_URL",
        hide_env_values = true,
        display_order = 100
    )]
    db: Option<PathBuf>,
    /// A TOML file of settings
    #[arg(long, global = true, env = "HOSTINTEL_CONFIG", value_name = "FILE", display_order = 101)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Serve(serve::Args),
    Import(import::Args),
    Add(add::Args),
    #[command(subcommand)]
    Keys(keys::Command),
    #[command(subcommand)]
    Review(review::Command),
    #[command(subcommand)]
    Guard(guard::Command),
    Explain(explain::Args),
    #[command(subcommand)]
    Enrich(enrich::Command),
    #[command(subcommand)]
    Families(families::Command),
    #[command(subcommand)]
    Feeds(feeds::Command),
    #[command(subcommand)]
    Imports(imports::Command),
    Audit(audit::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Check(check::Args),
    Copy(copy::Args),
    #[command(subcommand)]
    Retention(retention::Command),
    #[command(subcommand)]
    Config(config::Command),
    Sync(sync::Args),
    Scan(scan::Args),
    Manual(manual::Pages),
    Completions(manual::Completions),
}

impl Cli {
    /// Exits on wrong usage, without repeating a URL: one may hold a password, and cron keeps what is printed.
    pub fn from_arguments() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            let has_url = |value: &ContextValue| matches!(value, ContextValue::String(text) if is_url(text.as_ref()));
            let with_urls: Vec<_> = error.context().filter(|(_, value)| has_url(value)).map(|(kind, _)| kind).collect();
            for kind in with_urls {
                error.insert(kind, ContextValue::String("<a URL>".to_owned()));
            }
            error.exit()
        })
    }

    pub fn run(self) -> Result<()> {
        ensure!(!self.config.as_deref().is_some_and(is_url), usage_error("--config takes a file; a URL goes in --db"));
        let settings = Settings::load(self.db, self.config.as_deref())?;
        // A server may share the machine's cores.
        if !matches!(self.command, Command::Demo(_) | Command::Serve(_)) {
            hostintel_courtesy::be_courteous();
        }
        match self.command {
            Command::Demo(args) => args.run(settings),
            Command::Serve(args) => args.run(&settings),
            Command::Import(args) => args.run(&settings),
            Command::Add(args) => args.run(&settings),
            Command::Keys(command) => command.run(&settings),
            Command::Review(command) => command.run(&settings),
            Command::Guard(command) => command.run(&settings),
            Command::Explain(args) => args.run(&settings),
            Command::Enrich(command) => command.run(&settings),
            Command::Families(command) => command.run(&settings),
            Command::Feeds(command) => command.run(&settings),
            Command::Imports(command) => command.run(&settings),
            Command::Audit(args) => args.run(&settings),
            Command::Backup(args) => args.run(&settings),
            Command::Restore(args) => args.run(&settings),
            Command::Check(args) => args.run(&settings),
            Command::Copy(args) => args.run(&settings),
            Command::Config(command) => command.run(&settings),
            Command::Retention(command) => command.run(&settings),
            Command::Manual(args) => args.run(),
            Command::Completions(args) => args.run(),
            Command::Sync(args) => args.run(),
            Command::Scan(args) => args.run(&settings),
        }
    }
}

/// Wrong usage that only shows after parsing. It exits with status 2, as other wrong usage does.
pub fn usage_error(message: impl std::fmt::Display) -> clap::Error {
    clap::Error::raw(ErrorKind::ValueValidation, format!("{message}\n"))
}

/// Reads a host leniently. Unlike clap's own parsers it does not repeat a bad value, which may hold a password.
#[derive(Clone)]
pub struct LenientHost;

impl TypedValueParser for LenientHost {
    type Value = Locator;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, value: &OsStr) -> Result<Locator, clap::Error> {
        Locator::parse(&value.to_string_lossy()).map_err(usage_error)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// Splits as a shell would, for the quoting that the examples use.
    fn words(line: &str) -> Vec<&str> {
        let parts = line.split('\'').enumerate();
        parts.flat_map(|(n, part)| if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }).collect()
    }

    #[test]
    fn every_command_shows_an_example_that_parses() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> =
                help.lines().filter_map(|line| line.find("hostintel ").map(|at| &line[at..])).collect();
            assert!(!examples.is_empty() && command.get_about().is_some(), "{} lacks help", command.get_name());
            for example in examples {
                assert!(Cli::try_parse_from(words(example)).is_ok(), "{example}");
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
