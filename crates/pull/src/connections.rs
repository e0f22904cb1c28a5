//! The HTTP clients of one source. Each connects only to addresses that are no further in than its [`Zone`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::blocking::{Client, Response};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::http::{self, root_cause};
use crate::zone::{Inwards, Zone};
use crate::{PullError, redirect};

type Lookup = fn(&str) -> io::Result<Vec<SocketAddr>>;

pub(crate) struct Connections {
    idle: Duration,
    /// The rules by which reqwest chooses a proxy.
    proxies: Matcher,
    lookup: Lookup,
    /// By the innermost zone, which a proxy has none of, and whether the scheme is https. Since each has a pool of its
    /// own, no request is sent on a connection that its zone would not have opened.
    clients: HashMap<(Option<Zone>, bool), Client>,
}

impl Connections {
    pub fn new(idle: Duration) -> Self {
        let lookup: Lookup = |name| Ok((name, 0).to_socket_addrs()?.collect());
        Self { idle, proxies: Matcher::from_system(), lookup, clients: HashMap::new() }
    }

    /// A client that looks up names no further in than `innermost`. A proxy looks them up for itself.
    pub fn client(&mut self, url: &Url, innermost: Zone) -> Result<&Client, PullError> {
        let innermost = Some(innermost).filter(|_| !self.is_proxied(url));
        let vacant = match self.clients.entry((innermost, url.scheme() == "https")) {
            Entry::Occupied(built) => return Ok(built.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let built = http::client_with(url, self.idle, |builder| match innermost {
            Some(innermost) => builder.no_proxy().dns_resolver(Arc::new(Resolver { innermost, lookup: self.lookup })),
            None => builder,
        });
        Ok(vacant.insert(built.map_err(|error| PullError::Unreachable(root_cause(&error)))?))
    }

    /// Where the server that answered is: by the connection, since another lookup could say otherwise.
    pub fn zone_of(&self, url: &Url, response: &Response) -> Zone {
        let peer = response.remote_addr().filter(|_| !self.is_proxied(url));
        peer.map_or_else(|| Zone::of_url(url), |peer| Zone::of(peer.ip()))
    }

    /// Why a request got no answer.
    pub fn failure(&self, error: reqwest::Error) -> PullError {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref::<Inwards>().copied()) {
            Some(Inwards(refusal)) => PullError::Redirect(refusal),
            None if error.is_timeout() && !error.is_connect() => PullError::Stalled(self.idle),
            None => PullError::Unreachable(root_cause(&error.without_url())),
        }
    }

    fn is_proxied(&self, url: &Url) -> bool {
        !redirect::is_loopback(url) && url.as_str().parse().is_ok_and(|uri| self.proxies.intercept(&uri).is_some())
    }
}

/// The addresses that are checked are the ones that are connected to, so a name cannot change in between.
#[derive(Clone, Copy)]
struct Resolver {
    innermost: Zone,
    lookup: Lookup,
}

impl Resolver {
    fn addresses(self, name: &str) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        let mut addresses = (self.lookup)(name)?;
        if let Some(outermost) = addresses.iter().map(|address| Zone::of(address.ip())).min() {
            self.innermost.may_lead_to(outermost)?;
        }
        addresses.retain(|address| Zone::of(address.ip()) <= self.innermost);
        Ok(addresses)
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = *self;
        Box::pin(async move {
            let addresses = tokio::task::spawn_blocking(move || resolver.addresses(name.as_str())).await??;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_name_keeps_only_the_addresses_that_are_not_further_in() {
        let lookup: Lookup = |list| Ok(list.split(' ').map(|ip| SocketAddr::new(ip.parse().unwrap(), 0)).collect());
        let cases = [
            (Zone::Public, "10.0.0.1 192.0.2.1 ::1", "[192.0.2.1:0]"),
            (Zone::Public, "127.0.0.1 ::ffff:10.0.0.1", "to a private or reserved address"),
            (Zone::Private, "127.0.0.1 10.0.0.1 192.0.2.1", "[10.0.0.1:0, 192.0.2.1:0]"),
            (Zone::Private, "fe80::1", "to a local address"),
            (Zone::Local, "127.0.0.1 10.0.0.1", "[127.0.0.1:0, 10.0.0.1:0]"),
        ];
        for (innermost, found, expected) in cases {
            let kept = Resolver { innermost, lookup }.addresses(found);
            let outcome = kept.map_or_else(|error| error.to_string(), |kept| format!("{kept:?}"));
            assert!(outcome.contains(expected), "{found}: {outcome}");
        }
    }

    #[test]
    fn a_name_that_leads_inwards_is_not_connected_to() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = Url::parse(&format!("http://inside.example:{}/", listener.local_addr().unwrap().port())).unwrap();
        // It answers once, and leaves that connection open for a pool to use again.
        let server = std::thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
            (listener, stream)
        });
        let mut connections = Connections {
            proxies: Matcher::builder().build(),
            lookup: |_| Ok(vec![([127, 0, 0, 1], 0).into()]),
            ..Connections::new(Duration::from_secs(30))
        };
        let response = connections.client(&url, Zone::Local).unwrap().get(url.clone()).send().unwrap();
        assert_eq!(connections.zone_of(&url, &response), Zone::Local);
        let (listener, _open) = server.join().unwrap();

        for innermost in [Zone::Private, Zone::Public] {
            let error = connections.client(&url, innermost).unwrap().get(url.clone()).send().unwrap_err();
            let message = connections.failure(error).to_string();
            assert_eq!(message, "a redirect was not followed: it leads from outside to a local address");
        }
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
