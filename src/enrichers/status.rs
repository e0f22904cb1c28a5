//! `enrich status`: how each enricher's runs went, and what it has left to do.

use anyhow::Result;
use hostintel_store::{Enricher, View};
use serde_json::{Value, json};

use super::blocks;
use super::network::{self, Edition};
use crate::settings::Settings;

pub fn rows(settings: &Settings) -> Result<Vec<Value>> {
    let mut store = settings.open_store()?;
    let view = store.view()?;
    let row = |enricher: Enricher| {
        let status = view.enricher_status(enricher)?;
        Ok(json!({
            "name": enricher.as_str(),
            "lastSuccess": status.last_success.map(|time| time.to_string()),
            "backlog": backlog(enricher, settings, &view)?,
            "failures": status.failures,
            "lastFailure": status.last_failure.map(|time| time.to_string()),
            "lastError": status.last_error,
        }))
    };
    Enricher::ALL.into_iter().map(row).collect()
}

/// Hosts, or for logs bytes. `None` if the enricher has not been set up.
fn backlog(enricher: Enricher, settings: &Settings, view: &View) -> Result<Option<u64>> {
    let store = settings.store_path()?;
    Ok(match enricher {
        Enricher::Network => {
            let sources = network::followed(&settings.enrich.network_files(), view)?;
            // A file that has gone shows as the last error.
            let edition = Edition::find(&sources, &store).ok().map(|edition| edition.id);
            (!sources.is_empty()).then(|| view.network_backlog(edition.as_deref())).transpose()?
        }
        Enricher::Blocks => settings.enrich.blocks.as_ref().map(|table| blocks::backlog(view, &table.logs, &store)),
        Enricher::Dns | Enricher::PassiveDns => view.lookup_backlog(enricher, (settings.clock)())?,
    })
}
