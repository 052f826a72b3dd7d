//! The operator's webhook endpoint, which hears of every tenant's tasks.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use reelq_core::{NoticeId, TenantId};
use reelq_engine::Engine;
use utoipa_axum::routes;

use super::operator::{MayConfigure, MayRead};
use crate::Problem;
use crate::admin::activity::Done;
use crate::extract::{Body, Ids, NoBody};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::routes::webhooks::{DeliveryView, NewWebhook, Webhook, delivery, webhook};
use crate::views::List;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(show_operator_webhook))
        .routes(routes!(put_operator_webhook))
        .routes(routes!(delete_operator_webhook))
        .routes(routes!(rotate_operator_webhook))
        .routes(routes!(list_operator_deliveries))
        .routes(routes!(replay_operator_delivery))
}

/// Show the operator's endpoint, with its secret
#[utoipa::path(get, path = "/admin/v1/webhook", responses((status = OK, body = Webhook)))]
async fn show_operator_webhook(State(engine): State<Engine>, _: MayConfigure) -> Result<Json<Webhook>, Problem> {
    engine.reader().endpoint(&TenantId::every()).await?.map(webhook).ok_or(Problem::not_found("webhook endpoint"))
}

/// Set the endpoint that hears of all tenants' tasks, for those ordered from now on
#[utoipa::path(put, path = "/admin/v1/webhook", request_body = NewWebhook, responses((status = OK, body = Webhook)))]
async fn put_operator_webhook(
    State(engine): State<Engine>,
    _: MayConfigure,
    Body(new): Body<NewWebhook>,
) -> Result<(Done, Json<Webhook>), Problem> {
    let endpoint = engine.put_endpoint(&TenantId::every(), &new.url).await?;
    Ok((Done::default().with("host", new.url.host_str()), webhook(endpoint)))
}

/// Remove the operator's endpoint
#[utoipa::path(delete, path = "/admin/v1/webhook", responses((status = NO_CONTENT)))]
async fn delete_operator_webhook(
    State(engine): State<Engine>,
    _: MayConfigure,
    _: NoBody,
) -> Result<StatusCode, Problem> {
    engine.delete_endpoint(&TenantId::every()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a new signing secret; the old one signs as well for a day
#[utoipa::path(post, path = "/admin/v1/webhook/rotate", responses((status = OK, body = Webhook)))]
async fn rotate_operator_webhook(
    State(engine): State<Engine>,
    _: MayConfigure,
    _: NoBody,
) -> Result<Json<Webhook>, Problem> {
    Ok(webhook(engine.rotate_endpoint(&TenantId::every()).await?))
}

/// List deliveries to the operator's endpoint, newest first
#[utoipa::path(get, path = "/admin/v1/webhook/deliveries", params(Paging), responses((status = OK, body = List<DeliveryView>)))]
async fn list_operator_deliveries(
    State(engine): State<Engine>,
    _: MayRead,
    paging: Paging,
) -> Result<Json<List<DeliveryView>>, Problem> {
    Ok(Json(List::of(engine.reader().notices(&TenantId::every(), paging.after(), paging.limit).await?, delivery)))
}

/// Send a delivery again, under the same id
#[utoipa::path(post, path = "/admin/v1/webhook/deliveries/{id}/replay", responses((status = ACCEPTED, body = DeliveryView)))]
async fn replay_operator_delivery(
    State(engine): State<Engine>,
    _: MayConfigure,
    Ids(id): Ids<NoticeId>,
    _: NoBody,
) -> Result<(StatusCode, Json<DeliveryView>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(delivery(engine.replay_notice(&TenantId::every(), &id).await?))))
}
