//! The loop by which a server follows its store.
//!
//! It has two lanes. The builder takes in sightings and context on a thread and a connection of its own, for as long
//! as that takes. Meanwhile the follower goes on applying keys, reviews and guard rules to the snapshot being served.
//! When a build is done, the follower brings it up to date with those before anyone sees it.

#[cfg(test)]
mod change_feed_test;
mod load;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hostintel_api::Api;
use hostintel_store::Store;
use load::Controls;
pub use load::Loaded;

use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

pub struct Follower {
    store: Store,
    path: PathBuf,
    /// Of the file that was opened.
    file: Option<(u64, u64)>,
    api: Arc<Api>,
    current: Loaded,
    /// Whether `current` differs from what the API serves.
    is_unpublished: bool,
    is_building: bool,
    jobs: Sender<Loaded>,
    builds: Receiver<hostintel_store::Result<Loaded>>,
}

impl Follower {
    /// Loads the store, which takes seconds if it is large.
    pub fn start(settings: &Settings, api: Arc<Api>) -> Result<Self> {
        let (store, mut builder_store) = (settings.open_store()?, settings.open_store()?);
        let path = settings.store_path()?;
        let file = file_identity(&path);
        let ((jobs, job_queue), (built, builds)) = (mpsc::channel::<Loaded>(), mpsc::channel());
        let current = Loaded::all(&builder_store.view()?).context("cannot load the store")?;
        std::thread::Builder::new().name("builder".to_owned()).spawn(move || {
            job_queue
                .iter()
                .try_for_each(|base| built.send(builder_store.view().and_then(|view| base.caught_up(&view))).ok())
        })?;
        Ok(Self { store, path, file, api, current, is_unpublished: true, is_building: false, jobs, builds })
    }

    /// Follows for good. While the store cannot be read, the last snapshot is served and its age grows.
    pub fn run(mut self) -> Result<Infallible> {
        let mut is_failing = false;
        let mut build = None;
        loop {
            // This connection would go on reading the old file, and never see another revocation.
            if file_identity(&self.path).is_some_and(|found| Some(found) != self.file) {
                bail!("another file has replaced the store {}; start the server again to use it", self.path.display());
            }
            match self.step(build.take()) {
                Ok(()) if is_failing && !self.is_building => {
                    is_failing = false;
                    tracing::info!("following the store again");
                }
                Ok(()) => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::error!(%error, "cannot follow the store; serving the last snapshot");
                    }
                    std::thread::sleep(RETRY);
                }
            }
            match self.builds.recv_timeout(POLL) {
                Ok(finished) => build = Some(finished),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the thread that builds snapshots has stopped"),
            }
        }
    }

    fn step(&mut self, build: Option<hostintel_store::Result<Loaded>>) -> hostintel_store::Result<()> {
        if let Some(build) = build {
            self.is_building = false;
            (self.current, self.is_unpublished) = (build?, true);
        }
        let mut has_diverged = false;
        match self.current.with_new_controls(&self.store.view()?)? {
            Controls::Unchanged => {}
            Controls::Changed(next) => (self.current, self.is_unpublished) = (*next, true),
            Controls::Diverged => has_diverged = true,
        }
        if !has_diverged && std::mem::take(&mut self.is_unpublished) {
            self.api.publish(self.current.snapshot.clone());
        }
        if !has_diverged && !self.current.is_behind() {
            self.api.confirm_current();
        } else if !self.is_building {
            self.is_building = self.jobs.send(self.current.clone()).is_ok();
        }
        Ok(())
    }
}

#[cfg(unix)]
fn file_identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere an open file cannot be replaced.
#[cfg(not(unix))]
fn file_identity(_: &Path) -> Option<(u64, u64)> {
    None
}
