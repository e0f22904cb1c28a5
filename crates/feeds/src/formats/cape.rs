//! CAPE reports. Only `CAPE.configs` is read for hosts: `network` and `behavior` are all that the machine did.

use hostintel_model::Port;

use super::sandbox::{self, Finding, Sample};
use crate::driver::Driver;
use crate::layout::{Field, Kind, has_name};
use crate::record::Record;
use crate::spool::Spool;
use crate::syntax::{Json, Texts};
use crate::{ReadError, tlp, values};

const INFO: &[Field] = &[Field(Kind::Time, &["started", "ended"]), Field(Kind::Scalar, &["tlp"])];
/// Today's key, then those of parsers from before it was agreed on.
const ADDRESS_KEYS: &[&str] = &["CNCs", "C2", "C2s", "address", "c2_address", "c2_url", "controllers", "Hosts"];
/// Ports or servers taken from one list. A real configuration has a handful.
const MAX_LISTED: usize = 64;

/// What one level of a configuration holds.
#[derive(Default)]
struct Settings {
    addresses: Texts,
    /// Cobalt Strike's `host,/path,host,/path`.
    servers: Texts,
    ports: Texts,
    protocols: Texts,
}

pub fn read_document(json: &mut Json, driver: &mut Driver) -> Result<(), ReadError> {
    json.for_each_root(|json| read_report(json, driver))
}

fn read_report(json: &mut Json, driver: &mut Driver) -> Result<(), ReadError> {
    let line = json.line()?;
    let (mut info, mut sha256, mut findings) = (Record::default(), String::new(), Spool::new());
    let mut has_results = false;
    json.for_each_member(|json, key| match key {
        "info" => json.record(INFO).map(|record| info = record),
        "target" => {
            json.enter("file", |json| json.enter("sha256", |json| json.scalar().map(|hash| sha256 = hash.into())))
        }
        "CAPE" => {
            has_results = json.is_at_container()?;
            json.enter("configs", |json| json.for_each_element(|json| read_configs(json, &mut findings)))
        }
        "error" => match &*json.scalar()? {
            "true" => Err(ReadError::provider("")),
            _ => Ok(()),
        },
        _ => json.skip(),
    })?;
    let [started, level] = info.cells();
    if !has_results && started.is_empty() && sha256.is_empty() {
        return Err(ReadError::UnknownFormat);
    }
    let sample = Sample { time: started.to_owned(), sha256, is_restricted: tlp::is_restricted_level(level) };
    sandbox::report(line, &sample, findings, driver)
}

/// Each key names a family, but for CAPE's own, which start with `_`.
fn read_configs(json: &mut Json, findings: &mut Spool<Finding>) -> Result<(), ReadError> {
    json.for_each_member(|json, family| {
        if family.starts_with('_') {
            return json.skip();
        }
        let line = json.line()?;
        let (mut agreed, mut raw) = (Settings::default(), Settings::default());
        json.for_each_member(|json, key| match key {
            "raw" => json.for_each_element(|json| json.for_each_member(|json, key| raw.read(json, key))),
            _ => agreed.read(json, key),
        })?;
        // `raw` is the parser's own notes, and counts only where it has nothing better, or says what an address is for.
        let has_login = raw.names_login_protocol();
        let settings = if agreed.addresses.items.is_empty() && agreed.servers.items.is_empty() { raw } else { agreed };
        findings.push(&settings.into_finding(line, family, has_login))
    })
}

impl Settings {
    fn read(&mut self, json: &mut Json, key: &str) -> Result<(), ReadError> {
        let is_any = |names: &[&str]| names.iter().any(|name| has_name(&[key], name));
        let texts = match key {
            _ if is_any(ADDRESS_KEYS) => &mut self.addresses,
            _ if is_any(&["C2Server"]) => &mut self.servers,
            _ if is_any(&["Port", "Ports"]) => &mut self.ports,
            _ if is_any(&["Protocol"]) => &mut self.protocols,
            _ => return json.skip(),
        };
        json.gather("url", texts)
    }

    fn names_login_protocol(&self) -> bool {
        self.protocols.items.iter().any(|(_, name)| values::has_word(name, &["smtp", "ftp"]))
    }

    /// With `has_login`, the malware signs in to a mail or FTP server, so only a web address can be its own.
    fn into_finding(mut self, line: u64, family: &str, has_login: bool) -> Finding {
        for (line, list) in std::mem::take(&mut self.addresses.items) {
            self.addresses
                .items
                .extend(split_addresses(&list).take(MAX_LISTED).map(|address| (line, address.to_owned())));
        }
        let listed = self.ports.items.iter().flat_map(|(_, list)| list.split(','));
        let ports: Vec<Port> = listed.filter_map(|port| values::port(port.trim()).ok()?).take(MAX_LISTED).collect();
        for (line, list) in &self.servers.items {
            let servers = list.split(',').map(str::trim).filter(|part| !part.is_empty() && !part.starts_with('/'));
            self.addresses.items.extend(servers.take(MAX_LISTED).map(|server| (*line, server.to_owned())));
        }
        // Older stealer parsers give a bare mail or FTP server as `C2`, and say which it is apart.
        let is_all_logins = self.names_login_protocol();
        let mut finding = Finding { line, family: family.to_owned(), ports, ..Finding::default() };
        finding.add(self.addresses, |address| {
            is_all_logins
                || has_login && !sandbox::is_web(address)
                || sandbox::is_mail_or_account(address)
                || has_user(address)
        });
        finding
    }
}

/// Some parsers join addresses by commas. One in a path, a query or a password joins nothing, and what follows it
/// may well look like a host.
fn split_addresses(list: &str) -> impl Iterator<Item = &str> {
    let is_bare = !list.contains('/');
    let is_all_urls = list.split(',').all(|part| part.contains("://"));
    let is_list = (is_bare || is_all_urls) && !list.contains(['@', '?']);
    list.split(move |c| is_list && c == ',').map(str::trim).filter(|address| !address.is_empty())
}

fn has_user(address: &str) -> bool {
    address.split_once("://").and_then(|(_, rest)| rest.split('/').next()).is_some_and(|start| start.contains('@'))
}
