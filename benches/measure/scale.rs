//! The same work on ten times the data. One size runs at a time.

use std::time::Duration;

use anyhow::Result;

use crate::changes::{self, Cost, KINDS};
use crate::client::{median, rate, static_peer};
use crate::product::{Cache, Product};
use crate::serving::workloads;

const SCALED_WORKLOADS: usize = 3;

struct Figures {
    import_seconds: f64,
    ready_seconds: f64,
    megabytes: f64,
    /// Each one's name, its rate, and the rate of the static peer in the same rounds.
    rates: Vec<(&'static str, f64, f64)>,
    uncached_page_rate: f64,
    changes: [Cost; KINDS.len()],
}

pub fn measure(small: &Product, round: Duration) -> Result<()> {
    let before = figures(small, round)?;
    println!();
    let after = figures(&Product::loaded(small.hosts * 10)?, round)?;
    println!("\n{:44}{:>12}{:>12}{:>8}", "", "once", "ten times", "ratio");
    let line =
        |name: &str, once: f64, tenfold: f64| println!("{name:44}{once:12.2}{tenfold:12.2}{:8.2}", tenfold / once);
    line("import, s", before.import_seconds, after.import_seconds);
    line("start to ready, s", before.ready_seconds, after.ready_seconds);
    line("memory after the requests, MB", before.megabytes, after.megabytes);
    for ((name, once, peer_once), (_, tenfold, peer_tenfold)) in before.rates.into_iter().zip(after.rates) {
        line(&format!("{name}, requests/s"), once, tenfold);
        line(&format!("{name}, times static"), once / peer_once, tenfold / peer_tenfold);
    }
    line("any page, no cache, requests/s", before.uncached_page_rate, after.uncached_page_rate);
    for (kind, (once, tenfold)) in KINDS.into_iter().zip(before.changes.into_iter().zip(after.changes)) {
        line(&format!("{kind}, ms until shown"), once.until_shown, tenfold.until_shown);
        line(&format!("{kind}, ms of the command"), once.command, tenfold.command);
        line(&format!("{kind}, ms of the server's processor"), once.server, tenfold.server);
    }
    Ok(())
}

fn figures(product: &Product, round: Duration) -> Result<Figures> {
    let (server, mut rates) = (product.serve(Cache::Default)?, Vec::new());
    for (name, paths, headers) in workloads(&server)?.into_iter().take(SCALED_WORKLOADS) {
        let peer = static_peer(&server.target, &paths, headers)?;
        let pair = || anyhow::Ok([rate(&server.target, &paths, headers, round)?, rate(&peer, &paths, headers, round)?]);
        let rounds = [pair()?, pair()?, pair()?];
        rates.push((name, median(rounds.map(|[own, _]| own)), median(rounds.map(|[_, peer]| peer))));
    }
    let (first_start, megabytes) = (server.time_to_ready, server.resident_bytes()? as f64 / 1e6);
    let changes = changes::measure(product, &server)?;
    drop(server);
    let second_start = product.serve(Cache::Default)?.time_to_ready;
    let uncached = product.serve(Cache::Off)?;
    let ready_seconds = median([first_start, second_start, uncached.time_to_ready].map(|time| time.as_secs_f64()));
    let (_, paths, headers) = &workloads(&uncached)?[SCALED_WORKLOADS - 1];
    let pages = || rate(&uncached.target, paths, headers, round);
    let uncached_page_rate = median([pages()?, pages()?, pages()?]);
    let import_seconds = product.sightings as f64 / product.import_rate;
    Ok(Figures { import_seconds, ready_seconds, megabytes, rates, uncached_page_rate, changes })
}
