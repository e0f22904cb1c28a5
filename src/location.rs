//! Where the store is, and opening it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use hostintel_store::Store;

use crate::settings::Settings;

impl Settings {
    /// The store's place, fit to print.
    pub fn store_name(&self) -> Result<String> {
        Ok(self.store_path()?.display().to_string())
    }

    pub fn store_path(&self) -> Result<PathBuf> {
        let Some(path) = &self.db else {
            let folders = etcetera::choose_base_strategy().context("no data directory is known; give --db")?;
            return Ok(folders.data_dir().join("hostintel").join("store.db"));
        };
        ensure!(!is_url(path), "this release keeps its store in SQLite only; give --db a file's path, not a URL");
        Ok(path.clone())
    }

    pub fn open_store(&self) -> Result<Store> {
        let (path, actor) = (self.store_path()?, whoami::username().unwrap_or_else(|_| "unknown".to_owned()));
        Store::open(&path, &actor, self.clock.clone()).with_context(|| format!("cannot open {}", path.display()))
    }
}

pub fn is_url(location: &Path) -> bool {
    location.to_string_lossy().contains("://")
}
