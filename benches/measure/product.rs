//! The binary under test, with a store in a scratch folder.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::client::{Connection, Target};
use crate::data;

pub struct Product {
    pub folder: TempDir,
    pub hosts: u32,
    pub sightings: u64,
    /// Sightings a second.
    pub import_rate: f64,
    key: String,
}

pub struct Server {
    process: Child,
    pub target: Target,
    pub time_to_ready: Duration,
}

impl Product {
    pub fn empty() -> Result<Self> {
        Ok(Self {
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
            hosts: 0,
            sightings: 0,
            import_rate: 0.0,
            key: String::new(),
        })
    }

    /// Generates and imports the data, and prints what that took.
    pub fn loaded(hosts: u32) -> Result<Self> {
        let mut product = Self::empty()?;
        let folder = product.folder.path();
        let sightings = data::write_sightings(&folder.join("sightings.ndjson"), hosts)?;
        data::write_context(&folder.join("context.ndjson"), hosts)?;
        println!("{hosts} hosts, {sightings} sightings");
        let import = || product.time("import sightings.ndjson").map(|took| sightings as f64 / took.as_secs_f64());
        let (import_rate, repeat_rate) = (import()?, import()?);
        println!("import: {import_rate:.0} sightings/s, and {repeat_rate:.0}/s when all are duplicates");
        println!("enrich import: {:.1} s", product.time("enrich import context.ndjson")?.as_secs_f64());
        let bytes = fs::metadata(folder.join("store.db"))?.len();
        println!("store: {} MB, {} bytes a sighting", bytes / 1_000_000, bytes / sightings);
        product.key = product.run("keys create --name benchmark --group diresearch")?.trim().to_owned();
        Ok(Self { hosts, sightings, import_rate, ..product })
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hostintel"));
        command.current_dir(&self.folder).env_remove("HOSTINTEL_CONFIG").args(["--db", "store.db"]);
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Result<String> {
        let output = self.command(words).output()?;
        ensure!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn time(&self, words: &str) -> Result<Duration> {
        let began = Instant::now();
        self.run(words).map(|_| began.elapsed())
    }

    pub fn serve(&self, cache_mb: u32) -> Result<Server> {
        fs::write(self.folder.path().join("serve.toml"), format!("serve.cache_mb = {cache_mb}"))?;
        let began = Instant::now();
        let mut process =
            self.command("--config serve.toml serve --listen 127.0.0.1:0").stderr(Stdio::piped()).spawn()?;
        let mut first_line = String::new();
        BufReader::new(process.stderr.as_mut().context("no stderr")?).read_line(&mut first_line)?;
        let address = first_line.split_once("address=").context(first_line.clone())?.1.trim().parse()?;
        let mut server =
            Server { process, target: Target { address, key: self.key.clone() }, time_to_ready: Duration::ZERO };
        let mut connection = Connection::open(&server.target)?;
        while connection.get("/readyz", "")? != 200 {
            std::thread::sleep(Duration::from_millis(5));
        }
        server.time_to_ready = began.elapsed();
        Ok(server)
    }
}

impl Server {
    pub fn resident_bytes(&self) -> Option<u64> {
        memory_of(&self.process, "VmRSS:")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Waits for a command, and returns its peak memory in words and what it printed.
pub fn peak_megabytes(mut process: Child) -> Result<(String, String)> {
    let mut peak = None;
    while process.try_wait()?.is_none() {
        peak = peak.max(memory_of(&process, "VmHWM:"));
        std::thread::sleep(Duration::from_millis(5));
    }
    let output = process.wait_with_output()?;
    ensure!(output.status.success(), "a command failed");
    let peak = peak.map_or("unknown".to_owned(), |bytes| format!("{} MB", bytes / 1_000_000));
    Ok((peak, String::from_utf8(output.stdout)?.trim().to_owned()))
}

/// One of Linux's figures for a running process, in bytes.
fn memory_of(process: &Child, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    let kibibytes: u64 = status.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
