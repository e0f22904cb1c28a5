//! Records in the Common Output Format, bare or in DNSDB's streaming frame.

use std::io::{self, BufRead, Read};
use std::net::IpAddr;

use foldhash::HashMap;
use hostintel_model::Host;
use serde_json::Value;
use sha2::{Digest, Sha256};

const MAX_LINE_BYTES: u64 = 1 << 20;

/// No message repeats the input, since a provider may echo a key.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line}: {problem}")]
    Line { line: u64, problem: &'static str },
    #[error("the provider limited the reply, so it is not a total")]
    Limited,
    #[error("the provider reports that the query failed")]
    Failed,
    #[error("it is cut off: the closing line is missing")]
    CutOff,
}

/// Which field holds a record's owner. CIRCL has it in `rdata`, and the answer in `rrname`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    Standard,
    Swapped,
}

/// Distinct records. One that comes again, as on overlapping pages, keeps its highest count.
#[derive(Default)]
pub struct Records {
    /// By the host and a digest of the record.
    settled: HashMap<(Host, [u8; 16]), u64>,
    /// Those of the present document, also by the layout in which the record is that host's, if that is in doubt.
    counts: HashMap<(Host, [u8; 16], Option<Layout>), u64>,
    /// Address records show the layout. These are those that showed it swapped, less those that showed it standard.
    swapped_lead: i64,
}

impl Records {
    /// Returns how many records the input had. After an error, what was gathered is no total.
    pub fn read(&mut self, input: &mut dyn BufRead) -> Result<u64, RecordError> {
        let mut records = 0;
        each_object(input, |record| {
            records += 1;
            self.add(record)
        })?;
        Ok(records)
    }

    /// Settles the layout of what was read since the last call. `assumed` is the one to take if no record shows it.
    pub fn end_document(&mut self, assumed: Layout) {
        let layout = match std::mem::take(&mut self.swapped_lead) {
            0 => assumed,
            1.. => Layout::Swapped,
            _ => Layout::Standard,
        };
        for ((host, identity, needs), count) in std::mem::take(&mut self.counts) {
            if needs.is_none_or(|needed| needed == layout) {
                let known = self.settled.entry((host, identity)).or_default();
                *known = count.max(*known);
            }
        }
    }

    /// Ends the document, and gives each host's sum over its own records. An address's are those that point to it.
    pub fn totals(mut self, assumed: Layout) -> HashMap<Host, u64> {
        self.end_document(assumed);
        let mut totals = HashMap::<Host, u64>::default();
        for ((host, _), count) in self.settled {
            let total = totals.entry(host).or_default();
            *total = total.saturating_add(count).min(i64::MAX.unsigned_abs());
        }
        totals
    }

    fn add(&mut self, record: &Value) -> Result<(), &'static str> {
        const INCOMPLETE: &str = "it is not a passive DNS record with rrname, rrtype and rdata";
        let name = record["rrname"].as_str().ok_or(INCOMPLETE)?.trim_end_matches('.');
        let kind = record_type(&record["rrtype"]).ok_or(INCOMPLETE)?;
        let data = record["rdata"].as_array().map_or(std::slice::from_ref(&record["rdata"]), Vec::as_slice);
        let data = data.iter().map(|datum| Some(datum.as_str()?.trim_end_matches('.')));
        let data: Vec<&str> = data.collect::<Option<_>>().ok_or(INCOMPLETE)?;
        // In an order that neither layout changes, so that a record which two providers give counts once.
        let mut ends = [&data[..], &[name]].concat();
        ends.sort_unstable();
        let count = if record["count"].is_null() { 1 } else { count(record)? };
        // Providers count spellings that differ in case apart, so case is part of a record's identity.
        let digest = Sha256::digest([&*kind, &ends.join("\0")].join("\0"));
        let identity = std::array::from_fn(|place| digest[place]);
        let is_address = matches!(&*kind, "A" | "AAAA");
        if is_address {
            self.swapped_lead += if name.parse::<IpAddr>().is_ok() { 1 } else { -1 };
        }
        for (text, layout) in data.into_iter().map(|datum| (datum, Layout::Swapped)).chain([(name, Layout::Standard)]) {
            if let Ok(host) = Host::parse(text)
                && (is_address || host.address().is_none())
            {
                let known = self.counts.entry((host, identity, (!is_address).then_some(layout))).or_default();
                *known = count.max(*known);
            }
        }
        Ok(())
    }
}

/// The total of a DNSDB summary.
pub fn read_summary(input: &mut dyn BufRead) -> Result<u64, RecordError> {
    let mut total = 0;
    let is_framed = each_object(input, |summary| count(summary).map(|count| total = count))?;
    if is_framed { Ok(total) } else { Err(RecordError::CutOff) }
}

/// Returns whether the objects were framed.
fn each_object(
    input: &mut dyn BufRead,
    mut visit: impl FnMut(&Value) -> Result<(), &'static str>,
) -> Result<bool, RecordError> {
    let (mut bytes, mut is_open, mut was_closed) = (Vec::new(), false, false);
    for line in 1.. {
        bytes.clear();
        if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let bad = |problem| RecordError::Line { line, problem };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let value: Value = serde_json::from_str(text).or(Err(bad("it is not one whole JSON object")))?;
        match value["cond"].as_str() {
            Some("begin") if is_open => return Err(RecordError::CutOff),
            Some("begin") => is_open = true,
            Some("succeeded") => (is_open, was_closed) = (false, true),
            Some("limited") => return Err(RecordError::Limited),
            Some("failed") => return Err(RecordError::Failed),
            // A line with no object keeps the connection alive.
            _ if is_open => value.get("obj").map_or(Ok(()), &mut visit).map_err(bad)?,
            _ => visit(&value).map_err(bad)?,
        }
    }
    if is_open { Err(RecordError::CutOff) } else { Ok(was_closed) }
}

fn count(record: &Value) -> Result<u64, &'static str> {
    let count = &record["count"];
    count.as_u64().or_else(|| count.as_str()?.parse().ok()).ok_or("its count is not a whole number")
}

fn record_type(value: &Value) -> Option<String> {
    const NAMES: [(&str, &str); 7] =
        [("1", "A"), ("2", "NS"), ("5", "CNAME"), ("6", "SOA"), ("15", "MX"), ("16", "TXT"), ("28", "AAAA")];
    let written = value.as_str().map(str::to_ascii_uppercase).or_else(|| Some(value.as_u64()?.to_string()))?;
    Some(NAMES.iter().find(|(number, _)| *number == written).map_or(written, |(_, name)| (*name).to_owned()))
}
