//! Creating tasks.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use reelq_core::Order;
use reelq_engine::{Admitted, Engine};

use crate::Problem;
use crate::auth::Client;
use crate::extract::Body;
use crate::messages::Language;
use crate::views::TaskView;

pub fn router() -> Router<Engine> {
    Router::new().route("/v1/tasks", post(create))
}

async fn create(
    State(engine): State<Engine>,
    Client(caller): Client,
    language: Language,
    headers: HeaderMap,
    Body(order): Body<Order>,
) -> Result<impl IntoResponse, Problem> {
    let (status, task) = match engine.admit(&caller, &order, idempotency_key(&headers)?).await? {
        Admitted::New(task) => (StatusCode::ACCEPTED, task),
        Admitted::Repeat(task) => (StatusCode::OK, task),
    };
    let view = TaskView::load(&engine, &task, language).await?;
    Ok((status, [(header::LOCATION, format!("/v1/tasks/{}", task.id))], Json(view)))
}

fn idempotency_key(headers: &HeaderMap) -> Result<&str, Problem> {
    let mut values = headers.get_all("idempotency-key").iter();
    let text = values.next().map_or(Ok(""), |value| value.to_str());
    let text = text.map_err(|_| Problem::malformed("Idempotency-Key must be printable ASCII."))?.trim();
    let key = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    if key.is_empty() {
        let detail = "Send an Idempotency-Key header: any unique text, the same again when you repeat the request.";
        return Err(Problem::new(StatusCode::BAD_REQUEST, "idempotency_key_missing", detail));
    }
    if key.len() > 255 || values.next().is_some() {
        return Err(Problem::malformed("Send one Idempotency-Key, of at most 255 characters."));
    }
    Ok(key)
}
