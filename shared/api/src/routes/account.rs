//! What a caller can spend.

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use reelq_core::{Balance, Instant, PeriodKind, TenantState};
use reelq_engine::Engine;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Problem;
use crate::auth::Backend;
use crate::openapi::Routes;

pub fn router() -> Routes {
    Routes::new().routes(routes!(show_budget)).route("/healthz", get(|| async { "ok\n" }))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Budget)]
pub struct BudgetView {
    currency: String,
    #[serde(flatten)]
    balance: Balance,
    period: PeriodKind,
    period_ends_at: Option<String>,
    credit: Balance,
}

impl BudgetView {
    pub fn new(state: &TenantState, currency: &str, now: Instant) -> Self {
        Self {
            currency: currency.to_owned(),
            balance: state.balance(now),
            period: state.tenant.budget.period,
            period_ends_at: state.tenant.period_at(now).ends_at.map(|at| at.to_string()),
            credit: state.credit(),
        }
    }
}

/// Show the tenant's budget
#[utoipa::path(get, path = "/v1/budget", responses((status = 200, description = "The current period", body = BudgetView)))]
async fn show_budget(State(engine): State<Engine>, Backend(tenant): Backend) -> Result<Json<BudgetView>, Problem> {
    let (state, policy) = futures::try_join!(engine.tenant_state(&tenant), engine.current_policy())?;
    Ok(Json(BudgetView::new(&state, &policy.currency, engine.now())))
}
