//! Who is calling. Authorization is an extractor, so a handler's signature shows what it may touch.

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use reelq_core::{Actor, Caller, Task, TaskId, TenantId};
use reelq_engine::{Engine, SecretId};
use reelq_store::Holder;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use crate::Problem;
use crate::extract::Ids;

/// A tenant's backend, or one of its users.
pub struct Client(pub Caller);

/// A tenant's own API key.
pub struct Backend(pub TenantId);

/// The task in the path, if it is the caller's. Somebody else's answers exactly as a missing one does.
pub struct OwnTask(pub Task);

/// An operator, by name.
pub struct Operator(pub String);

impl Operator {
    /// The name of the deployment's own admin key.
    pub const ROOT: &str = "admin";
    const LONGEST_NOTE: usize = 1000;

    /// Every decision is journalled with who made it and why.
    pub fn because(self, note: String) -> Result<Actor, Problem> {
        Ok(Actor::Operator { name: self.0, note: Self::checked_note(note)? })
    }

    pub fn checked_note(note: String) -> Result<String, Problem> {
        if note.trim().is_empty() || note.chars().count() > Self::LONGEST_NOTE {
            return Err(Problem::invalid(format!(
                "`note` must say why, in at most {} characters.",
                Self::LONGEST_NOTE
            )));
        }
        Ok(note)
    }
}

fn bearer(parts: &Parts) -> Result<&str, Problem> {
    let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token.ok_or_else(|| Problem::unauthenticated("Send a key or token as `Authorization: Bearer ...`."))
}

impl FromRequestParts<Engine> for Client {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        let token = bearer(parts)?;
        if token.contains('.') {
            return crate::tokens::verify(engine, token).await.map(Self);
        }
        match engine.key_holder(token).await? {
            Some(Holder::Tenant(tenant)) => Ok(Self(Caller { tenant, user: None, features: None })),
            Some(Holder::Operator(_)) | None => Err(Problem::unauthenticated("This is not a tenant's API key.")),
        }
    }
}

impl FromRequestParts<Engine> for OwnTask {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        let Client(caller) = Client::from_request_parts(parts, engine).await?;
        let missing = || Problem::not_found("task");
        let Ids::<TaskId>(id) = Ids::from_request_parts(parts, engine).await.map_err(|_| missing())?;
        let task = engine.reader().task(&id).await?;
        task.filter(|task| caller.owns(task)).map(Self).ok_or_else(missing)
    }
}

impl FromRequestParts<Engine> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Problem> {
        let token = bearer(parts)?;
        let keys = engine.secrets(&SecretId::AdminKey).await?;
        if keys.iter().any(|key| key.expose_secret().as_bytes().ct_eq(token.as_bytes()).into()) {
            return Ok(Self(Self::ROOT.to_owned()));
        }
        match engine.key_holder(token).await? {
            Some(Holder::Operator(name)) => Ok(Self(name)),
            Some(Holder::Tenant(_)) => Err(Problem::forbidden("A tenant's key does not open operator routes.")),
            None => {
                engine.doubt_secret(&SecretId::AdminKey);
                Err(Problem::unauthenticated("This is not an admin key."))
            }
        }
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
