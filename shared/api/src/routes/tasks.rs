//! Reading and cancelling tasks.

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use reelq_engine::Engine;

use crate::Problem;
use crate::auth::{Client, OwnTask};
use crate::extract::Paging;
use crate::messages::Language;
use crate::views::{EventView, List, TaskView};

pub fn router() -> Router<Engine> {
    Router::new()
        .route("/v1/tasks", get(list))
        .route("/v1/tasks/{id}", get(show))
        .route("/v1/tasks/{id}/events", get(events))
        .route("/v1/tasks/{id}/cancel", post(cancel))
}

async fn list(
    State(engine): State<Engine>,
    Client(caller): Client,
    language: Language,
    paging: Paging,
) -> Result<Json<List<TaskView>>, Problem> {
    let mut page = engine.store().tasks_of(&caller.tenant, caller.user.as_ref(), paging.after(), paging.limit).await?;
    page.rows.retain(|task| caller.owns(task));
    TaskView::list(&engine, page, language).await.map(Json)
}

async fn show(
    State(engine): State<Engine>,
    OwnTask(task): OwnTask,
    language: Language,
) -> Result<Json<TaskView>, Problem> {
    TaskView::load(&engine, &task, language).await.map(Json)
}

async fn events(
    State(engine): State<Engine>,
    OwnTask(task): OwnTask,
    paging: Paging,
) -> Result<Json<List<EventView>>, Problem> {
    let after = paging.after().map_or(Ok(0), str::parse).map_err(|_| Paging::bad_cursor())?;
    let page = engine.store().journal(&task.id, after, paging.limit).await?;
    Ok(Json(List::of(page, |event| EventView::from(&event))))
}

async fn cancel(
    State(engine): State<Engine>,
    OwnTask(task): OwnTask,
    language: Language,
) -> Result<(StatusCode, Json<TaskView>), Problem> {
    let task = engine.cancel(task).await?;
    let status = if task.ending().is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(TaskView::load(&engine, &task, language).await?)))
}
