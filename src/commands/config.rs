use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use hostintel_model::printable;
use serde::Serialize;

use super::serve::tls::Certificate;
use crate::output::{note, say};
use crate::settings::{ServeSettings, Settings};

/// Check the settings
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hostintel --config hostintel.toml config check")]
pub enum Command {
    /// Check the settings and what they name, and print them all as TOML, with no secret
    #[command(after_help = "Example:\n  hostintel --config hostintel.toml config check")]
    Check,
}

#[derive(Serialize)]
struct Effective {
    db: String,
    serve: ServeSettings,
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    enrich: toml::Table,
}

impl Command {
    /// It opens no store and takes no port, so it is safe beside a running server.
    pub fn run(self, settings: &Settings) -> Result<()> {
        let serve = &settings.serve;
        let of_api = addresses(serve.address()).context("serve.listen")?;
        if let Some(metrics) = &serve.metrics {
            let of_metrics = addresses(&metrics.listen).context("serve.metrics.listen")?;
            let clashes = of_api.iter().any(|one| of_metrics.iter().any(|other| overlap(one, other)));
            ensure!(!clashes, "serve.metrics.listen: the API has that port; metrics need one of their own");
        }
        serve.tls.as_ref().map(Certificate::load).transpose()?;
        settings.store_location()?.check_tls_files()?;
        let enrich = settings.enrich.checked()?;
        // A server waits for these, so they are no error.
        for path in settings.enrich.files().filter(|path| !path.exists()) {
            note!("warning: [enrich] names {}, which does not exist", printable(&path.to_string_lossy()));
        }
        let serve = ServeSettings { listen: Some(serve.address().to_owned()), ..serve.clone() };
        say!("{}", toml::to_string(&Effective { db: settings.store_name()?, serve, enrich })?.trim_end())
    }
}

fn addresses(listen: &str) -> Result<Vec<SocketAddr>> {
    let found: Vec<_> =
        listen.to_socket_addrs().context("it is not an address and port, as in 127.0.0.1:8080")?.collect();
    // The file may be meant for another machine.
    if !found.iter().any(|address| TcpListener::bind((address.ip(), 0)).is_ok()) {
        note!("warning: {} is not an address of this machine", printable(listen));
    }
    Ok(found)
}

fn overlap(one: &SocketAddr, other: &SocketAddr) -> bool {
    let share_an_address = one.ip() == other.ip() || one.ip().is_unspecified() || other.ip().is_unspecified();
    one.port() != 0 && one.port() == other.port() && share_an_address
}
