//! The sandbox on a loopback socket.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::AppendHeaders;
use bytes::Bytes;
use reelq_core::Instant;
use reelq_providers::{Request, Transport};
use tokio::net::TcpListener;

use crate::call::Call;
use crate::sandbox::{Callback, Sandbox};

/// Serves the sandbox and posts its callbacks, until the future is dropped.
pub async fn listen(
    sandbox: Arc<Mutex<Sandbox>>,
    listener: TcpListener,
    transport: Arc<dyn Transport>,
    now: fn() -> Instant,
) {
    let answering = sandbox.clone();
    let origin = listener.local_addr().map(|address| format!("http://{address}")).expect("the listener is bound");
    let routes = Router::new().fallback(move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let mut url = url::Url::parse(&origin).expect("an address makes a URL");
        url.set_path(uri.path());
        url.set_query(uri.query());
        let call = Call { method: &method, url: &url, headers: &headers, body: &body, now: now() };
        let answer = answering.lock().unwrap_or_else(PoisonError::into_inner).answer(&call);
        let mut response = axum::response::IntoResponse::into_response(axum::body::Body::from(answer.body));
        *response.status_mut() = StatusCode::from_u16(answer.status).unwrap_or_default();
        (AppendHeaders(answer.headers), response)
    });
    // An image may come inside the request.
    let routes = routes.layer(DefaultBodyLimit::max(32 * 1024 * 1024));
    let calling_back = async {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let due = sandbox.lock().unwrap_or_else(PoisonError::into_inner).due_callbacks(now());
            for callback in due {
                _ = tokio::time::timeout(Duration::from_secs(5), transport.send(callback.into())).await;
            }
        }
    };
    tokio::select! {
        _ = axum::serve(listener, routes) => {}
        () = calling_back => {}
    }
}

impl From<Callback> for Request {
    fn from(Callback { url, headers, body }: Callback) -> Self {
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        Self { method: Method::POST, headers: headers.collect(), body, ..Self::get(url) }
    }
}
