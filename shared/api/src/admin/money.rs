//! Prepaid credits, and the ledger.

use axum::Json;
use axum::extract::State;
use reelq_core::{LedgerKind, LedgerRow, ModelName, Money, TaskId, TenantId};
use reelq_engine::Engine;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::tenants::TenantView;
use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new().routes(routes!(grant_credit)).routes(routes!(list_ledger))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = NewCredit)]
#[serde(deny_unknown_fields)]
struct Credit {
    amount: Money,
    reference: String,
}

/// Grant prepaid credit, once for each reference
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/credits", request_body = Credit, responses((status = OK, body = TenantView)))]
async fn grant_credit(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<TenantId>,
    Body(credit): Body<Credit>,
) -> Result<Json<TenantView>, Problem> {
    if credit.amount.is_zero() || !(1..=255).contains(&credit.reference.trim().len()) {
        return Err(Problem::invalid("A credit needs an `amount` above zero, and a `reference` of 1 to 255 bytes."));
    }
    engine.grant_credit(&id, credit.amount, credit.reference.trim(), &name).await?;
    TenantView::load(&engine, &id).await
}

#[derive(Serialize, ToSchema)]
#[schema(as = LedgerRow)]
struct RowView {
    at: String,
    #[schema(value_type = String)]
    kind: LedgerKind,
    amount: Money,
    /// The part of `amount` that concerns prepaid credit.
    from_credit: Money,
    task: Option<TaskId>,
    model: Option<ModelName>,
    reference: Option<String>,
    operator: Option<String>,
}

/// List a tenant's ledger, oldest first
#[utoipa::path(get, path = "/admin/v1/tenants/{id}/ledger", params(Paging), responses((status = OK, body = List<RowView>)))]
async fn list_ledger(
    State(engine): State<Engine>,
    _: Operator,
    Ids(id): Ids<TenantId>,
    paging: Paging,
) -> Result<Json<List<RowView>>, Problem> {
    engine.tenant(&id).await?;
    let page = engine.reader().ledger(&id, paging.after(), paging.limit).await?;
    Ok(Json(List::of(page, |LedgerRow { at, kind, hold, task, model, reference, operator, .. }| RowView {
        at: at.to_string(),
        kind,
        amount: hold.amount,
        from_credit: hold.from_credit,
        task,
        model,
        reference,
        operator,
    })))
}
