//! Tenants.

use axum::Json;
use axum::extract::State;
use reelq_core::{PlanName, Suspension, TenantId, TenantState, Terms};
use reelq_engine::Engine;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Note;
use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids, NoBody};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::routes::account::BudgetView;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_tenants))
        .routes(routes!(show_tenant))
        .routes(routes!(put_tenant))
        .routes(routes!(suspend_tenant))
        .routes(routes!(resume_tenant))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
pub struct TenantView {
    id: TenantId,
    plan: PlanName,
    suspended: Option<SuspensionView>,
    holds_rights: bool,
    budget: BudgetView,
    active: u64,
    waiting: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Suspension)]
struct SuspensionView {
    at: String,
    by: String,
    note: String,
}

impl TenantView {
    async fn new(engine: &Engine, state: TenantState) -> Result<Self, Problem> {
        let budget = BudgetView::new(&state, &engine.current_policy().await?.currency, engine.now());
        let active = state.run.active;
        let waiting = state.waiting();
        let tenant = state.tenant;
        let view = |Suspension { at, operator, note }| SuspensionView { at: at.to_string(), by: operator, note };
        Ok(Self {
            id: tenant.id,
            plan: tenant.plan,
            holds_rights: tenant.holds_rights,
            suspended: tenant.suspension.map(view),
            budget,
            active,
            waiting,
        })
    }

    pub async fn load(engine: &Engine, id: &TenantId) -> Result<Json<Self>, Problem> {
        Self::new(engine, engine.tenant_state(id).await?).await.map(Json)
    }
}

/// List the tenants
#[utoipa::path(get, path = "/admin/v1/tenants", params(Paging), responses((status = OK, body = List<TenantView>)))]
async fn list_tenants(
    State(engine): State<Engine>,
    _: Operator,
    paging: Paging,
) -> Result<Json<List<TenantView>>, Problem> {
    let ids = engine.reader().tenant_ids(paging.after(), paging.limit).await?;
    let mut data = Vec::new();
    for state in engine.readable_tenant_states(ids.rows).await? {
        data.push(TenantView::new(&engine, state).await?);
    }
    Ok(Json(List { data, next: ids.next }))
}

/// Show a tenant
#[utoipa::path(get, path = "/admin/v1/tenants/{id}", responses((status = OK, body = TenantView)))]
async fn show_tenant(
    State(engine): State<Engine>,
    _: Operator,
    Ids(id): Ids<TenantId>,
) -> Result<Json<TenantView>, Problem> {
    TenantView::load(&engine, &id).await
}

/// Make a tenant, or change its terms; what is left out stays
#[utoipa::path(put, path = "/admin/v1/tenants/{id}", request_body = Terms, responses((status = OK, body = TenantView)))]
async fn put_tenant(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<String>,
    Body(terms): Body<Terms>,
) -> Result<Json<TenantView>, Problem> {
    let id = TenantId::try_from(id).map_err(|error| Problem::invalid(error.to_string()))?;
    engine.set_terms(&id, &terms).await?;
    tracing::info!(tenant = %id, operator = name, "tenant set");
    TenantView::load(&engine, &id).await
}

/// Suspend a tenant, and cancel what it has waiting
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/suspend", request_body = Note, responses((status = OK, body = TenantView)))]
async fn suspend_tenant(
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

/// End a suspension
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/resume", responses((status = OK, body = TenantView)))]
async fn resume_tenant(
    State(engine): State<Engine>,
    Operator(name): Operator,
    Ids(id): Ids<TenantId>,
    _: NoBody,
) -> Result<Json<TenantView>, Problem> {
    engine.suspend_tenant(&id, None).await?;
    tracing::info!(tenant = %id, operator = name, "tenant resumed");
    TenantView::load(&engine, &id).await
}
