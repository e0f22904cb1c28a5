//! The `hostintel` binary: one file for each command, and the loop by which a server follows its store.

mod actor;
mod cli;
mod commands;
mod enrichers;
mod follow;
mod huge_pages;
mod ingest;
mod inputs;
mod location;
mod output;
mod progress;
mod pruning;
mod pulls;
mod sample;
mod settings;

use std::process::ExitCode;

use hostintel_model::printable;

use crate::output::note;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    huge_pages::hold_off();
    match cli::Cli::from_arguments().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ReaderGone>() => ExitCode::SUCCESS,
        Err(error) => match error.downcast::<clap::Error>() {
            Ok(usage) => usage.exit(),
            Err(error) => {
                note!("error: {}", printable(&format!("{error:#}")));
                ExitCode::FAILURE
            }
        },
    }
}
