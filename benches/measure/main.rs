//! The project's benchmark: the real binary, on generated data, over loopback. docs/performance.md has the method.
//!
//!     cargo bench -- [--hosts N] [--seconds S] [PART...]

mod client;
mod consumers;
mod data;
mod enrichment;
mod memory;
mod product;
mod serving;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::product::Product;

#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 100_000)]
    hosts: u32,
    /// The length of each of a workload's three rounds
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Request rates, and how soon a change shows
    Serving,
    /// Exports, polls and bulk matches
    Consumers,
    /// Network context and resolver logs
    Enrichment,
    /// Peak memory while importing 1 GB
    Memory,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    if args.parts != [Part::Memory] {
        let (product, round) = (Product::loaded(args.hosts)?, Duration::from_secs_f64(args.seconds));
        if wants(Part::Serving) {
            serving::measure(&product, round)?;
        }
        if wants(Part::Consumers) {
            consumers::measure(&product, round)?;
        }
        if wants(Part::Enrichment) {
            enrichment::measure(&product)?;
        }
    }
    if wants(Part::Memory) {
        memory::measure()?;
    }
    Ok(())
}
