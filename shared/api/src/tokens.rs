//! Users' tokens: HS256 under the deployment's own secret, or RS256 and ES256 from an OpenID provider.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use reelq_core::{Caller, ClaimNames, TenantId};
use reelq_engine::{Engine, SecretId};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Problem;

/// Allows for the issuer's clock being ahead of ours.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 60.0;

fn refuse(cause: &str) -> Problem {
    Problem::unauthenticated(format!("The token {cause}."))
}

pub async fn verify(engine: &Engine, token: &str) -> Result<Caller, Problem> {
    let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("is not a signed JWT"))?;
    let caller = match header.alg {
        Algorithm::HS256 => own(engine, token).await?,
        Algorithm::RS256 | Algorithm::ES256 => from_provider(engine, token, &header).await?,
        _ => return Err(refuse("must be HS256, RS256 or ES256")),
    };
    engine.reader().tenant(&caller.tenant).await?.ok_or_else(|| refuse("names an unknown tenant"))?;
    Ok(caller)
}

async fn own(engine: &Engine, token: &str) -> Result<Caller, Problem> {
    for secret in engine.secrets(&SecretId::JwtSecret).await? {
        let key = DecodingKey::from_secret(secret.expose_secret().as_bytes());
        match key
            .and_then(|key| jsonwebtoken::decode::<Value>(token, &key, &validation(Algorithm::HS256, "reelq", None)))
        {
            Ok(decoded) => return caller(engine, &decoded.claims, &ClaimNames::default(), None),
            Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
            Err(_) => return Err(refuse("must have `aud` = `reelq`")),
        }
    }
    engine.doubt_secret(&SecretId::JwtSecret);
    Err(refuse("is not signed with a known key"))
}

async fn from_provider(engine: &Engine, token: &str, header: &Header) -> Result<Caller, Problem> {
    let policy = engine.current_policy().await?;
    let login =
        policy.login.as_ref().ok_or_else(|| refuse("must be HS256, since the policy names no login provider"))?;
    let id = header.kid.as_deref();
    let named = |keys: &[Value]| {
        keys.iter().find(|key| key["kid"].as_str() == id || (id.is_none() && keys.len() == 1)).cloned()
    };
    let jwk = engine.with_public_keys(&login.jwks_url, named).await?;
    let key = jwk.and_then(|jwk| DecodingKey::from_jwk(&serde_json::from_value(jwk).ok()?).ok());
    let key = key.ok_or_else(|| refuse("is not signed with a known key"))?;
    let decoded =
        jsonwebtoken::decode::<Value>(token, &key, &validation(header.alg, &login.audience, Some(&login.issuer)));
    let claims = decoded.map_err(|_| refuse("has a wrong signature, issuer or audience"))?.claims;
    caller(engine, &claims, &login.claims, login.tenant.clone())
}

/// The library would read the wall clock, so times are checked in [`caller`].
fn validation(algorithm: Algorithm, audience: &str, issuer: Option<&str>) -> Validation {
    let mut validation = Validation::new(algorithm);
    validation.validate_exp = false;
    validation.set_audience(&[audience]);
    validation.set_required_spec_claims(if issuer.is_some() { &["aud", "iss"] } else { &["aud"] });
    validation.iss = issuer.map(|issuer| [issuer.to_owned()].into());
    validation
}

fn claim<T: DeserializeOwned>(claims: &Value, name: &str) -> Result<T, Problem> {
    T::deserialize(&claims[name]).map_err(|_| refuse(&format!("has no valid `{name}` claim")))
}

fn caller(engine: &Engine, claims: &Value, names: &ClaimNames, tenant: Option<TenantId>) -> Result<Caller, Problem> {
    let now = engine.now().millis() as f64 / 1000.0;
    let not_before = claim::<Option<f64>>(claims, "nbf")?;
    if now >= claim(claims, "exp")? || not_before.is_some_and(|at| now + NOT_BEFORE_LEEWAY_SECONDS < at) {
        return Err(refuse("has expired, or is not valid yet"));
    }
    let tenant = tenant.map_or_else(|| claim(claims, &names.tenant), Ok)?;
    Ok(Caller { tenant, user: Some(claim(claims, &names.user)?), features: claim(claims, &names.features)? })
}
