//! The OpenAPI document. Each route is declared once, on its handler, and both the router and this come from that.

use reelq_engine::Engine;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::problem::ProblemBody;

/// Other services' routes start so, and have errors of their own.
const DIALECT_PATHS: &str = "/v1/video";

pub type Routes = OpenApiRouter<Engine>;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "reelq",
        description = "Order AI videos through a queue that loses no task and no money.",
        version = "1"
    ),
    components(schemas(ProblemBody))
)]
struct Document;

pub fn document(routes: Routes) -> Value {
    let mut document = json!(Document::openapi().merge_from(routes.into_openapi()));
    let bearer = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
    document["components"]["securitySchemes"] =
        json!({ "bearer": bearer("A tenant's API key, or a user's JWT."), "admin": bearer("An admin key.") });
    document["security"] = json!([{ "bearer": [] }]);
    document["webhooks"] = json!({ "task": { "post": webhook() } });
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in methods.as_object_mut().into_iter().flat_map(|methods| methods.values_mut()) {
            complete(path, operation);
        }
    }
    document
}

/// Adds what every operation has in common: its credential, the names in its path, and its errors.
fn complete(path: &str, operation: &mut Value) {
    if path.starts_with("/admin/") {
        operation["tags"] = json!(["operator"]);
        operation["security"] = json!([{ "admin": [] }]);
    }
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        if parameters.iter().all(|parameter| parameter["name"] != name) {
            parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
        }
    }
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    let problem = if path.starts_with(DIALECT_PATHS) {
        json!({ "application/json": { "schema": { "type": "object" } }, "text/plain": { "schema": { "type": "string" } } })
    } else {
        json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } })
    };
    operation["responses"]["4XX"] = json!({ "description": "Refused; `code` says why", "content": problem });
    operation["responses"]["503"] =
        json!({ "description": "Busy; it is safe to repeat the request", "content": problem });
}

/// What reelq posts to an endpoint.
fn webhook() -> Value {
    let header = |name| json!({ "name": name, "in": "header", "required": true, "schema": { "type": "string" } });
    let properties = json!({
        "type": { "$ref": "#/components/schemas/NoticeKind" },
        "timestamp": { "type": "string", "format": "date-time" },
        "data": { "$ref": "#/components/schemas/NoticeData" },
    });
    let body = json!({ "type": "object", "required": ["type", "timestamp", "data"], "properties": properties });
    json!({
        "operationId": "task_webhook",
        "summary": "A task has ended, or needs a person",
        "description": "It is signed as Standard Webhooks are, and delivered at least once.",
        "security": [{}],
        "parameters": [header("webhook-id"), header("webhook-timestamp"), header("webhook-signature")],
        "requestBody": { "required": true, "content": { "application/json": { "schema": body } } },
        "responses": { "2XX": { "description": "Received. Any other answer but 410 has it sent again." } },
    })
}
