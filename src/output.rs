//! Results go to stdout, and everything else to stderr. Neither panics when its reader has gone.

use std::fmt;
use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use hostintel_model::printable;
use serde_json::Value;

/// Writes a line of the result.
macro_rules! say {
    ($($argument:tt)*) => { $crate::output::write_line(format_args!($($argument)*)) };
}

/// Writes a line of progress or diagnosis.
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stderr(), "{}", format!($($argument)*)).ok();
    }};
}

pub(crate) use {note, say};

/// Stdout was closed, as `head` does. That is no failure.
#[derive(Debug)]
pub struct ReaderGone;

impl fmt::Display for ReaderGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout was closed")
    }
}

pub fn write_line(line: fmt::Arguments) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(anyhow::Error::msg(ReaderGone)),
        written => Ok(written?),
    }
}

/// The flag of every command that lists things.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Listing {
    /// Print a JSON array instead of a table
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    /// Each row is an object, and all have the same fields. `nothing` is what to note if there are none.
    pub fn print(self, rows: impl IntoIterator<Item = Value>, nothing: &str) -> Result<()> {
        let rows: Vec<Value> = rows.into_iter().collect();
        if self.json {
            return say!("{:#}", Value::Array(rows));
        }
        let Some(first) = rows.first().and_then(Value::as_object) else {
            note!("{nothing}");
            return Ok(());
        };
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING).set_header(first.keys().map(|field| heading(field)));
        table.add_rows(rows.iter().filter_map(Value::as_object).map(|row| row.values().map(cell).collect::<Vec<_>>()));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        say!("{}", table.trim_fmt())
    }
}

/// `lastSuccess` is `LAST SUCCESS`.
fn heading(field: &str) -> String {
    field.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c.to_ascii_uppercase()])).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
        Value::String(text) => printable(text).into_owned(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// `1 host`, `2 hosts`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
