//! The flags that say where a feed is pulled from, and the checks on them. No message repeats a URL or what was given
//! as a variable's name, since either may be a secret.

use anyhow::{Result, bail, ensure};
use hostintel_feeds::Format;
use hostintel_model::FeedName;
use hostintel_pull::{KEY_PLACEHOLDER, Key, Provider, Source, SourceError};
use hostintel_store::{FeedSettings, PullSource};

use super::Interval;

/// A shorter value turns up in a URL by chance.
const SHORTEST_KEY: usize = 8;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pulling")]
pub struct PullFlags {
    /// Where to pull from; write {key} where a key goes in it
    #[arg(long)]
    url: Option<String>,
    /// How to ask it: file, misp, threatfox, urlhaus or triage [default: by the URL or the feed's name, else file]
    #[arg(long, value_name = "P")]
    provider: Option<Provider>,
    /// How often `serve` pulls it, such as 30m, 6h or 1d [default: 10m for a provider, else 1h]
    #[arg(long, value_name = "DURATION")]
    every: Option<Interval>,
    /// The name of the environment variable that holds the key; the key itself is never stored
    #[arg(long, value_name = "VAR")]
    key_env: Option<String>,
    /// Send the bare key in this header [default: the provider's way, else Authorization: Bearer]
    #[arg(long, value_name = "NAME")]
    key_header: Option<String>,
}

impl PullFlags {
    pub fn has_url(&self) -> bool {
        self.url.is_some()
    }

    /// The feed's source with these flags in place. What is not given and not set comes from the provider. An interval
    /// of 0 is not set.
    pub fn over(&self, name: &FeedName, settings: &FeedSettings) -> Result<PullSource> {
        let old = settings.pull.as_ref();
        let presumed = old.map_or(name.as_str(), |old| &old.provider).parse().ok();
        let expects_misp =
            presumed == Some(Provider::Misp) || settings.format.as_deref() == Some(Format::Misp.as_str());
        let recognised = self.url.as_ref().and_then(|url| Provider::recognise(url, expects_misp));
        // Only the URL can show a MISP feed, for the same server also gives single files.
        let presumed = presumed.filter(|&presumed| presumed != Provider::Misp || self.url.is_none());
        let provider = self.provider.or(recognised).or(presumed).unwrap_or(Provider::File);
        let Some(url) = self.url.as_deref().or(old.map(|old| &*old.url)).or(provider.default_url()) else {
            bail!("--url is needed: only threatfox, urlhaus and triage know their own");
        };
        // A key was entrusted to one server, and must be named again for another.
        let origin = Source::new(provider, url, None)?.to_string();
        let is_same_server = |old: Source| old.provider() == provider && old.to_string() == origin;
        let unmoved = old.filter(|old| source_of(old).is_ok_and(is_same_server));
        let key_header = self.key_header.clone().or(unmoved.and_then(|old| old.key_header.clone()));
        let source = Source::new(provider, url, key_header.as_deref())?;
        let takes_default = source.needs_key() && (old == unmoved || source.is_at_provider());
        let default_key_env = provider.default_key_variable().filter(|_| takes_default).map(str::to_owned);
        let every = self.every.map(|every| every.0).or(old.map(|old| old.every_seconds)).filter(|&every| every > 0);
        Ok(PullSource {
            provider: provider.to_string(),
            url: url.trim().to_owned(),
            every_seconds: every.unwrap_or(source.default_interval()),
            key_env: self.key_env.clone().or(unmoved.and_then(|old| old.key_env.clone())).or(default_key_env),
            key_header,
        })
    }
}

pub fn source_of(pull: &PullSource) -> Result<Source> {
    Ok(Source::new(pull.provider.parse()?, &pull.url, pull.key_header.as_deref())?)
}

/// Refuses settings under which pulls would fail, be impolite, withdraw good hosts or store a secret.
pub fn check_pull(settings: &FeedSettings) -> Result<()> {
    let Some(pull) = &settings.pull else { return Ok(()) };
    let (source, provider) = (source_of(pull)?, &pull.provider);
    let least = Interval(source.least_interval());
    ensure!(pull.every_seconds >= least.0, "--every must be at least {least} for this service of {provider}");
    ensure!(
        !(settings.complete && source.is_rolling()),
        "--complete would withdraw good hosts: this service of {provider} gives only recent records"
    );
    if let (Some(format), Some(set)) = (source.format(), &settings.format) {
        ensure!(format.as_str() == set, "--format is {set}, but this service gives only {format}");
    }
    let Some(variable) = &pull.key_env else {
        ensure!(!source.needs_key(), "--key-env is needed, for {KEY_PLACEHOLDER} or --key-header");
        return Ok(());
    };
    let value = is_variable_name(variable).then(|| std::env::var(variable).ok()).flatten();
    ensure!(
        is_variable_name(variable) && (value.is_some() || !looks_like_key(variable)),
        "--key-env takes the name of an environment variable, such as FEED_KEY, and not the key itself"
    );
    let key = value.filter(|value| value.len() >= SHORTEST_KEY).and_then(|value| Key::new(&value));
    ensure!(key.is_none_or(|key| !key.appears_in(&pull.url)), SourceError::KeyInUrl);
    Ok(())
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// As when `--key-env $FEED_KEY` is typed for `--key-env FEED_KEY`.
fn looks_like_key(text: &str) -> bool {
    text.split('_').any(|word| word.len() >= 20 && word.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_name_is_enough() {
        for (name, variable) in [("threatfox", "ABUSE_CH_KEY"), ("urlhaus", "ABUSE_CH_KEY"), ("triage", "TRIAGE_KEY")] {
            let pull = PullFlags::default().over(&name.parse().unwrap(), &FeedSettings::default()).unwrap();
            assert_eq!((&*pull.provider, pull.key_env.as_deref(), pull.every_seconds), (name, Some(variable), 600));
            check_pull(&FeedSettings { pull: Some(pull), ..FeedSettings::default() }).unwrap();
        }
    }
}
