//! Handing over the video.

use std::sync::Arc;

use axum::extract::{FromRef, State};
use axum::routing::get;
use axum::{Json, Router};
use reelq_engine::{Engine, Links};
use serde::Serialize;

use crate::Problem;
use crate::auth::OwnTask;

#[derive(Clone)]
struct Results {
    engine: Engine,
    links: Arc<dyn Links>,
}

impl FromRef<Results> for Engine {
    fn from_ref(results: &Results) -> Self {
        results.engine.clone()
    }
}

pub fn router(engine: Engine, links: Arc<dyn Links>) -> Router {
    Router::new().route("/v1/tasks/{id}/result", get(result)).with_state(Results { engine, links })
}

#[derive(Serialize)]
struct Link {
    url: String,
    expires_at: String,
}

async fn result(
    State(Results { engine, links }): State<Results>,
    OwnTask(task): OwnTask,
) -> Result<Json<Link>, Problem> {
    let (url, expires_at) = engine.result_link(&task, &*links).await?;
    Ok(Json(Link { url: url.into(), expires_at: expires_at.to_string() }))
}
