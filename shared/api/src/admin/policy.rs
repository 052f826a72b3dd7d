//! Policy versions.

use axum::extract::State;
use axum::routing::put;
use axum::{Json, Router};
use reelq_core::PolicyVersion;
use reelq_engine::Engine;
use reelq_store::Activation;
use serde::Serialize;

use crate::Problem;
use crate::auth::Operator;
use crate::extract::Raw;

pub fn router() -> Router<Engine> {
    Router::new().route("/admin/v1/policy", put(apply))
}

#[derive(Serialize)]
struct ActivationView {
    version: PolicyVersion,
    applied_at: String,
    applied_by: String,
}

impl From<Activation> for ActivationView {
    fn from(activation: Activation) -> Self {
        Self { version: activation.version, applied_at: activation.at.to_string(), applied_by: activation.by }
    }
}

async fn apply(
    State(engine): State<Engine>,
    Operator(name): Operator,
    file: Raw,
) -> Result<Json<ActivationView>, Problem> {
    Ok(Json(engine.apply_policy(file.text()?, &name).await?.into()))
}
