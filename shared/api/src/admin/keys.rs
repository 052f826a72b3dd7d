//! Tenants' API keys, and operators' named keys.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use reelq_core::{TenantId, UserId};
use reelq_engine::Engine;
use reelq_store::{Credential, Holder};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Problem;
use crate::auth::Operator;
use crate::extract::{Body, Ids, NoBody};
use crate::openapi::Routes;
use crate::paging::Paging;
use crate::views::List;

pub fn router() -> Routes {
    Routes::new()
        .routes(routes!(list_tenant_keys))
        .routes(routes!(create_tenant_key))
        .routes(routes!(revoke_tenant_key))
        .routes(routes!(list_admin_keys))
        .routes(routes!(create_admin_key))
        .routes(routes!(revoke_admin_key))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
struct KeyView {
    id: String,
    /// The tenant, or the operator's name.
    name: String,
    created_at: String,
    /// Only in the reply that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

fn view(credential: Credential) -> KeyView {
    let name = match credential.holder {
        Holder::Tenant(tenant) => tenant.to_string(),
        Holder::Operator(name) => name,
    };
    KeyView { id: credential.id, name, created_at: credential.created_at.to_string(), key: None }
}

async fn issue(
    engine: &Engine,
    Operator(operator): Operator,
    holder: Holder,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    let (credential, secret) = engine.create_key(holder).await?;
    tracing::info!(key = credential.id, operator, "key made");
    Ok((StatusCode::CREATED, Json(KeyView { key: Some(secret.expose_secret().to_owned()), ..view(credential) })))
}

async fn withdraw(
    engine: &Engine,
    Operator(operator): Operator,
    tenant: Option<&TenantId>,
    id: &str,
) -> Result<StatusCode, Problem> {
    let revoked = id.len() <= 64 && engine.revoke_key(tenant, id).await?;
    if revoked {
        tracing::info!(key = id, operator, "key revoked");
        Ok(StatusCode::NO_CONTENT)
    } else {
        Err(Problem::not_found(if tenant.is_some() {
            "key of this tenant"
        } else {
            "admin key; for a tenant's key, name its tenant"
        }))
    }
}

/// Make a key for a tenant
#[utoipa::path(post, path = "/admin/v1/tenants/{id}/keys", responses((status = CREATED, body = KeyView)))]
async fn create_tenant_key(
    State(engine): State<Engine>,
    operator: Operator,
    Ids(tenant): Ids<TenantId>,
    _: NoBody,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    issue(&engine, operator, Holder::Tenant(tenant)).await
}

/// List a tenant's keys
#[utoipa::path(get, path = "/admin/v1/tenants/{id}/keys", params(Paging), responses((status = OK, body = List<KeyView>)))]
async fn list_tenant_keys(
    State(engine): State<Engine>,
    _: Operator,
    Ids(tenant): Ids<TenantId>,
    paging: Paging,
) -> Result<Json<List<KeyView>>, Problem> {
    engine.tenant(&tenant).await?;
    Ok(Json(List::of(engine.reader().credentials(Some(&tenant), paging.after(), paging.limit).await?, view)))
}

/// Revoke a tenant's key
#[utoipa::path(delete, path = "/admin/v1/tenants/{id}/keys/{key}", responses((status = NO_CONTENT)))]
async fn revoke_tenant_key(
    State(engine): State<Engine>,
    operator: Operator,
    Ids((tenant, id)): Ids<(TenantId, String)>,
    _: NoBody,
) -> Result<StatusCode, Problem> {
    withdraw(&engine, operator, Some(&tenant), &id).await
}

#[derive(Deserialize, ToSchema)]
#[schema(as = NewAdminKey)]
#[serde(deny_unknown_fields)]
struct Named {
    name: UserId,
}

/// Otherwise an operator could act under any name, and outlast their own key.
fn require_root(Operator(name): &Operator) -> Result<(), Problem> {
    if name == Operator::ROOT {
        Ok(())
    } else {
        Err(Problem::forbidden("Only the deployment's own admin key manages admin keys."))
    }
}

/// Make a key for an operator
#[utoipa::path(post, path = "/admin/v1/keys", request_body = Named, responses((status = CREATED, body = KeyView)))]
async fn create_admin_key(
    State(engine): State<Engine>,
    operator: Operator,
    Body(Named { name }): Body<Named>,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    require_root(&operator)?;
    if name.as_str() == Operator::ROOT {
        return Err(Problem::invalid("`admin` is the name of the deployment's own key."));
    }
    issue(&engine, operator, Holder::Operator(name.to_string())).await
}

/// List operators' keys
#[utoipa::path(get, path = "/admin/v1/keys", params(Paging), responses((status = OK, body = List<KeyView>)))]
async fn list_admin_keys(
    State(engine): State<Engine>,
    _: Operator,
    paging: Paging,
) -> Result<Json<List<KeyView>>, Problem> {
    Ok(Json(List::of(engine.reader().credentials(None, paging.after(), paging.limit).await?, view)))
}

/// Revoke an operator's key
#[utoipa::path(delete, path = "/admin/v1/keys/{key}", responses((status = NO_CONTENT)))]
async fn revoke_admin_key(
    State(engine): State<Engine>,
    operator: Operator,
    Ids(id): Ids<String>,
    _: NoBody,
) -> Result<StatusCode, Problem> {
    require_root(&operator)?;
    withdraw(&engine, operator, None, &id).await
}
