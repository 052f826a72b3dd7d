//! Refusals as each dialect's clients expect them.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::Problem;
use crate::problem::ProblemBody;

pub async fn as_openai(request: Request, next: Next) -> Response {
    reworded(request, next, openai).await
}

pub async fn as_russiaapi(request: Request, next: Next) -> Response {
    reworded(request, next, russiaapi).await
}

async fn reworded(request: Request, next: Next, reword: fn(&ProblemBody) -> (StatusCode, Value)) -> Response {
    let is_read = request.method().is_safe();
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let may_pass = matches!(problem.status().as_u16(), 408 | 429 | 500..);
    let mut headers = response.into_parts().0.headers;
    headers.remove(header::CONTENT_TYPE);
    headers.insert("x-should-retry", HeaderValue::from_static(if may_pass { "true" } else { "false" }));
    if is_read && may_pass {
        // A gateway takes JSON that is no job for a failed job, and would refund a task that we go on to charge.
        return (problem.status(), headers, problem.body().detail).into_response();
    }
    let (status, body) = reword(&problem.body());
    (status, headers, Json(body)).into_response()
}

fn status(problem: &ProblemBody) -> StatusCode {
    StatusCode::from_u16(problem.status).ok().filter(|status| *status != 422).unwrap_or(StatusCode::BAD_REQUEST)
}

fn openai(problem: &ProblemBody) -> (StatusCode, Value) {
    let kind = match problem.status {
        401 => "authentication_error",
        402 => "insufficient_quota",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    (
        status(problem),
        json!({ "error": { "message": problem.detail, "type": kind, "param": null, "code": problem.code } }),
    )
}

fn russiaapi(problem: &ProblemBody) -> (StatusCode, Value) {
    let (status, code) = match problem.status {
        401 => return openai(problem),
        402 => (StatusCode::FORBIDDEN, "insufficient_user_quota"),
        404 => (StatusCode::BAD_REQUEST, "task_not_exist"),
        _ => (status(problem), problem.code),
    };
    (status, json!({ "code": code, "message": problem.detail, "data": null }))
}
