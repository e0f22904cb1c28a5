//! iptoasn tables: first address, last address, AS number, country and name, between tabs and never quoted.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;

use foldhash::HashMap;

use super::{NetworkError, Placement, System, country, organisation};

pub struct Table {
    /// In order, and none overlaps another.
    spans: Vec<Span>,
    placements: Vec<Placement>,
}

/// Addresses as IPv6 numbers, IPv4 ones mapped.
#[derive(Clone, Copy)]
struct Span {
    first: u128,
    last: u128,
    placement: usize,
}

impl Table {
    pub fn is_one(bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
        rows(&start).next().is_some_and(|(_, row)| row.split('\t').take(2).filter_map(address).count() == 2)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, NetworkError> {
        let text = String::from_utf8_lossy(bytes);
        let (mut spans, mut placements, mut numbers) = (Vec::new(), Vec::new(), HashMap::default());
        for (line, row) in rows(&text) {
            let bad = |problem| NetworkError::Line { line, problem };
            let mut cells = row.splitn(3, '\t');
            let (Some(first), Some(last)) = (cells.next().and_then(address), cells.next().and_then(address)) else {
                return Err(bad("it does not start with two addresses and a tab between them"));
            };
            if first > last || first.is_ipv4() != last.is_ipv4() {
                return Err(bad("its two addresses are not a range"));
            }
            let rest = cells.next().unwrap_or_default();
            if rest.trim_end().contains('\r') {
                return Err(bad("it runs on past a carriage return; end each line with a line feed"));
            }
            let placement = *numbers.entry(rest).or_insert(placements.len());
            if placement == placements.len() {
                placements.push(read_placement(rest).ok_or(bad("it lacks an AS number, a country and a name"))?);
            }
            spans.push(Span { first: number(first), last: number(last), placement });
        }
        Ok(Self { spans: flatten(spans), placements })
    }

    pub(super) fn place(&self, address: IpAddr) -> Option<&Placement> {
        let wanted = number(address);
        let span = self.spans.get(self.spans.partition_point(|span| span.last < wanted))?;
        self.placements.get(span.placement).filter(|_| span.first <= wanted)
    }
}

fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    lines.filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
}

/// The `u32` edition writes addresses as numbers.
fn address(cell: &str) -> Option<IpAddr> {
    let cell = cell.trim();
    cell.parse().ok().or_else(|| cell.parse().ok().map(|bits| Ipv4Addr::from_bits(bits).into()))
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn read_placement(cells: &str) -> Option<Placement> {
    let mut cells = cells.splitn(3, '\t');
    let (number, code, name) = (cells.next()?.trim().parse().ok()?, cells.next()?, cells.next()?);
    let system = NonZeroU32::new(number).map(|number| System { number, name: organisation(name) });
    Some(Placement { country: system.as_ref().and(country(code)), system })
}

/// Cuts each range around those inside it. The combined table has all of IPv4 inside its unrouted start of IPv6.
fn flatten(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.first, std::cmp::Reverse(span.last)));
    let mut flat: Vec<Span> = Vec::with_capacity(spans.len());
    let mut emit = |span: Span, last: u128| {
        let free = flat.last().map_or(Some(0), |previous| previous.last.checked_add(1));
        let first = free.map(|free| free.max(span.first)).filter(|&first| first <= last);
        flat.extend(first.map(|first| Span { first, last, ..span }));
    };
    let mut enclosing: Vec<Span> = Vec::new();
    for span in spans {
        while let Some(ended) = enclosing.pop_if(|outer| outer.last < span.first) {
            emit(ended, ended.last);
        }
        if let (Some(&outer), Some(before)) = (enclosing.last(), span.first.checked_sub(1)) {
            emit(outer, before);
        }
        enclosing.push(span);
    }
    enclosing.into_iter().rev().for_each(|span| emit(span, span.last));
    flat
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_range_wins_in_any_order() {
        let text = "\u{feff}192.0.2.16\t192.0.2.31\t64501\tDE\tInner\r\n\
                    ::\tffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff\t0\tNone\tNot routed\n\n\
                    3221225984\t3221226239\t64500\tNL\t\"Outer\n\
                    2001:db8::\t2001:db8::ff\t64502\tEU\tSix\n";
        assert!(Table::is_one(text.as_bytes()));
        let table = Table::read(text.as_bytes()).unwrap();
        let asn = |address: &str| Some(table.place(address.parse().unwrap())?.system.as_ref()?.number.get());
        let addresses = ["192.0.2.0", "192.0.2.15", "192.0.2.16", "192.0.2.31", "192.0.2.32", "192.0.2.255"];
        assert_eq!(addresses.map(asn), [64500, 64500, 64501, 64501, 64500, 64500].map(Some));
        assert_eq!(["2001:db8::ff", "2001:db8::100", "198.51.100.1"].map(asn), [Some(64502), None, None]);
        assert_eq!(table.place("2001:db8::1".parse().unwrap()).unwrap().country, None);
    }
}
