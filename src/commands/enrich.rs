use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hostintel_enrich::blocks::Zone;
use hostintel_model::{ContextUpdate, printable};
use hostintel_store::{Enricher, Store};

use crate::enrichers::{Run, blocks, dns, network, passive_dns, status};
use crate::ingest::Collector;
use crate::inputs::Input;
use crate::output::{Listing, counted, note, say};
use crate::progress::Meter;
use crate::settings::Settings;

/// Add context to hosts: DNS status, addresses, network, and block counts
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  hostintel enrich network ip2asn-combined.tsv.gz\n  hostintel enrich status")]
pub enum Command {
    /// Import context records, one JSON object a line; each file goes in wholly or not at all
    #[command(after_help = "Example:\n  hostintel enrich import context.ndjson")]
    Import {
        /// Files or folders, plain, gzipped or zipped; - is stdin
        #[arg(required = true, value_name = "FILE")]
        paths: Vec<PathBuf>,
        /// Refuse a file if any record of it is rejected
        #[arg(long)]
        strict: bool,
    },
    /// Give hosts their AS, country and infraType; a server then does so for later hosts
    #[command(after_help = "Example:\n  hostintel enrich network GeoLite2-ASN.mmdb ip-ranges.json cdn=ips-v4.txt")]
    Network {
        /// MaxMind DB files, iptoasn tables and published ranges; KIND=FILE says what a bare list is
        #[arg(required_unless_present = "forget", value_name = "FILE")]
        files: Vec<network::Source>,
        /// Forget the files of the last run, so that a server stops using them
        #[arg(long, conflicts_with = "files")]
        forget: bool,
    },
    /// Count a resolver's blocks; each line counts once, however often its log is read
    #[command(
        after_help = "Example:\n  hostintel enrich blocks '/var/log/named/rpz.log*' --time-zone Europe/Amsterdam"
    )]
    Blocks {
        /// Logs of Unbound, BIND, PowerDNS Recursor, dnsmasq, Pi-hole or AdGuard Home, plain or gzipped
        #[arg(required = true, value_name = "FILE")]
        logs: Vec<PathBuf>,
        /// The zone of times that name none [default: UTC]
        #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
        time_zone: Option<Zone>,
    },
    /// Resolve hosts through a resolver of your choice; a lookup can warn the host's owner
    #[command(after_help = "Example:\n  hostintel enrich dns --resolver 127.0.0.1:5335")]
    Dns {
        #[command(flatten)]
        options: dns::Options,
        /// Ask only about hosts that are new, got no answer, or whose answer is due again
        #[arg(long)]
        due: bool,
        /// Stop after this many hosts
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Take passive DNS counts from files, or from a provider within its quota
    #[command(after_help = "Examples:\n  hostintel enrich passive-dns records.ndjson\n  \
                            hostintel enrich passive-dns --provider dnsdb --daily-quota 1000")]
    PassiveDns {
        /// Records in the Common Output Format: files or folders, plain, gzipped or zipped; - is stdin
        #[arg(value_name = "FILE", conflicts_with_all = ["from_provider", "limit"])]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        options: passive_dns::Options,
        /// Stop after this many hosts
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Show each enricher's last success, backlog and last error
    #[command(after_help = "Example:\n  hostintel enrich status --json")]
    Status(Listing),
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let run = || Run::new(settings, Some(Meter::new()));
        match self {
            Self::Import { paths, strict } => import_all(settings, &paths, strict),
            Self::Network { forget: true, .. } => network::forget(&mut run()?),
            Self::Network { files, .. } => {
                let counts = run()?.recorded(Enricher::Network, |run| network::run(run, &files))?;
                say!("{} changed, {} unchanged", counted(counts.changed, "host"), counts.unchanged)
            }
            Self::Blocks { logs, time_zone } => {
                let configured = settings.enrich.blocks.clone().and_then(|table| Some(table.time_zone?.0));
                let mut counter = blocks::Counter::new(time_zone.or(configured).unwrap_or_default());
                let report = |log: &Path, summary| _ = say!("{}: {summary}", printable(&log.to_string_lossy()));
                run()?.recorded(Enricher::Blocks, |run| counter.count(run, &logs, report))
            }
            Self::Dns { options, due, limit } => {
                let mut asker = dns::Asker::new(options.over(settings.enrich.dns.clone()))?;
                let dns::Summary { answered, changed, unanswered } = run()?.recorded(Enricher::Dns, |run| {
                    if due {
                        asker.retry_failed(run)?;
                    } else {
                        asker.make_all_due(run)?;
                    }
                    asker.ask(run, limit.unwrap_or(u64::MAX))
                })?;
                say!("{} answered, {changed} changed, {unanswered} with no answer", counted(answered, "host"))
            }
            Self::PassiveDns { paths, options, limit } if paths.is_empty() => {
                let mut asker = passive_dns::Asker::new(options.over(settings.enrich.passive_dns.clone()))?;
                let passive_dns::Summary { answered, changed, limited, is_quota_spent } =
                    run()?.recorded(Enricher::PassiveDns, |run| {
                        asker.retry_failed(run)?;
                        asker.ask(run, limit.unwrap_or(u64::MAX))
                    })?;
                let (answered, rest) =
                    (counted(answered, "host"), if is_quota_spent { "; today's quota is spent" } else { "" });
                say!("{answered} answered, {changed} changed, {limited} with too many records to count{rest}")
            }
            Self::PassiveDns { paths, .. } => {
                let (mut run, inputs) = (run()?, Input::find_all(&paths, &settings.store_path()?));
                let counts = run.recorded(Enricher::PassiveDns, |run| passive_dns::import(run, &inputs))?;
                say!("{} changed, {} unchanged", counted(counts.changed, "host"), counts.unchanged)
            }
            Self::Status(listing) => listing.print(status::rows(settings)?, ""),
        }
    }
}

fn import_all(settings: &Settings, paths: &[PathBuf], strict: bool) -> Result<()> {
    let (mut store, mut failed) = (settings.open_store()?, 0);
    for input in Input::find_all(paths, &settings.store_path()?) {
        match import(&mut store, &input, strict) {
            // The other files go in even if nobody reads about this one.
            Ok(summary) => _ = say!("{}: {summary}", input.name()),
            Err(error) => {
                note!("{}: {}", input.name(), printable(&format!("{error:#}")));
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "nothing of {} was imported", counted(failed, "file"));
    Ok(())
}

fn import(store: &mut Store, input: &Input, strict: bool) -> Result<String> {
    let (meter, mut spool, mut rejected) = (Meter::new(), store.context_spool(), 0);
    let warn = |line: &str| meter.note(line);
    input.each_document(&meter, |name, content| {
        let mut sink = Collector::new(name, &warn, |update: ContextUpdate| spool.push(&update));
        rejected += hostintel_feeds::read_context(content, strict, store.now(), &mut sink)?.rejected;
        Ok(())
    })?;
    let counts = store.import_context(spool, &input.name(), &mut meter.storing())?;
    let (changed, rejected) = (counted(counts.changed, "host"), counted(rejected, "record"));
    Ok(format!("{changed} changed, {} unchanged, {rejected} rejected", counts.unchanged))
}
