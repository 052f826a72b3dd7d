//! Providers' callbacks.

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use reelq_core::{AttemptToken, PoolName, TaskId};
use reelq_engine::Engine;

use crate::Problem;
use crate::extract::{Ids, Raw};

pub fn router() -> Router<Engine> {
    Router::new().route("/v1/callbacks/{pool}/{id}/{token}", post(callback))
}

async fn callback(
    State(engine): State<Engine>,
    Ids(address): Ids<(PoolName, TaskId, AttemptToken)>,
    headers: HeaderMap,
    Raw(body): Raw,
) -> Result<StatusCode, Problem> {
    engine.called_back(&address, &headers, &body).await?;
    Ok(StatusCode::NO_CONTENT)
}
