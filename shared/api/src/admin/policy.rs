//! Policy versions.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use reelq_core::{Difference, PolicyVersion};
use reelq_engine::Engine;
use reelq_store::{Activation, StoredPolicy};
use serde::Serialize;

use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Ids, NoBody, Text};
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Router<Engine> {
    Router::new()
        .route("/admin/v1/policy", get(current).put(apply))
        .route("/admin/v1/policy/check", post(check))
        .route("/admin/v1/policy/history", get(history))
        .route("/admin/v1/policy/versions/{version}", get(version))
        .route("/admin/v1/policy/versions/{version}/apply", post(roll_back))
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

#[derive(Serialize)]
struct Applied {
    #[serde(flatten)]
    activation: ActivationView,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Checked {
    version: PolicyVersion,
    warnings: Vec<String>,
    /// Against the current policy.
    differences: Vec<Difference>,
}

async fn make_current(engine: &Engine, source: &str, operator: &str) -> Result<Json<Applied>, Problem> {
    let activation = engine.apply_policy(source, operator).await?;
    Ok(Json(Applied { warnings: engine.policy(&activation.version).await?.warnings(), activation: activation.into() }))
}

async fn stored(engine: &Engine, version: &PolicyVersion) -> Result<StoredPolicy, Problem> {
    engine.reader().policy(version).await?.ok_or(Problem::not_found("policy version"))
}

async fn apply(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Text(file): Text,
) -> Result<Json<Applied>, Problem> {
    make_current(&engine, &file, &name).await
}

async fn roll_back(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(version): Ids<PolicyVersion>,
    _: NoBody,
) -> Result<Json<Applied>, Problem> {
    make_current(&engine, &stored(&engine, &version).await?.source, &name).await
}

async fn check(State(engine): State<Engine>, _: Operator, Text(file): Text) -> Result<Json<Checked>, Problem> {
    let (policy, current) = engine.check_policy(&file).await?;
    let differences = current.map(|current| current.differences(&policy)).unwrap_or_default();
    Ok(Json(Checked { warnings: policy.warnings(), version: policy.version, differences }))
}

async fn current(State(engine): State<Engine>, _: Operator) -> Result<Json<StoredPolicy>, Problem> {
    let activation = engine.reader().current_activation().await?.ok_or(Problem::not_found("policy"))?;
    stored(&engine, &activation.version).await.map(Json)
}

async fn version(
    State(engine): State<Engine>,
    _: Operator,
    Ids(version): Ids<PolicyVersion>,
) -> Result<Json<StoredPolicy>, Problem> {
    stored(&engine, &version).await.map(Json)
}

async fn history(
    State(engine): State<Engine>,
    _: Operator,
    paging: Paging,
) -> Result<Json<List<ActivationView>>, Problem> {
    Ok(Json(List::of(engine.reader().activations(paging.after(), paging.limit).await?, ActivationView::from)))
}
