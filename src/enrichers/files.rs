//! From the paths that an operator gives to the files that they mean now.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use hostintel_model::printable;

use crate::inputs::is_store_file;

/// What tells, without reading a file, that it has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub length: u64,
    pub modified: SystemTime,
}

impl Stamp {
    pub fn of(file: &fs::Metadata) -> Self {
        Self { length: file.len(), modified: file.modified().unwrap_or_else(|_| SystemTime::now()) }
    }
}

/// A file, the files in a folder, or those that a `*` in the last part matches: absolute, and by name.
pub fn expand(path: &Path, store: &Path) -> Result<Vec<PathBuf>> {
    let find = || {
        let path = std::path::absolute(path)?;
        let pattern = path.file_name().and_then(|name| name.to_str()?.split_once('*'));
        let (folder, (start, end)) = match path.parent().zip(pattern) {
            Some(found) => found,
            None if fs::metadata(&path)?.is_dir() => (&*path, ("", "")),
            None => {
                ensure!(!is_store_file(&path, store), "it is the store itself");
                ensure!(path.is_file(), "it is not a regular file");
                return Ok(vec![path]);
            }
        };
        let matches =
            |name: &str| !name.starts_with('.') && name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end));
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            if file.file_name().is_some_and(|name| matches(&name.to_string_lossy())) {
                found.extend(Some(file).filter(|file| file.is_file() && !is_store_file(file, store)));
            }
        }
        ensure!(!found.is_empty(), "there is no file there");
        found.sort();
        Ok(found)
    };
    find().with_context(|| name(path))
}

/// What messages call a file. A URL given by mistake may hold a licence key.
pub fn name(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name.contains("://") => "a URL".to_owned(),
        name => printable(&name).into_owned(),
    }
}
