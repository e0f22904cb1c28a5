//! What a target is, and the files that libFuzzer needs to start on one.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use crate::fixtures;

/// libFuzzer ignores longer words.
const LONGEST_WORD: usize = 64;

pub type Seeds = Vec<Vec<u8>>;
type Check = dyn Fn(&[u8]) + Send + Sync;

pub struct Target {
    pub name: String,
    /// Panics if a property does not hold for the input.
    pub check: Box<Check>,
    seeds: Box<dyn Fn() -> Seeds + Send + Sync>,
    /// The parser's source files. Their string literals are the dictionary, which so never falls behind them.
    sources: Vec<String>,
}

impl Target {
    pub fn new(
        name: &str,
        check: impl Fn(&[u8]) + Send + Sync + 'static,
        seeds: impl Fn() -> Seeds + Send + Sync + 'static,
        sources: &[&str],
    ) -> Self {
        let sources = sources.iter().map(|&path| path.to_owned()).collect();
        Self { name: name.to_owned(), check: Box::new(check), seeds: Box::new(seeds), sources }
    }

    /// Writes `inputs/seed-N` and `dictionary`.
    pub fn prepare(&self, folder: &Path) -> io::Result<()> {
        let seeds = (self.seeds)();
        assert!(!seeds.is_empty(), "the fixtures of {} are gone", self.name);
        fs::create_dir_all(folder.join("inputs"))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("inputs/seed-{number}")), seed)?;
        }
        let words: BTreeSet<Vec<u8>> = self.sources.iter().flat_map(|path| fixtures::literals(path)).collect();
        let escaped = |word: &Vec<u8>| word.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
        let lines =
            words.iter().filter(|word| word.len() <= LONGEST_WORD).map(|word| format!("\"{}\"\n", escaped(word)));
        fs::write(folder.join("dictionary"), lines.collect::<String>())
    }
}
