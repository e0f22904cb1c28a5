//! `enrich network`: loads the operator's files, and describes the hosts that need it.

use std::convert::Infallible;
use std::fmt::{self, Write};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use hostintel_enrich::network::{Atlas, Database, Existing, Infrastructure, Table, follows_address};
use hostintel_feeds::{read_ranges, unpack_seekable};
use hostintel_model::InfraType;
use hostintel_store::{ContextCounts, View};

use super::files::{self, Stamp};
use super::{Run, storing};
use crate::inputs::each_unpacked;

/// Several times the largest city database.
const MAX_FILE_BYTES: u64 = 2 << 30;

/// `PATH`, or `KIND=PATH` for a list that does not itself say what it lists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    kind: Option<InfraType>,
    pub path: PathBuf,
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let labelled = text.split_once('=').and_then(|(kind, path)| Some((Some(kind.parse().ok()?), path)));
        let (kind, path) = labelled.unwrap_or((None, text));
        Ok(Self { kind, path: path.into() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.iter().try_for_each(|kind| write!(f, "{kind}="))?;
        self.path.display().fmt(f)
    }
}

/// The files as they are on disk now.
pub struct Edition {
    files: Vec<Source>,
    /// Differs whenever one of them, or a built-in list, does.
    pub id: String,
}

impl Edition {
    pub fn find(sources: &[Source], store: &Path) -> Result<Self> {
        let (mut files, mut id) = (Vec::new(), format!("{:x}", Infrastructure::edition()));
        for source in sources {
            for path in files::expand(&source.path, store)? {
                let Stamp { length, modified } = Stamp::of(&fs::metadata(&path).with_context(|| files::name(&path))?);
                let file = Source { path, ..*source };
                write!(id, "\n{length} {} {file}", modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos())?;
                files.push(file);
            }
        }
        Ok(Self { files, id })
    }

    pub fn load(&self) -> Result<Atlas> {
        let mut atlas = Atlas::default();
        for Source { kind, path } in &self.files {
            let name = files::name(path);
            let mut file = File::open(path).with_context(|| name.clone())?;
            let read = |name: &str, content: &mut dyn Read| add(&mut atlas, name, *kind, content);
            each_unpacked(&name, |visit| unpack_seekable(&mut file, visit), read).with_context(|| name.clone())?;
        }
        Ok(atlas)
    }
}

fn add(atlas: &mut Atlas, name: &str, kind: Option<InfraType>, content: &mut dyn Read) -> Result<()> {
    let mut bytes = Vec::new();
    content.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    ensure!((bytes.len() as u64) < MAX_FILE_BYTES, "it is larger than the limit of 2 GiB");
    ensure!(!bytes.trim_ascii().is_empty(), "it is empty");
    ensure!(bytes.get(257..262) != Some(b"ustar"), "it is a tar archive; unpack it and give the file inside");
    if Database::is_one(&bytes) {
        atlas.databases.push(Database::open(name, bytes)?);
        return Ok(());
    }
    if Table::is_one(&bytes) {
        atlas.tables.push(Table::read(&bytes)?);
        return Ok(());
    }
    let text = String::from_utf8_lossy(&bytes);
    if let Some(kind) = kind.filter(|_| !text.contains(['{', '"'])) {
        return Ok(atlas.infrastructure.add_list(&text, kind)?);
    }
    let ranges = match read_ranges(&mut &bytes[..]) {
        Ok(ranges) => ranges,
        Err(_) if bytes.contains(&0) => bail!("it is not a whole MaxMind DB file: the metadata at the end is missing"),
        Err(error) => bail!("it is not a MaxMind DB file, an iptoasn table or a list of address ranges ({error})"),
    };
    for range in ranges {
        let kind = kind.or(range.service).context("it does not say what its ranges are; give it as, say, cdn=FILE")?;
        atlas.infrastructure.add_range(range.network, kind);
    }
    Ok(())
}

/// The command: describes the hosts, and remembers the files for a server.
pub fn run(run: &mut Run, sources: &[Source]) -> Result<ContextCounts> {
    let edition = Edition::find(sources, &run.store_path)?;
    let mut atlas = edition.load()?;
    let absolute = |source: &Source| Ok(Source { path: std::path::absolute(&source.path)?, ..*source }.to_string());
    // First, or a server would take the new edition for a stale one and put the old files' values back.
    run.store.set_network_files(&sources.iter().map(absolute).collect::<Result<Vec<_>>>()?)?;
    describe(run, &edition, &mut atlas)
}

pub fn forget(run: &mut Run) -> Result<()> {
    Ok(run.store.set_network_files(&[])?)
}

/// The files that a server uses: those of the configuration, or else those of the last command.
pub fn followed(configured: &[Source], view: &View) -> Result<Vec<Source>> {
    if !configured.is_empty() {
        return Ok(configured.to_vec());
    }
    Ok(view.network_files()?.iter().flat_map(|file| file.parse()).collect())
}

/// Describes hosts as they change, and all of them when a file does.
pub struct Follower {
    configured: Vec<Source>,
    /// With its edition's id.
    loaded: Option<(String, Atlas)>,
}

impl Follower {
    pub fn new(configured: Vec<Source>) -> Self {
        Self { configured, loaded: None }
    }

    /// Returns whether there was anything to do, or `None` if there are no files.
    pub fn catch_up(&mut self, run: &mut Run) -> Result<Option<bool>> {
        let sources = followed(&self.configured, &run.store.view()?)?;
        if sources.is_empty() {
            self.loaded = None;
            return Ok(None);
        }
        let edition = Edition::find(&sources, &run.store_path)?;
        if !run.store.view()?.has_undescribed(&edition.id)? {
            return Ok(Some(false));
        }
        let loaded = self.loaded.take().filter(|(id, _)| *id == edition.id);
        let atlas = loaded.map_or_else(|| edition.load(), |(_, atlas)| Ok(atlas))?;
        let (_, atlas) = self.loaded.insert((edition.id.clone(), atlas));
        describe(run, &edition, atlas).map(|_| Some(true))
    }
}

fn describe(run: &mut Run, edition: &Edition, atlas: &mut Atlas) -> Result<ContextCounts> {
    let counts = run.store.describe_hosts(&edition.id, &mut storing(run.meter.as_ref()), |host, stored, is_new| {
        stored.forget_outdated(follows_address);
        if is_new && stored.is_classified {
            stored.context.infra_type.take_if(|kind| atlas.infrastructure.has_file_of(*kind));
        }
        let before = stored.context.infra_type;
        atlas.describe(host, &mut stored.context, if is_new { Existing::Replace } else { Existing::Keep })?;
        let after = stored.context.infra_type;
        stored.is_classified = after.is_some() && (stored.is_classified || after != before);
        anyhow::Ok(())
    })?;
    run.changed += counts.changed;
    Ok(counts)
}
