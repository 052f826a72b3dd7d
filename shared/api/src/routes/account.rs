//! What a caller can spend, and on what.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use reelq_core::{Balance, Feature, Input, Instant, ModelName, Money, Offer, PeriodKind, TenantState, offers};
use reelq_engine::Engine;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Problem;
use crate::auth::{Backend, Client};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new().routes(routes!(show_budget)).routes(routes!(list_models)).route("/healthz", get(|| async { "ok\n" }))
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

#[derive(Serialize, ToSchema)]
#[schema(as = Model)]
pub struct ModelView {
    id: ModelName,
    inputs: Vec<Input>,
    seconds: Vec<u32>,
    default_seconds: u32,
    sizes: Vec<SizeView>,
    currency: String,
    /// The lengths that each of the caller's features allows.
    features: BTreeMap<Feature, Vec<u32>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Size)]
struct SizeView {
    size: String,
    price_per_second: Money,
}

/// List what this caller may order
#[utoipa::path(get, path = "/v1/models", params(Paging), responses((status = 200, description = "A page", body = List<ModelView>)))]
async fn list_models(
    State(engine): State<Engine>,
    Client(caller): Client,
    paging: Paging,
) -> Result<Json<List<ModelView>>, Problem> {
    let (tenant, policy) = futures::try_join!(engine.tenant(&caller.tenant), engine.current_policy())?;
    let page = paging.of(offers(&caller, policy.plan(&tenant.plan)?, &policy), |offer| offer.name.as_str());
    let view = |Offer { name, model, inputs, features }| ModelView {
        id: name.clone(),
        inputs,
        seconds: model
            .seconds
            .iter()
            .copied()
            .filter(|length| features.values().any(|all| all.contains(length)))
            .collect(),
        sizes: model
            .sizes
            .iter()
            .map(|size| SizeView { size: size.size.clone(), price_per_second: size.price_per_second })
            .collect(),
        default_seconds: model.seconds[0],
        currency: policy.currency.clone(),
        features: features.into_iter().map(|(feature, lengths)| (feature.clone(), lengths)).collect(),
    };
    Ok(Json(List::of(page, view)))
}
