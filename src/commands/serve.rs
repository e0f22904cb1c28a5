use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hostintel_api::Api;
use tokio::sync::oneshot;

use crate::follow::Follower;
use crate::pulls::schedule;
use crate::settings::{DEFAULT_LISTEN, Settings};

const READY_POLL: Duration = Duration::from_millis(5);

/// Serve the API, pull the feeds, and follow every other command without a restart
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hostintel serve --listen 127.0.0.1:8080")]
pub struct Args {
    /// The address and port to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<()> {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
        // A store that will be refused is refused before anything listens.
        settings.open_store()?;
        let listener = listen(self.listen.as_deref().or(settings.serve.listen.as_deref()).unwrap_or(DEFAULT_LISTEN))?;
        crate::enrichers::start_schedule(settings)?;
        tracing::info!(address = %listener.local_addr()?, "listening");
        serve(settings, listener, |_| {
            tracing::info!("ready");
            schedule::start(settings)
        })
    }
}

pub fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
}

/// Serves until the process is told to stop. `when_ready` is called once the data is loaded.
pub fn serve(
    settings: &Settings,
    listener: TcpListener,
    when_ready: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    let api = Api::new(settings.clock.clone(), u64::from(settings.serve.cache_mb) << 20);
    let api = Arc::new(api.with_console(settings.serve.console));
    let (report_failure, failure) = oneshot::channel();
    let (follower_settings, follower_api) = (settings.clone(), api.clone());
    std::thread::Builder::new().name("follower".to_owned()).spawn(move || {
        let Err(error) = Follower::start(&follower_settings, follower_api).and_then(Follower::run);
        report_failure.send(error).ok();
    })?;
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let announce = async {
        while !api.is_ready() {
            tokio::time::sleep(READY_POLL).await;
        }
        when_ready(address)?;
        std::future::pending().await
    };
    let stop = async {
        tokio::select! {
            biased;
            asked = stop_signal() => asked.context("cannot watch for signals"),
            error = failure => Err(error.unwrap_or_else(|_| anyhow!("the thread that follows the store has stopped"))),
            failed = announce => failed,
        }
    };
    tokio::runtime::Runtime::new()?
        .block_on(async { hostintel_api::serve(tokio::net::TcpListener::from_std(listener)?, api.clone(), stop).await })
}

#[cfg(unix)]
async fn stop_signal() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn stop_signal() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
