//! The tasks that need a person, and the ways to settle them.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use reelq_core::{Actor, JobId, Resolution, TaskId};
use reelq_engine::Engine;
use serde::Deserialize;

use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids, Paging};
use crate::messages::Language;
use crate::views::{List, TaskView};

const LONGEST_NOTE: usize = 1000;

pub fn router() -> Router<Engine> {
    Router::new().route("/admin/v1/review", get(list)).route("/admin/v1/tasks/{id}/resolve", post(resolve))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Attach,
    Release,
    Charge,
    Resubmit,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    action: Action,
    note: String,
    provider_job_id: Option<JobId>,
}

/// Every decision is journalled with who made it and why.
pub fn actor(Operator(name): Operator, note: String) -> Result<Actor, Problem> {
    if note.trim().is_empty() || note.chars().count() > LONGEST_NOTE {
        return Err(Problem::invalid(format!("`note` must say why, in at most {LONGEST_NOTE} characters.")));
    }
    Ok(Actor::Operator { name, note })
}

fn resolution(action: Action, job: Option<JobId>) -> Result<Resolution, Problem> {
    match (action, job) {
        (Action::Attach, Some(job)) => Ok(Resolution::Attach(job)),
        (Action::Release, None) => Ok(Resolution::Release),
        (Action::Charge, None) => Ok(Resolution::Charge),
        (Action::Resubmit, None) => Ok(Resolution::Resubmit),
        (Action::Attach, None) | (Action::Release | Action::Charge | Action::Resubmit, Some(_)) => {
            Err(Problem::invalid("`provider_job_id` goes with `attach`, one task at a time, and with no other action."))
        }
    }
}

async fn list(State(engine): State<Engine>, _: Operator, paging: Paging) -> Result<Json<List<TaskView>>, Problem> {
    TaskView::list(&engine, engine.store().review(paging.after(), paging.limit).await?, Language::English)
        .await
        .map(Json)
}

async fn resolve(
    State(engine): State<Engine>,
    operator: Operator,
    Ids(id): Ids<TaskId>,
    Body(decision): Body<Decision>,
) -> Result<Json<TaskView>, Problem> {
    let resolution = resolution(decision.action, decision.provider_job_id)?;
    let task = engine.resolve(&id, &resolution, &actor(operator, decision.note)?).await?;
    TaskView::load(&engine, &task, Language::English).await.map(Json)
}
