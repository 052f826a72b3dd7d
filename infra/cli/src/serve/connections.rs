//! Accepting connections, and closing those whose peer has gone quiet.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// For a request's whole head, counted from the connection's start or from the end of the request before.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a peer may take nothing of a reply.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// Bounds a request's head, and so what a connection can cost before any credential is read.
const READ_BUFFER: usize = 64 * 1024;
/// How long open requests and downloads may delay a shutdown.
const REQUEST_GRACE: Duration = Duration::from_secs(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(200);

/// Serves until `stop`, and then until the open requests are answered.
pub async fn serve(listener: TcpListener, routes: Router, stop: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => _ = connections.spawn(answer(socket, routes.clone(), stop.clone())),
            Err(error) => {
                tracing::error!(%error, "a connection could not be accepted");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
    drop(listener);
    connections.close();
    _ = tokio::time::timeout(REQUEST_GRACE, connections.wait()).await;
}

/// A connection's errors are its peer's: it hung up, was too slow, or did not speak HTTP.
async fn answer(socket: TcpStream, routes: Router, stop: CancellationToken) {
    _ = socket.set_nodelay(true);
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(WRITE_TIMEOUT));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(READ_BUFFER)
        .serve_connection(TokioIo::new(Box::pin(socket)), TowerToHyperService::new(routes));
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
