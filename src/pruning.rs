//! The pruning that `serve` does when the store has a retention setting. One server of several does it.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use hostintel_store::Store;

use crate::settings::Settings;

const POLL: Duration = Duration::from_secs(20);

pub fn start(settings: &Settings) -> Result<()> {
    let (settings, mut store) = (settings.clone(), None);
    thread::Builder::new().name("pruning".to_owned()).spawn(move || {
        hostintel_courtesy::be_courteous();
        let mut was_failing = false;
        loop {
            let outcome = prune_if_due(&settings, &mut store);
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(error = %format_args!("{error:#}"), "cannot prune; trying again");
            }
            was_failing = outcome.is_err();
            thread::sleep(POLL);
        }
    })?;
    Ok(())
}

/// The store is opened here, so that an outage as the server starts only delays it.
fn prune_if_due(settings: &Settings, store: &mut Option<Store>) -> Result<()> {
    let store = match store {
        Some(store) => store,
        None => store.insert(settings.open_existing_store()?),
    };
    let now = store.now();
    if store.view()?.retention()?.is_due(now) && store.hold_duty("pruning")? {
        let sightings = store.prune()?;
        tracing::info!(sightings, "pruned");
    }
    Ok(())
}
