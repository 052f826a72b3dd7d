//! Tenants.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use reelq_core::{Budget, PlanName, Suspension, TenantId, TenantState};
use reelq_engine::Engine;
use serde::{Deserialize, Serialize};

use super::Note;
use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids, NoBody};
use crate::paging::Paging;
use crate::routes::account::BudgetView;
use crate::views::List;

pub fn router() -> Router<Engine> {
    Router::new()
        .route("/admin/v1/tenants", get(list))
        .route("/admin/v1/tenants/{id}", get(show).put(put))
        .route("/admin/v1/tenants/{id}/suspend", post(suspend))
        .route("/admin/v1/tenants/{id}/resume", post(resume))
}

#[derive(Serialize)]
pub struct TenantView {
    id: TenantId,
    plan: PlanName,
    suspended: Option<SuspensionView>,
    budget: BudgetView,
    active: u64,
    waiting: u64,
}

#[derive(Serialize)]
struct SuspensionView {
    at: String,
    by: String,
    note: String,
}

impl TenantView {
    async fn new(engine: &Engine, state: TenantState) -> Result<Self, Problem> {
        let budget = BudgetView::new(&state, &engine.current_policy().await?.currency, engine.now());
        let (active, waiting, tenant) = (state.run.active, state.waiting(), state.tenant);
        let view = |Suspension { at, operator, note }| SuspensionView { at: at.to_string(), by: operator, note };
        Ok(Self { id: tenant.id, plan: tenant.plan, suspended: tenant.suspension.map(view), budget, active, waiting })
    }

    pub async fn load(engine: &Engine, id: &TenantId) -> Result<Json<Self>, Problem> {
        Self::new(engine, engine.tenant_state(id).await?).await.map(Json)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    plan: PlanName,
    budget: Budget,
}

async fn list(State(engine): State<Engine>, _: Operator, paging: Paging) -> Result<Json<List<TenantView>>, Problem> {
    let ids = engine.reader().tenant_ids(paging.after(), paging.limit).await?;
    let mut data = Vec::new();
    for state in engine.readable_tenant_states(ids.rows).await? {
        data.push(TenantView::new(&engine, state).await?);
    }
    Ok(Json(List { data, next: ids.next }))
}

async fn show(State(engine): State<Engine>, _: Operator, Ids(id): Ids<TenantId>) -> Result<Json<TenantView>, Problem> {
    TenantView::load(&engine, &id).await
}

async fn put(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<String>,
    Body(settings): Body<Settings>,
) -> Result<Json<TenantView>, Problem> {
    let id = TenantId::try_from(id).map_err(|error| Problem::invalid(error.to_string()))?;
    engine.put_tenant(&id, &settings.plan, settings.budget).await?;
    tracing::info!(tenant = %id, operator = name, plan = %settings.plan, limit = %settings.budget.limit, "tenant set");
    TenantView::load(&engine, &id).await
}

async fn suspend(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<TenantId>,
    Body(Note { note }): Body<Note>,
) -> Result<Json<TenantView>, Problem> {
    let suspension = Suspension { at: engine.now(), operator: name, note: Operator::checked_note(note)? };
    engine.suspend_tenant(&id, Some(&suspension)).await?;
    tracing::info!(tenant = %id, operator = suspension.operator, "tenant suspended");
    TenantView::load(&engine, &id).await
}

async fn resume(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<TenantId>,
    _: NoBody,
) -> Result<Json<TenantView>, Problem> {
    engine.suspend_tenant(&id, None).await?;
    tracing::info!(tenant = %id, operator = name, "tenant resumed");
    TenantView::load(&engine, &id).await
}
