//! The OpenAPI document of the client routes, made from their handlers and types.

use axum::routing::get;
use axum::{Json, Router};
use reelq_engine::Engine;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::{account, batches, create, erase, result, tasks, uploads, webhooks};
use crate::problem::ProblemBody;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "reelq",
        description = "Order AI videos through a queue that loses no task and no money.",
        version = "1"
    ),
    paths(
        create::create_task,
        tasks::list_tasks,
        tasks::show_task,
        tasks::list_events,
        tasks::cancel_task,
        result::show_result,
        erase::erase_task,
        erase::erase_user,
        uploads::create_upload,
        batches::create_in_batch,
        batches::show_batch,
        batches::cancel_batch,
        account::show_budget,
        account::list_models,
        webhooks::show_webhook,
        webhooks::put_webhook,
        webhooks::delete_webhook,
        webhooks::rotate_webhook,
        webhooks::list_deliveries,
        webhooks::replay_delivery,
    ),
    components(schemas(ProblemBody))
)]
struct Document;

pub fn router() -> Router<Engine> {
    Router::new().route("/v1/openapi.json", get(|| async { Json(document()) }))
}

/// Every operation takes the same credential and gives the same errors, so those are added here.
fn document() -> Value {
    let mut document = json!(Document::openapi());
    document["components"]["securitySchemes"] = json!({ "bearer": { "type": "http", "scheme": "bearer", "description": "A tenant's API key, or a user's JWT." } });
    document["security"] = json!([{ "bearer": [] }]);
    let problem = json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()) {
        operation["responses"]["4XX"] = json!({ "description": "Refused; `code` says why", "content": problem });
        operation["responses"]["503"] =
            json!({ "description": "Busy; it is safe to repeat the request", "content": problem });
    }
    document
}
