//! Who is calling. Authorization is an extractor, so a handler's signature shows what it may touch.

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use reelq_core::{Caller, Task, TaskId, TenantId};
use reelq_engine::Engine;
use reelq_store::Holder;

use crate::Problem;
use crate::extract::Ids;

/// A tenant's backend, or one of its users.
pub struct Client(pub Caller);

/// A tenant's own API key.
pub struct Backend(pub TenantId);

/// The task in the path, if it is the caller's. Somebody else's answers exactly as a missing one does.
pub struct OwnTask(pub Task);

pub fn bearer(parts: &Parts) -> Result<&str, Problem> {
    let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token.ok_or_else(|| Problem::unauthenticated("Send a key or token as `Authorization: Bearer ...`."))
}

/// `signs_up` lets a user's first request make their tenant.
async fn caller(parts: &Parts, engine: &Engine, signs_up: bool) -> Result<Caller, Problem> {
    let token = bearer(parts)?;
    if token.contains('.') {
        return crate::tokens::verify(engine, token, signs_up).await;
    }
    match engine.key_holder(token).await? {
        Some(Holder::Tenant(tenant)) => Ok(Caller { tenant, user: None, features: None }),
        Some(Holder::Operator(_)) | None => Err(Problem::unauthenticated("This is not a tenant's API key.")),
    }
}

/// The tenant that a request's credential is good for, for a host that shares its time among tenants.
pub async fn tenant_of(parts: &Parts, engine: &Engine) -> Option<TenantId> {
    caller(parts, engine, false).await.ok().map(|caller| caller.tenant)
}

impl FromRequestParts<Engine> for Client {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        caller(parts, engine, true).await.map(Self)
    }
}

impl FromRequestParts<Engine> for OwnTask {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        // A user with no tenant has no task, and the function that hands out links may not write.
        let caller = caller(parts, engine, false).await?;
        let missing = || Problem::not_found("task");
        let Ids::<TaskId>(id) = Ids::from_request_parts(parts, engine).await.map_err(|_| missing())?;
        let task = engine.reader().task(&id).await?;
        task.filter(|task| caller.owns(task)).map(Self).ok_or_else(missing)
    }
}

impl FromRequestParts<Engine> for Backend {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        let Client(caller) = Client::from_request_parts(parts, engine).await?;
        if caller.user.is_none() {
            Ok(Self(caller.tenant))
        } else {
            Err(Problem::forbidden("This route takes the tenant's API key, not a user's token."))
        }
    }
}
