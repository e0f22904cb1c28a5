//! One module for each way of asking a provider.

pub(crate) mod abuse_ch;
mod file;
mod misp;
mod retries;
mod triage;
pub(crate) mod triage_reply;

use url::Url;

use crate::source::Service;
use crate::{Batch, Client, Documents, PullError, Round};

pub(crate) fn fetch(client: &mut Client, round: &Round) -> Result<Batch, PullError> {
    let documents = Documents::new(round.scratch, client.key.clone())?;
    let fetch = match client.source.service() {
        Service::File => file::fetch,
        Service::Misp => misp::fetch,
        Service::Export => abuse_ch::fetch_export,
        Service::ThreatFoxApi => abuse_ch::query_threatfox,
        Service::UrlhausApi => abuse_ch::query_urlhaus,
        Service::Triage => triage::fetch,
    };
    fetch(client, round, documents)
}

/// `path` beneath the URL, less its own `ending` if it has that. The query stays, since it may hold the key.
fn beneath(url: &Url, ending: &str, path: &str) -> Url {
    let folder = url.path().trim_end_matches('/');
    let mut beneath = url.clone();
    beneath.set_path(&format!("{}/{path}", folder.strip_suffix(ending).unwrap_or(folder)));
    beneath
}
