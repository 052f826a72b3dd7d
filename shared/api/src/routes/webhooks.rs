//! A tenant's webhook endpoint, and its log of deliveries.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use reelq_core::{Delivery, Notice, NoticeData, NoticeId, NoticeKind};
use reelq_engine::Engine;
use reelq_store::Endpoint;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Problem;
use crate::auth::Backend;
use crate::extract::{Body, Ids, NoBody};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(show_webhook))
        .routes(routes!(put_webhook))
        .routes(routes!(delete_webhook))
        .routes(routes!(rotate_webhook))
        .routes(routes!(list_deliveries))
        .routes(routes!(replay_delivery))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    #[schema(value_type = String, format = "uri")]
    pub url: Url,
}

#[derive(Serialize, ToSchema)]
pub struct Webhook {
    url: String,
    /// For Standard Webhooks signatures.
    secret: String,
}

pub fn webhook(Endpoint { url, secret, .. }: Endpoint) -> Json<Webhook> {
    Json(Webhook { url, secret })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView {
    /// Also its `webhook-id`.
    id: NoticeId,
    r#type: NoticeKind,
    timestamp: String,
    data: NoticeData,
    /// `pending`, `delivered` or `failed`.
    status: &'static str,
    next_try_at: Option<String>,
    tries: Vec<TryView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Try)]
pub struct TryView {
    at: String,
    /// The endpoint's HTTP status, or null if it gave none.
    status: Option<u16>,
}

pub fn delivery(notice: Notice) -> DeliveryView {
    let status = match notice.delivery {
        Delivery::Pending { .. } => "pending",
        Delivery::Delivered => "delivered",
        Delivery::Failed => "failed",
    };
    DeliveryView {
        next_try_at: notice.next_at().map(|at| at.to_string()),
        tries: notice.tries.iter().map(|one| TryView { at: one.at.to_string(), status: one.status }).collect(),
        id: notice.id,
        r#type: notice.kind,
        timestamp: notice.at.to_string(),
        data: notice.data,
        status,
    }
}

/// Show the webhook endpoint
#[utoipa::path(get, path = "/v1/webhook", responses((status = 200, description = "The endpoint", body = Webhook)))]
async fn show_webhook(State(engine): State<Engine>, Backend(tenant): Backend) -> Result<Json<Webhook>, Problem> {
    engine.reader().endpoint(&tenant).await?.map(webhook).ok_or(Problem::not_found("webhook endpoint"))
}

/// Set the webhook endpoint, for tasks ordered from now on
#[utoipa::path(put, path = "/v1/webhook", request_body = NewWebhook, responses((status = 200, description = "The endpoint", body = Webhook)))]
async fn put_webhook(
    State(engine): State<Engine>,
    Backend(tenant): Backend,
    Body(new): Body<NewWebhook>,
) -> Result<Json<Webhook>, Problem> {
    Ok(webhook(engine.put_endpoint(&tenant, &new.url).await?))
}

/// Remove the webhook endpoint
#[utoipa::path(delete, path = "/v1/webhook", responses((status = 204, description = "There is none now")))]
async fn delete_webhook(
    State(engine): State<Engine>,
    Backend(tenant): Backend,
    _: NoBody,
) -> Result<StatusCode, Problem> {
    engine.delete_endpoint(&tenant).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a new signing secret; the old one signs as well for a day
#[utoipa::path(post, path = "/v1/webhook/rotate", responses((status = 200, description = "The endpoint", body = Webhook)))]
async fn rotate_webhook(
    State(engine): State<Engine>,
    Backend(tenant): Backend,
    _: NoBody,
) -> Result<Json<Webhook>, Problem> {
    Ok(webhook(engine.rotate_endpoint(&tenant).await?))
}

/// List deliveries, newest first
#[utoipa::path(get, path = "/v1/webhook/deliveries", params(Paging), responses((status = 200, description = "A page", body = List<DeliveryView>)))]
async fn list_deliveries(
    State(engine): State<Engine>,
    Backend(tenant): Backend,
    paging: Paging,
) -> Result<Json<List<DeliveryView>>, Problem> {
    Ok(Json(List::of(engine.reader().notices(&tenant, paging.after(), paging.limit).await?, delivery)))
}

/// Send a delivery again, under the same id
#[utoipa::path(post, path = "/v1/webhook/deliveries/{id}/replay", params(("id" = NoticeId, Path)), responses((status = 202, description = "The delivery", body = DeliveryView)))]
async fn replay_delivery(
    State(engine): State<Engine>,
    Backend(tenant): Backend,
    Ids(id): Ids<NoticeId>,
    _: NoBody,
) -> Result<(StatusCode, Json<DeliveryView>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(delivery(engine.replay_notice(&tenant, &id).await?))))
}
