//! Request rates against a peer that serves the same bytes ready-made, and how soon a command shows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hostintel_model::DAY_SECONDS;

use crate::client::{Connection, GZIP, median, rate, static_peer};
use crate::data;
use crate::product::{Product, Server};

const LIST: &str = "/v1/diresearch";

pub fn measure(product: &Product, round: Duration) -> Result<()> {
    let (server, uncached) = (product.serve(64)?, product.serve(0)?);
    println!("ready: {:.2} s", server.time_to_ready.as_secs_f64());
    print_memory("memory when ready", &server, product);
    println!("\n{:20}{:>12}{:>14}{:>12}{:>14}", "", "requests/s", "times static", "no cache", "times static");
    for (name, paths, headers) in workloads(&server)? {
        let peer = static_peer(&server.target, &paths, headers)?;
        let mut rounds = [[0.0; 3]; 3];
        for rates in &mut rounds {
            for (found, target) in rates.iter_mut().zip([&server.target, &uncached.target, &peer]) {
                *found = rate(target, &paths, headers, round)?;
            }
        }
        let figures = [0, 1].map(|which| {
            let (rates, ratios) = (rounds.map(|rates| rates[which]), rounds.map(|rates| rates[which] / rates[2]));
            format!("{:12.0}{:14.2}", median(rates), median(ratios))
        });
        println!("{name:20}{}", figures.concat());
    }
    print_memory("\nmemory with a full cache", &server, product);
    drop(uncached);
    let mut connection = Connection::open(&server.target)?;
    for (words, status) in [("add fresh.example", 200), ("review deny fresh.example", 404)] {
        let began = Instant::now();
        product.run(words)?;
        while connection.get(&format!("{LIST}/fresh.example"), "")? != status {
            std::thread::sleep(Duration::from_millis(1));
        }
        println!("from the start of `{words}` until it shows: {} ms", began.elapsed().as_millis());
    }
    Ok(())
}

fn print_memory(name: &str, server: &Server, product: &Product) {
    if let Some(bytes) = server.resident_bytes() {
        println!("{name}: {} MB, {} bytes a sighting", bytes / 1_000_000, bytes / product.sightings);
    }
}

/// The paths of lookups of up to 5,000 listed hosts.
pub fn lookups(connection: &mut Connection) -> Result<Vec<String>> {
    let page = connection.json(&format!("{LIST}?limit=5000"))?;
    let hosts = page["rows"].as_array().context("no rows")?.iter().filter_map(|row| row["host"].as_str());
    Ok(hosts.map(|host| format!("{LIST}/{host}")).collect())
}

/// Each one's name, its paths, and its request headers.
fn workloads(server: &Server) -> Result<[(&'static str, Vec<String>, &'static str); 5]> {
    let mut connection = Connection::open(&server.target)?;
    let total = connection.json(LIST)?["pagination"]["total_rows"].as_u64().context("no total")?;
    let pages =
        |limit: u64| (1..=(total / limit).max(1)).map(|page| format!("{LIST}?limit={limit}&page={page}")).collect();
    let period = |_| {
        let end = data::now().plus_seconds(-i64::from(fastrand::u32(14 * DAY_SECONDS..149 * DAY_SECONDS)));
        format!("{LIST}?start_at={}&end_at={end}", end.plus_days(-30))
    };
    Ok([
        ("lookup", lookups(&mut connection)?, ""),
        ("first page", vec![LIST.to_owned()], ""),
        ("any page", pages(100), ""),
        ("5,000 rows, gzip", pages(5000), GZIP),
        ("past period", (0..1000).map(period).collect(), ""),
    ])
}
