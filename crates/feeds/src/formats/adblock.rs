//! Adblock lists. Only a rule that blocks a whole host, for everyone and everywhere, says that the host is bad.

use std::hash::{BuildHasher, RandomState};

use hostintel_model::{Host, Locator};

use super::{hosts, list};
use crate::ReadError;
use crate::driver::Driver;
use crate::entry::{Entry, Fault};
use crate::input::Text;
use crate::limits::MAX_CROSS_REFERENCES;
use crate::spool::Spool;
use crate::syntax::is_comment;

/// The marks of rules that change a page rather than block it.
const COSMETIC: [&str; 8] = ["##", "#@#", "#?#", "#$#", "#%#", "#@?#", "#@$#", "#@%#"];
/// Options that leave a rule covering the whole host. All others narrow it, or turn it into something else.
const WHOLE_HOST_OPTIONS: [&str; 5] = ["", "all", "document", "doc", "important"];

pub enum Rule {
    Block {
        host: Host,
        is_important: bool,
    },
    /// An exception or a `badfilter`, which lifts the blocks on this host and those beneath it.
    Except(Host),
}

pub fn is_banner(line: &str) -> bool {
    line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("[adblock"))
}

/// Whether a line can only be adblock syntax.
pub fn is_rule(line: &str) -> bool {
    let word = line.split(char::is_whitespace).next().unwrap_or(line);
    // In a URL with a scheme or a path, these marks are part of the path or fragment.
    let before_path = word.split('/').next().unwrap_or(word);
    word.starts_with('|')
        || word.starts_with("@@")
        || before_path.contains(['^', '$'])
        || before_path.contains('#') && COSMETIC.iter().any(|mark| before_path.contains(mark))
}

/// An exception may come after the rule that it lifts, so the rules wait for the end of the list.
pub fn read(text: &mut Text, driver: &mut Driver) -> Result<(), ReadError> {
    let (mut lines, mut exceptions, hasher) = (Spool::new(), Vec::new(), RandomState::new());
    list::for_each_line(text, |number, line| {
        if let Ok(Rule::Except(host)) = rule(line) {
            exceptions.push(hasher.hash_one(host.as_str()));
        }
        if exceptions.len() > MAX_CROSS_REFERENCES {
            return Err(ReadError::TooMany { what: "exception rules", limit: MAX_CROSS_REFERENCES });
        }
        if is_banner(line) { Ok(()) } else { lines.push(&(number, line.to_owned())) }
    })?;
    exceptions.sort_unstable();
    let is_excepted = |host: &Host| {
        let mut names = std::iter::successors(Some(host.as_str()), |name| Some(name.split_once('.')?.1));
        !exceptions.is_empty() && names.any(|name| exceptions.binary_search(&hasher.hash_one(name)).is_ok())
    };
    lines.drain(|(number, line)| {
        driver.take(number, |draft| {
            if let Some((address, names)) = hosts::split(&line) {
                hosts::read(address, names, draft)?;
            } else if let Rule::Block { host, is_important } = rule(&line)? {
                draft.add(Entry::new(Locator { host, port: None }))?;
                if is_important {
                    return Ok(());
                }
            }
            draft.entries.retain(|entry| !is_excepted(&entry.locator.host));
            Ok(())
        })
    })
}

pub fn rule(line: &str) -> Result<Rule, Fault> {
    let line = line.split_once(char::is_whitespace).filter(|(_, rest)| is_comment(rest)).map_or(line, |(rule, _)| rule);
    let (is_exception, line) = line.strip_prefix("@@").map_or((false, line), |rest| (true, rest));
    let (pattern, options) = line.split_once('$').unwrap_or((line, ""));
    let has_option = |wanted| options.split(',').any(|option| option == wanted);
    if !options.split(',').all(|option| option == "badfilter" || WHOLE_HOST_OPTIONS.contains(&option)) {
        return Err(Fault::Skip);
    }
    let anchored = pattern.strip_prefix("||").and_then(|rest| rest.trim_end_matches('|').strip_suffix('^'));
    let host = match anchored {
        Some(name) if name.contains(['*', '/', '^', ':', '?', '#']) || name.ends_with('.') => return Err(Fault::Skip),
        // `||zip^` blocks a whole top-level domain, which is sound but is no host.
        Some(name) if !name.contains('.') => return Err(Fault::Skip),
        Some(name) => Locator::parse(name)?.host,
        // DNS blockers take a bare name as a rule. All else matches parts of names or of URLs.
        None if pattern.ends_with(['.', '-', '_']) || pattern.starts_with(['-', '_']) => return Err(Fault::Skip),
        None => Host::parse(pattern).map_err(|_| Fault::Skip)?,
    };
    Ok(if is_exception || has_option("badfilter") {
        Rule::Except(host)
    } else {
        Rule::Block { host, is_important: has_option("important") }
    })
}
