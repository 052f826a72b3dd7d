//! Prepaid credits, and the ledger.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use reelq_core::{LedgerKind, LedgerRow, ModelName, Money, TaskId, TenantId};
use reelq_engine::Engine;
use serde::{Deserialize, Serialize};

use super::tenants::TenantView;
use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids};
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Router<Engine> {
    Router::new()
        .route("/admin/v1/tenants/{id}/credits", post(credit))
        .route("/admin/v1/tenants/{id}/ledger", get(ledger))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credit {
    amount: Money,
    reference: String,
}

async fn credit(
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

#[derive(Serialize)]
struct RowView {
    at: String,
    kind: LedgerKind,
    amount: Money,
    /// The part of `amount` that concerns prepaid credit.
    from_credit: Money,
    task: Option<TaskId>,
    model: Option<ModelName>,
    reference: Option<String>,
    operator: Option<String>,
}

async fn ledger(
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
