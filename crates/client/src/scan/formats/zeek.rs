//! Zeek's `dns.log`, as a table or as JSON.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::{Evidence, Query, client_address};

/// What the latest header said. Logs that were joined end to end have several.
#[derive(Default)]
pub(super) struct Table {
    /// Of the time, the client and the name.
    columns: Option<[usize; 3]>,
}

impl Table {
    /// Takes a line without its `#`, and says whether it is the header of a DNS log.
    pub fn read_header(&mut self, line: &str) -> bool {
        let Some(fields) = line.strip_prefix("fields\t") else { return false };
        let column = |name| fields.split('\t').position(|field| field == name);
        self.columns = (|| Some([column("ts")?, column("id.orig_h")?, column("query")?]))();
        self.columns.is_some()
    }

    pub fn read_row<'a>(&self, line: &'a str) -> Option<Query<'a>> {
        let [stamp, client, name] = self.columns?.map(|column| line.split('\t').nth(column));
        let client = client_address(client?)?;
        Some(Query { stamp: stamp?.into(), client, name: name?.into(), evidence: Evidence::Request })
    }
}

#[derive(Deserialize)]
struct Record<'a> {
    ts: Value,
    #[serde(rename = "id.orig_h", alias = "id_orig_h", borrow)]
    client: Cow<'a, str>,
    #[serde(borrow)]
    query: Cow<'a, str>,
}

pub(super) fn read_json(line: &str) -> Option<Query<'_>> {
    /// As seconds this is the year 5138, and as milliseconds 1973.
    const FEWEST_MILLISECONDS: u64 = 100_000_000_000;
    let record: Record = serde_json::from_str(line).ok()?;
    // `LogAscii::json_timestamps` chooses between seconds, milliseconds and ISO 8601.
    let stamp = match (record.ts.as_u64(), record.ts) {
        (Some(milliseconds @ FEWEST_MILLISECONDS..), _) => (milliseconds / 1000).to_string(),
        (_, Value::String(text)) => text,
        (_, seconds) => seconds.to_string(),
    };
    let client = client_address(&record.client)?;
    Some(Query { stamp: stamp.into(), client, name: record.query, evidence: Evidence::Request })
}
