//! Hosts files, which block a name by pointing it at nowhere.

use std::net::{IpAddr, Ipv4Addr};

use hostintel_model::{HostError, Locator, LocatorError};

use super::{exceptions, list};
use crate::ReadError;
use crate::driver::Driver;
use crate::entry::{Draft, Entry, Fault};
use crate::input::Text;
use crate::syntax::is_comment;

/// The address and the names, if the line has that form. An address followed by a count is a plain entry.
pub fn split(line: &str) -> Option<(IpAddr, &str)> {
    let (address, rest) = line.split_once(char::is_whitespace)?;
    let address = match address.split('%').next()? {
        "0" => Ipv4Addr::UNSPECIFIED.into(),
        without_zone => without_zone.parse().ok()?,
    };
    let names = rest.split('#').next()?.trim();
    (!is_comment(names.trim_start_matches(|c: char| c.is_ascii_digit()))).then_some((address, names))
}

pub fn is_block(line: &str) -> bool {
    split(line).is_some_and(|(address, _)| is_nowhere(address))
}

/// Any other address makes the line a real mapping, which says that the name should work.
fn is_nowhere(address: IpAddr) -> bool {
    address.is_unspecified() || address.is_loopback()
}

/// Whether the address blocks its names, or is one of those in the preamble of a hosts file.
pub fn is_special(address: IpAddr) -> bool {
    is_nowhere(address)
        || match address {
            IpAddr::V4(address) => address.is_broadcast(),
            IpAddr::V6(address) => address.segments()[0] >= 0xfe00,
        }
}

pub fn read(text: &mut Text, driver: &mut Driver) -> Result<(), ReadError> {
    exceptions::read_list(text, driver, |line, draft| match split(line.text) {
        Some((address, names)) => read_line(address, names, draft),
        None => list::add(line.text, draft),
    })
}

pub fn read_line(address: IpAddr, names: &str, draft: &mut Draft) -> Result<(), Fault> {
    if !is_nowhere(address) {
        return Err(Fault::Skip);
    }
    names.split_whitespace().for_each(|name| draft.mention(name));
    for name in names.split_whitespace() {
        match Locator::parse(name) {
            // The preamble of every hosts file: `localhost`, `ip6-loopback`, `0.0.0.0 0.0.0.0`.
            Err(LocatorError::Host(HostError::OneLabel)) => {}
            Ok(own) if matches!(own.host.as_str(), "localhost.localdomain" | "0.0.0.0") => {}
            locator => draft.add(Entry::new(locator?))?,
        }
    }
    Ok(())
}
