use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use hostintel_client::scan::{Calendar, Findings, Hit, Period, ScanError, Scanner, Zone};
use hostintel_model::{MAX_WINDOW_DAYS, Time, Window, parse_bound, printable};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::sync::ServerFlags;
use crate::cli::usage_error;
use crate::inputs::Input;
use crate::output::{Listing, counted, note};
use crate::progress::Meter;
use crate::settings::Settings;

/// Find in DNS query logs which client asked for which listed host, and when
#[derive(clap::Args)]
#[command(after_help = "The key is read from HOSTINTEL_KEY. Each distinct name is sent once, and no client's address.

Examples:
  hostintel scan --url https://intel.example --group diresearch /var/log/pihole/pihole.log
  hostintel scan --url https://intel.example --group infostealer --window-days 30 --parents --json dns.log.gz")]
pub struct Args {
    #[command(flatten)]
    server: ServerFlags,
    /// Logs of Zeek, Suricata, Unbound, BIND, dnsmasq or Pi-hole, plain or gzipped, or folders of them; - is stdin
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Match every host that was ever seen and is still published (the default)
    #[arg(long, conflicts_with_all = ["window_days", "start_at", "end_at"])]
    all_time: bool,
    /// Match only hosts seen in this many last days
    #[arg(long, value_name = "DAYS", conflicts_with_all = ["start_at", "end_at"])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_WINDOW_DAYS)))]
    window_days: Option<u32>,
    /// Match only hosts seen from this date or time on
    #[arg(long, value_name = "TIME", requires = "end_at", value_parser = bound)]
    start_at: Option<Timestamp>,
    /// Match only hosts seen before this date or time
    #[arg(long, value_name = "TIME", requires = "start_at", value_parser = bound)]
    end_at: Option<Timestamp>,
    /// Also report names beneath a listed domain
    #[arg(long)]
    parents: bool,
    /// The zone of times that name none [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    #[command(flatten)]
    listing: Listing,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let (period, api) = (self.period()?, self.server.api()?);
        let mut scanner = Scanner::new(&api, period, self.parents);
        let (zone, now, meter) = (self.time_zone.unwrap_or_default(), (settings.clock)(), Meter::new());
        let logs = Input::find_all(&self.logs, &settings.store_path().unwrap_or_default());
        let (mut lines, mut failed) = (0, 0);
        for log in &logs {
            let calendar = Calendar::new(&zone, now, modified(log).unwrap_or(now));
            let read = log.each_document(&meter, |_, content| {
                lines += scanner.read(content, &calendar)?;
                Ok(())
            });
            match read {
                Ok(()) => {}
                Err(error) if matches!(error.downcast_ref(), Some(ScanError::Api(_))) => return Err(error),
                // One bad log must not hide what the others show.
                Err(error) => {
                    failed += 1;
                    meter.note(&format!("{}: {error:#}", log.name()));
                }
            }
        }
        drop(meter);
        let findings = scanner.finish()?;
        let printed = match findings.names {
            0 if failed > 0 => Ok(()),
            _ => report(&findings, lines, self.listing),
        };
        if failed > 0 {
            bail!("{failed} of {} could not be scanned to the end", counted(logs.len(), "log"));
        }
        printed
    }

    fn period(&self) -> Result<Period, clap::Error> {
        match self.start_at.zip(self.end_at) {
            Some((start, end)) => Window::between(start, end).map(Period::Between).map_err(usage_error),
            None => Ok(self.window_days.map_or(Period::AllTime, Period::LastDays)),
        }
    }
}

fn bound(text: &str) -> Result<Timestamp, &'static str> {
    parse_bound(text).ok_or("give a date such as 2026-12-01, or a timestamp such as 2026-12-01T10:00:00Z")
}

/// Syslog's dates have no year, and the file's own date supplies it.
fn modified(log: &Input) -> Option<Time> {
    Timestamp::try_from(fs::metadata(log.name()).ok()?.modified().ok()?).ok()?.try_into().ok()
}

fn report(findings: &Findings, lines: u64, listing: Listing) -> Result<()> {
    let summary = format!("{} checked, from {}", counted(findings.names, "name"), counted(lines, "line"));
    let rows = findings.hits.iter().map(|hit| row(hit, listing));
    listing.print(rows, &format!("{summary}; none is listed"))?;
    if !findings.hits.is_empty() {
        let clients: HashSet<_> = findings.hits.iter().map(|hit| hit.client).collect();
        let hosts: HashSet<_> = findings.hits.iter().map(|hit| &hit.listed.host).collect();
        note!("{summary}; {} asked for {}", counted(clients.len(), "client"), counted(hosts.len(), "listed host"));
    }
    Ok(())
}

fn row(Hit { client, name, tally, listed }: &Hit, listing: Listing) -> Value {
    let mut row = json!({
        "client": client.to_string(),
        "name": printable(name),
        "host": listed.host,
        "families": listed.families,
        "queries": tally.queries(),
        "firstAsked": tally.first.map(|time| time.to_string()),
        "lastAsked": tally.last.map(|time| time.to_string()),
    });
    // A terminal has no room for these.
    if listing.json {
        row["feedType"] = json!(listed.feed_type);
        row["firstSeen"] = json!(listed.first_seen);
        row["lastSeen"] = json!(listed.last_seen);
    }
    row
}
