//! Runs of the enrichers: what joins each one to its files and to the store.

pub mod blocks;
mod config;
pub mod dns;
mod files;
pub mod network;
pub mod passive_dns;
mod schedule;
pub mod status;

use std::path::PathBuf;

use anyhow::Result;
pub use config::EnrichSettings;
use hostintel_model::printable;
use hostintel_store::{Enricher, Progress, Store};
pub use schedule::start_schedule;

use crate::progress::Meter;
use crate::settings::Settings;

/// What an enricher works with, in a command or in a server.
pub struct Run {
    store: Store,
    store_path: PathBuf,
    /// A server has none.
    meter: Option<Meter>,
    /// Changes of context since the last run was recorded.
    changed: u64,
}

impl Run {
    pub fn new(settings: &Settings, meter: Option<Meter>) -> Result<Self> {
        Ok(Self { store: settings.open_store()?, store_path: settings.store_path()?, meter, changed: 0 })
    }

    /// Does one run, and keeps how it ended for `enrich status`.
    pub fn recorded<T>(&mut self, enricher: Enricher, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = work(self);
        let error = outcome.as_ref().err().map(|error| printable(&format!("{error:#}")).into_owned());
        let recorded = self.store.record_enricher_run(enricher, std::mem::take(&mut self.changed), error.as_deref());
        let value = outcome?;
        recorded?;
        Ok(value)
    }

    /// Draws how far a command has come with the hosts that are due.
    fn show_lookups(&mut self, enricher: Enricher, asked: u64) -> Result<()> {
        if let Some(meter) = &self.meter {
            let now = self.store.now();
            let left = self.store.view()?.lookup_backlog(enricher, now)?.unwrap_or(0);
            meter.storing()(Progress::Written { records: asked, of: asked + left });
        }
        Ok(())
    }
}

fn storing(meter: Option<&Meter>) -> impl FnMut(Progress) {
    let mut draw = meter.map(Meter::storing);
    move |progress| draw.iter_mut().for_each(|draw| draw(progress))
}
