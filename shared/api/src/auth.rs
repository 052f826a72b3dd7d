//! Who is calling. Authorization is an extractor, so a handler's signature shows what it may touch.

use axum::extract::{FromRef, FromRequestParts};
use axum::http::header;
use axum::http::request::Parts;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reelq_core::{Actor, Caller, Task, TaskId, TenantId, UserId};
use reelq_engine::{Engine, SecretId};
use reelq_store::Holder;
use secrecy::ExposeSecret;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::Problem;
use crate::extract::Ids;

/// Allows for the token issuer's clock being ahead of ours.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 60.0;

/// A tenant's backend, or one of its users.
pub struct Client(pub Caller);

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
        if note.trim().is_empty() || note.chars().count() > Self::LONGEST_NOTE {
            return Err(Problem::invalid(format!(
                "`note` must say why, in at most {} characters.",
                Self::LONGEST_NOTE
            )));
        }
        Ok(Actor::Operator { name: self.0, note })
    }
}

#[derive(Deserialize)]
struct Claims {
    tenant: TenantId,
    sub: UserId,
    exp: f64,
    nbf: Option<f64>,
    features: Option<Vec<String>>,
}

fn bearer(parts: &Parts) -> Result<&str, Problem> {
    let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token.ok_or_else(|| Problem::unauthenticated("Send a key or token as `Authorization: Bearer ...`."))
}

async fn verify_jwt(engine: &Engine, token: &str) -> Result<Caller, Problem> {
    let refuse = |cause: &str| Problem::unauthenticated(format!("The token {cause}."));
    // The library would read the wall clock, so times are checked below.
    let mut validation = Validation::new(Algorithm::HS256);
    validation.validate_exp = false;
    validation.set_audience(&["reelq"]);
    validation.set_required_spec_claims(&["aud"]);
    for secret in engine.secrets(&SecretId::JwtSecret).await? {
        let key = DecodingKey::from_secret(secret.expose_secret().as_bytes());
        let claims = match key.and_then(|key| jsonwebtoken::decode::<Claims>(token, &key, &validation)) {
            Ok(decoded) => decoded.claims,
            Err(error) if *error.kind() == ErrorKind::InvalidSignature => continue,
            Err(_) => return Err(refuse("must be HS256, with `aud` = `reelq`, and `exp`, `tenant` and `sub`")),
        };
        let now = engine.now().millis() as f64 / 1000.0;
        if now >= claims.exp || claims.nbf.is_some_and(|nbf| now + NOT_BEFORE_LEEWAY_SECONDS < nbf) {
            return Err(refuse("has expired, or is not valid yet"));
        }
        engine.store().tenant(&claims.tenant).await?.ok_or_else(|| refuse("names an unknown tenant"))?;
        return Ok(Caller { tenant: claims.tenant, user: Some(claims.sub), features: claims.features });
    }
    engine.doubt_secret(&SecretId::JwtSecret);
    Err(refuse("is not signed with a known key"))
}

impl<S: Sync> FromRequestParts<S> for Client
where
    Engine: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let (engine, token) = (Engine::from_ref(state), bearer(parts)?);
        if token.contains('.') {
            return verify_jwt(&engine, token).await.map(Self);
        }
        match engine.key_holder(token).await? {
            Some(Holder::Tenant(tenant)) => Ok(Self(Caller { tenant, user: None, features: None })),
            Some(Holder::Operator(_)) | None => Err(Problem::unauthenticated("This is not a tenant's API key.")),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for OwnTask
where
    Engine: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Client(caller) = Client::from_request_parts(parts, state).await?;
        let missing = || Problem::not_found("task");
        let Ids::<TaskId>(id) = Ids::from_request_parts(parts, state).await.map_err(|_| missing())?;
        let task = Engine::from_ref(state).store().task(&id).await?;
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
