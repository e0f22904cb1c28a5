//! The accept loop.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;

use crate::Api;
use crate::socket::Socket;

/// For a request's head to arrive, and so also for a connection to stay idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
/// Accepting fails while the process is out of file descriptors, and would otherwise spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until `stop` resolves, then finishes the requests in flight.
pub async fn serve<T>(listener: TcpListener, api: Arc<Api>, stop: impl Future<Output = T>) -> T {
    let mut http = http1::Builder::new();
    // Some clients close their side as soon as they have sent the request.
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).half_close(true);
    let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
    let reason = loop {
        let accepted = tokio::select! {
            reason = &mut stop => break reason,
            accepted = listener.accept() => accepted,
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        stream.set_nodelay(true).ok();
        let (socket, api) = (TokioIo::new(Socket::new(stream, api.clone())), api.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            let api = api.clone();
            async move { Ok::<_, Infallible>(api.respond(request).await) }
        });
        tokio::spawn(connections.watch(http.serve_connection(socket, service)));
    };
    drop(listener);
    tokio::time::timeout(SHUTDOWN_GRACE, connections.shutdown()).await.ok();
    reason
}
