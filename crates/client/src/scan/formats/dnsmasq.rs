//! The `log-queries` of dnsmasq, and of Pi-hole, which is built on it.
//!
//! ```text
//! TIME dnsmasq[PID]: [SERIAL ADDRESS/PORT ]query[TYPE] NAME from ADDRESS
//! ```

use super::{Evidence, Query, client_address};

/// Unlike the others, dnsmasq logs the spaces in a name as they are. So a client could spell out another program's
/// line inside one of these, and have a query blamed on a neighbour.
pub(super) fn is_its_line(line: &str) -> bool {
    let program = line.split_once(": ").and_then(|(start, _)| start.rsplit(' ').next());
    program.is_some_and(|program| program.starts_with("dnsmasq") || program.starts_with("pihole-FTL"))
}

pub(super) fn read(line: &str) -> Option<Query<'_>> {
    let (stamp, message) = line.split_once("query[")?;
    // Nor may a name spell out a query inside the line that logs its answer.
    let lead = stamp.split_once(": ").map_or(stamp, |(_, lead)| lead);
    if !lead.split_whitespace().all(is_extra) {
        return None;
    }
    let (name, client) = message.split_once("] ")?.1.rsplit_once(" from ")?;
    let client = client_address(client.split(' ').next()?)?;
    Some(Query { stamp: stamp.into(), client, name: name.into(), evidence: Evidence::Request })
}

/// What `log-queries=extra` and `log-queries=proto` add.
fn is_extra(word: &str) -> bool {
    let is_source = |word: &str| word.split_once('/').is_some_and(|(address, _)| client_address(address).is_some());
    matches!(word, "UDP" | "TCP") || word.parse::<u64>().is_ok() || is_source(word)
}
