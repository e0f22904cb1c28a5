//! The server's log. Lines go to stderr through a queue, so a reader that stalls costs lines and never a request.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Result;
use hostintel_model::printable;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::settings::{LogFormat, LogLevel};

const QUEUED_LINES: usize = 8192;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const KEY_PREFIX: &str = "hik_";
/// Fewer hex digits after the prefix are somebody's name for a key, and not much of one.
const LEAST_KEY_DIGITS: usize = 16;

static DROPPED: AtomicU64 = AtomicU64::new(0);
/// Lines that are queued or being written.
static PENDING: AtomicU64 = AtomicU64::new(0);

/// When this is dropped, it waits a moment for what is queued to be written.
pub struct Log(());

/// The subscriber writes each line whole, in one call.
struct Queue(SyncSender<Vec<u8>>);

pub fn start(format: LogFormat, level: LogLevel) -> Result<Log> {
    let (sender, lines) = mpsc::sync_channel(QUEUED_LINES);
    std::thread::Builder::new().name("log".to_owned()).spawn(move || write_out(&lines))?;
    let layer = fmt::layer().with_writer(std::sync::Arc::new(Queue(sender))).with_target(false);
    let layer = match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // What libraries log in detail may hold a URL or a query, and so a credential.
    let filter = Targets::new().with_target("hostintel", level).with_default(level.min(Level::WARN));
    tracing_subscriber::registry().with(layer).with(filter).try_init()?;
    // The default hook writes to stderr itself, from the thread that panicked.
    std::panic::set_hook(Box::new(|panic| {
        let (place, cause) = (panic.location().map(tracing::field::display), panic.payload_as_str());
        tracing::error!(thread = std::thread::current().name(), place, cause, "panic");
    }));
    Ok(Log(()))
}

/// The lines lost because stderr did not take them.
pub fn dropped_lines() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        PENDING.fetch_add(1, Ordering::Relaxed);
        if self.0.try_send(line.to_vec()).is_err() {
            PENDING.fetch_sub(1, Ordering::Relaxed);
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out(lines: &Receiver<Vec<u8>>) {
    let mut reported = 0;
    for line in lines {
        if io::stderr().write_all(cleaned(&String::from_utf8_lossy(&line)).as_bytes()).is_err() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
            reported += 1;
        }
        if PENDING.fetch_sub(1, Ordering::Relaxed) == 1 && dropped_lines() > reported {
            let lines = dropped_lines() - reported;
            reported += lines;
            tracing::warn!(lines, "stderr was not read in time, and lines of this log were lost");
        }
    }
}

/// One line with no key in it, whatever was logged. A client's request id, for one, could be anything.
fn cleaned(line: &str) -> String {
    let mut parts = line.trim_end_matches('\n').split(KEY_PREFIX);
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        let is_key = part.len() - rest.len() >= LEAST_KEY_DIGITS;
        clean.extend(if is_key { [KEY_PREFIX, "REDACTED", rest] } else { [KEY_PREFIX, "", part] });
    }
    if matches!(printable(&clean), std::borrow::Cow::Owned(_)) {
        // Not Rust's escapes, so that JSON stays JSON.
        let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
            std::borrow::Cow::Borrowed(_) => c.to_string(),
            std::borrow::Cow::Owned(_) => format!("\\u{:04x}", u32::from(c)),
        };
        clean = clean.chars().map(escaped).collect();
    }
    clean + "\n"
}

impl Drop for Log {
    fn drop(&mut self) {
        let began = Instant::now();
        while PENDING.load(Ordering::Relaxed) > 0 && began.elapsed() < FLUSH_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use hostintel_model::ApiKey;

    use super::*;

    #[test]
    fn a_line_stays_one_line_with_no_key_and_json_stays_json() {
        let key = ApiKey::from_random([0xab; 32]);
        assert_eq!(cleaned(&format!("a={0}.x b={0} hik_1\n", key.reveal())), "a=hik_REDACTED.x b=hik_REDACTED hik_1\n");
        assert_eq!(cleaned("é\nERROR forged\u{1b}[2J\n"), "é\\u000aERROR forged\\u001b[2J\n");
        let json = cleaned("\"a\u{202e}b\"\n");
        assert!(json.is_ascii() && serde_json::from_str::<String>(&json).unwrap() == "a\u{202e}b");
    }
}
