//! A real server under its limits, and as an operator meets it: signals, TLS, logs, metrics and settings.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod config;
mod connections;
mod keys;
mod lifecycle;
mod logs;
mod metrics;
mod tls;

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use common::{Product, assert_has, assert_soon, sightings, wait_for};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

const LOOKUP: &str = "/v1/diresearch/h0.example";
/// With [`MANY`] hosts, each of these is far more than a socket holds. The first is whole, and the second streamed.
const LARGE: [&str; 2] = ["/v1/diresearch?limit=5000", "/v1/export/diresearch?format=ndjson"];
const MANY: usize = 10_000;
const SERVE: &str = "--config server.toml serve --listen 127.0.0.1:0";

/// A server with metrics, whose process the test can signal.
struct Running {
    process: Process,
    product: Product,
    metrics_address: String,
}

struct Process(Child);

/// A connection that is kept open.
struct Client<S = TcpStream>(BufReader<S>);

struct Answer {
    status: u16,
    head: String,
    body: String,
}

/// A store with a key and this many hosts, and these settings of the `[serve]` table.
fn prepared(hosts: usize, settings: &str) -> Product {
    let mut product = Product::new();
    product.import(sightings((0..hosts).map(|number| format!("h{number}.example"))), "--feed partner");
    product.key = new_key(&product, "soc");
    product.write("server.toml", format!("[serve]\nmetrics.listen = '127.0.0.1:0'\n{settings}"));
    product
}

fn new_key(product: &Product, name: &str) -> String {
    product.run(&format!("keys create --name {name} --group diresearch")).trim().to_owned()
}

/// The value of a field in a log of either format.
fn field(log: &str, name: &str) -> Option<String> {
    let (_, rest) = log.split_once(&format!("{name}=")).or_else(|| log.split_once(&format!("\"{name}\":\"")))?;
    Some(rest.split_once(['\n', '"'])?.0.to_owned())
}

impl Running {
    fn new(hosts: usize, settings: &str) -> Self {
        Self::start(prepared(hosts, settings))
    }

    fn start(product: Product) -> Self {
        Self::with_command(&mut product.command(SERVE), product)
    }

    fn with_command(command: &mut Command, mut product: Product) -> Self {
        let mut process = Process(command.stderr(File::create(product.path("server.log")).unwrap()).spawn().unwrap());
        let log = wait_for(|| {
            assert!(process.0.try_wait().unwrap().is_none(), "{}", product.log());
            Some(product.log()).filter(|log| log.contains("ready"))
        });
        product.address = field(&log, "address").unwrap();
        let metrics_address = field(&log, "url").unwrap().split('/').nth(2).unwrap().to_owned();
        Self { process, product, metrics_address }
    }

    fn connect(&self) -> Client {
        Client::to(&self.product.address)
    }

    /// A connection that has made one lookup.
    fn connect_with_key(&self) -> Client {
        let mut client = self.connect();
        assert_eq!(client.get(LOOKUP, &self.product.key).status, 200);
        client
    }

    fn scrape(&self) -> String {
        Client::to(&self.metrics_address).get("/metrics", "").body
    }

    /// `series` is a name without its prefix, and its labels.
    fn metric(&self, series: &str) -> Option<u64> {
        let name = format!("hostintel_{series} ");
        self.scrape().lines().find_map(|line| line.strip_prefix(&name)).map(|value| value.parse().unwrap())
    }

    fn dropped(&self, reason: &str) -> u64 {
        self.metric(&format!("connections_dropped_total{{reason=\"{reason}\"}}")).unwrap()
    }
}

impl Process {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn ends_well(&mut self) -> bool {
        wait_for(|| self.0.try_wait().unwrap()).success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Client {
    fn to(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self(BufReader::new(stream))
    }
}

impl<S: Read + Write> Client<S> {
    fn write(&mut self, text: &str) -> &mut Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    fn ask(&mut self, target: &str, key: &str) -> &mut Self {
        self.write(&format!("GET {target} HTTP/1.1\r\nHost: test\r\nX-API-Key: {key}\r\n\r\n"))
    }

    fn get(&mut self, target: &str, key: &str) -> Answer {
        self.ask(target, key).answer()
    }

    /// Begins a match, and returns once the server is waiting for the body.
    fn begin_upload(&mut self, key: &str, length: usize) -> &mut Self {
        let headers = format!("X-API-Key: {key}\r\nExpect: 100-continue\r\nContent-Length: {length}");
        assert_eq!(self.write(&format!("POST /v1/match/diresearch HTTP/1.1\r\n{headers}\r\n\r\n")).head().status, 100);
        self
    }

    fn head(&mut self) -> Answer {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "the connection was closed");
        }
        Answer { status: head[9..12].parse().unwrap(), head, body: String::new() }
    }

    fn answer(&mut self) -> Answer {
        let head = self.head();
        Answer { body: self.body(&head).expect("the answer is cut off"), ..head }
    }

    /// `None` if it is cut off.
    fn body(&mut self, head: &Answer) -> Option<String> {
        if let Some(length) = head.header("content-length") {
            return self.take(length.parse().unwrap());
        }
        let mut body = String::new();
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).ok()?;
            let length = usize::from_str_radix(line.trim(), 16).ok()?;
            body += &self.take(length + 2)?[..length];
            if length == 0 {
                return Some(body);
            }
        }
    }

    fn take(&mut self, length: usize) -> Option<String> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).ok().map(|()| String::from_utf8(bytes).unwrap())
    }

    /// Waits for the server to close the connection.
    fn is_closed(&mut self) -> bool {
        self.0.read(&mut [0]).map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |bytes| bytes == 0)
    }
}

impl Answer {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The status, the error's code and `Retry-After`.
    fn refusal(&self) -> String {
        let code = self.json()["error"]["code"].as_str().unwrap_or("ok").to_owned();
        format!("{} {code} {}", self.status, self.header("retry-after").unwrap_or("-"))
    }
}
