//! Handing over the video.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use reelq_engine::Engine;
use serde::Serialize;

use crate::Problem;
use crate::auth::OwnTask;

pub fn router() -> Router<Engine> {
    Router::new().route("/v1/tasks/{id}/result", get(show_result))
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Link {
    url: String,
    expires_at: String,
}

/// Get a short-lived link to a task's video
#[utoipa::path(get, path = "/v1/tasks/{id}/result", params(("id" = reelq_core::TaskId, Path)), responses((status = 200, description = "The link", body = Link)))]
pub async fn show_result(State(engine): State<Engine>, OwnTask(task): OwnTask) -> Result<Json<Link>, Problem> {
    let (url, expires_at) = engine.result_link(&task).await?;
    Ok(Json(Link { url: url.into(), expires_at: expires_at.to_string() }))
}
