//! One module for each program's log. Each line is told by itself, so a syslog file may mix several programs.

mod bind;
mod dnsmasq;
mod suricata;
mod unbound;
mod zeek;

use std::borrow::Cow;
use std::net::IpAddr;

/// A log may show one query in up to three lines, or in only one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Request,
    Reply,
    Policy,
}

#[derive(Debug)]
pub struct Query<'a> {
    /// Text that starts with the time. Most queries are for unlisted names, and never need it read.
    pub stamp: Cow<'a, str>,
    pub client: IpAddr,
    pub name: Cow<'a, str>,
    pub evidence: Evidence,
}

/// Reads the lines of one log, in order.
#[derive(Default)]
pub(super) struct LineReader {
    zeek: zeek::Table,
}

impl LineReader {
    /// Gives `found` each query of the line. False if the line is not from a query log.
    pub fn read(&mut self, line: &str, found: &mut impl FnMut(Query)) -> bool {
        if let Some(header) = line.strip_prefix('#') {
            return self.zeek.read_header(header);
        }
        let text_formats = [bind::read, unbound::read, dnsmasq::read];
        let query = match line.starts_with('{') {
            true if line.contains("\"event_type\"") => return suricata::read(line, found).is_some(),
            true => zeek::read_json(line),
            false if dnsmasq::is_its_line(line) => return dnsmasq::read(line).map(found).is_some(),
            false => self.zeek.read_row(line).or_else(|| text_formats.iter().find_map(|read| read(line))),
        };
        // Suricata can also send its events to syslog.
        query.map(&mut *found).or_else(|| suricata::read(&line[line.find(": {\"")? + 2..], found)).is_some()
    }
}

/// A link-local address may carry its interface, as in `fe80::1%eth0`.
fn client_address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests;
