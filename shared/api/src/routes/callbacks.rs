//! Providers' callbacks.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use reelq_core::{AttemptToken, PoolName, TaskId};
use reelq_engine::Engine;
use utoipa_axum::routes;

use crate::Problem;
use crate::extract::{Ids, Raw};
use crate::openapi::Routes;

pub fn router() -> Routes {
    Routes::new().routes(routes!(receive_callback))
}

/// Hear from a provider
///
/// Only providers call it, at the address that was sent with a submit. The body is the provider's own, and signed by it.
#[utoipa::path(post, path = "/v1/callbacks/{pool}/{id}/{token}", security(()), request_body = Object, responses((status = NO_CONTENT)))]
async fn receive_callback(
    State(engine): State<Engine>,
    Ids(address): Ids<(PoolName, TaskId, AttemptToken)>,
    headers: HeaderMap,
    Raw(body): Raw,
) -> Result<StatusCode, Problem> {
    engine.called_back(&address, &headers, &body).await?;
    Ok(StatusCode::NO_CONTENT)
}
