//! Prepaid credits, debits, and the ledger.

use axum::Json;
use axum::extract::State;
use reelq_core::{Money, TenantId};
use reelq_engine::{CreditEntry, Engine};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::operator::{MayBill, MayRead};
use super::tenants::TenantView;
use crate::Problem;
use crate::admin::activity::Done;
use crate::extract::{Body, Ids};
use crate::openapi::Routes;
use crate::paging::{Filtered, Paging};
use crate::routes::account::LedgerEntry;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new().routes(routes!(grant_credit)).routes(routes!(debit_credit)).routes(routes!(list_ledger))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = NewCredit)]
#[serde(deny_unknown_fields)]
struct Credit {
    amount: Money,
    reference: String,
}

impl Credit {
    fn entry<'a>(&'a self, operator: &'a str) -> Result<CreditEntry<'a>, Problem> {
        if self.amount.is_zero() || !(1..=255).contains(&self.reference.trim().len()) {
            return Err(Problem::invalid("It needs an `amount` above zero, and a `reference` of 1 to 255 bytes."));
        }
        Ok(CreditEntry { amount: self.amount, reference: self.reference.trim(), operator })
    }
}

/// Grant prepaid credit, once for each reference
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/credits", request_body = Credit, responses((status = OK, body = TenantView)))]
async fn grant_credit(
    State(engine): State<Engine>,
    MayBill(operator): MayBill,
    Ids(id): Ids<TenantId>,
    Body(credit): Body<Credit>,
) -> Result<(Done, Json<TenantView>), Problem> {
    let (_, effect) = engine.credit(&id, &credit.entry(&operator.name)?).await?;
    Ok((effect.into(), TenantView::load(&engine, &id).await?))
}

#[derive(Serialize, ToSchema)]
struct Debited {
    #[serde(flatten)]
    tenant: TenantView,
    debited: Money,
    /// The rest of the amount, which was spent or held.
    shortfall: Money,
}

/// Take back as much of an amount of credit as is unspent, once for each reference
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/debits", request_body = Credit, responses((status = OK, body = Debited)))]
async fn debit_credit(
    State(engine): State<Engine>,
    MayBill(operator): MayBill,
    Ids(id): Ids<TenantId>,
    Body(debit): Body<Credit>,
) -> Result<(Done, Json<Debited>), Problem> {
    let (row, effect) = engine.debit(&id, &debit.entry(&operator.name)?).await?;
    let Json(tenant) = TenantView::load(&engine, &id).await?;
    let done = Done::from(effect).with("shortfall", row.shortfall);
    Ok((done, Json(Debited { tenant, debited: row.hold.amount, shortfall: row.shortfall })))
}

#[derive(Serialize, ToSchema)]
#[schema(as = LedgerRow)]
struct RowView {
    #[serde(flatten)]
    row: LedgerEntry,
    operator: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Direction {
    #[serde(default)]
    newest_first: bool,
}

/// List a tenant's ledger, by default oldest first
#[utoipa::path(get, path = "/admin/v1/tenants/{id}/ledger", params(Paging, Direction), responses((status = OK, body = List<RowView>)))]
async fn list_ledger(
    State(engine): State<Engine>,
    _: MayRead,
    Ids(id): Ids<TenantId>,
    Filtered(paging, direction): Filtered<Direction>,
) -> Result<Json<List<RowView>>, Problem> {
    engine.tenant(&id).await?;
    let page = if direction.newest_first {
        engine.reader().ledger_newest_first(&id, paging.after(), paging.limit).await?
    } else {
        engine.reader().ledger(&id, paging.after(), paging.limit).await?
    };
    Ok(Json(List::of(page, |row| RowView { operator: row.operator.clone(), row: row.into() })))
}
