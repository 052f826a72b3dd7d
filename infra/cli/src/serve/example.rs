//! The demo's example page, and the one route that an integrator's own backend would supply for it.

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use jsonwebtoken::{EncodingKey, Header};
use reelq_api::Problem;
use reelq_engine::{Engine, SecretId};
use secrecy::ExposeSecret;
use serde_json::json;

pub fn router(engine: Engine) -> Router {
    let script = |text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, "text/javascript")], text) });
    Router::new()
        .route("/example", get(|| async { Html(include_str!("example/index.html")) }))
        .route("/example/example.js", script(include_str!("example/example.js")))
        .route("/example/reelq.js", script(include_str!("../../../../clients/browser/reelq.js")))
        .route("/example/token", get(token))
        .with_state(engine)
}

/// A real backend would first check who is signed in.
async fn token(State(engine): State<Engine>) -> Result<String, Problem> {
    let claims = json!({ "aud": "reelq", "exp": engine.now().seconds() + 600, "tenant": "demo", "sub": "visitor" });
    let secrets = engine.secrets(&SecretId::JwtSecret).await?;
    let key = secrets.first().and_then(|secret| EncodingKey::from_secret(secret.expose_secret().as_bytes()).ok());
    key.and_then(|key| jsonwebtoken::encode(&Header::default(), &claims, &key).ok())
        .ok_or(Problem::not_found("JWT secret"))
}
