//! The one way that an HTTP client is set up, for pulls, enrichers and the API's own client.

use std::error::Error;
use std::time::Duration;

use hostintel_model::printable;
use reqwest::blocking::{Client, ClientBuilder};
use url::Url;

pub use crate::redirect::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const USER_AGENT: &str = concat!("hostintel/", env!("CARGO_PKG_VERSION"));

/// A client for the URL's server. It follows no redirect, since it would pass a key on. `idle` bounds each wait,
/// not the whole request.
pub fn client(url: &Url, idle: Duration) -> reqwest::Result<Client> {
    // A proxy's loopback is not ours.
    client_with(url, idle, |builder| if is_loopback(url) { builder.no_proxy() } else { builder })
}

/// `route` says how the client finds a server.
pub(crate) fn client_with(
    url: &Url,
    idle: Duration,
    route: impl Fn(ClientBuilder) -> ClientBuilder,
) -> reqwest::Result<Client> {
    // It fails only if this was done before.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let builder = || {
        route(Client::builder())
            .user_agent(USER_AGENT)
            .http1_title_case_headers()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(idle))
            .timeout(idle)
    };
    match builder().build() {
        // A system with no root certificates can still speak plain HTTP.
        Err(_) if url.scheme() != "https" => builder().tls_certs_only([]).build(),
        built => built,
    }
}

/// What went wrong at the bottom of an error. Never a URL, which may hold a key.
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    let text = error.to_string();
    if text.contains("://") { "the request failed".to_owned() } else { printable(&text).into_owned() }
}
