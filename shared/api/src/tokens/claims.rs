//! What a token with a good signature says. Each refusal names the check that failed.

use std::str::FromStr;

use reelq_core::{Caller, ClaimNames, Instant, TenantId};
use serde::Deserialize;
use serde_json::Value;

use crate::Problem;

/// Allows for the issuer's clock being ahead of ours.
const NOT_BEFORE_LEEWAY_SECONDS: f64 = 60.0;
/// Cognito's access tokens have only the second, and Clerk's session tokens only the third.
const AUDIENCE_CLAIMS: [&str; 3] = ["aud", "client_id", "azp"];

pub fn refuse(cause: &str) -> Problem {
    Problem::unauthenticated(format!("The token {cause}."))
}

pub struct Claims(pub Value);

/// A name may itself have dots, as Auth0's URLs do, so it is tried whole before it is taken as a path.
fn find<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.match_indices('.').find_map(|(dot, _)| find(claims.get(&name[..dot])?, &name[dot + 1..]));
    claims.get(name).or_else(nested).filter(|value| !value.is_null())
}

fn invalid(name: &str) -> Problem {
    refuse(&format!("has no valid `{name}` claim"))
}

impl Claims {
    fn holds(&self, name: &str, wanted: &str) -> bool {
        find(&self.0, name)
            .is_some_and(|value| value == wanted || value.as_array().is_some_and(|all| all.contains(&wanted.into())))
    }

    pub fn require_issuer(&self, issuer: &str) -> Result<(), Problem> {
        if self.holds("iss", issuer) { Ok(()) } else { Err(refuse(&format!("must have `iss` = `{issuer}`"))) }
    }

    pub fn require_audience(&self, claim: Option<&str>, audience: &str) -> Result<(), Problem> {
        let name = claim.or(AUDIENCE_CLAIMS.into_iter().find(|name| find(&self.0, name).is_some())).unwrap_or("aud");
        if self.holds(name, audience) { Ok(()) } else { Err(refuse(&format!("must have `{name}` = `{audience}`"))) }
    }

    pub fn require_current(&self, now: Instant) -> Result<(), Problem> {
        let now = now.millis() as f64 / 1000.0;
        let time = |name| find(&self.0, name).map(|value| value.as_f64().ok_or_else(|| invalid(name))).transpose();
        if now >= time("exp")?.ok_or_else(|| invalid("exp"))? {
            return Err(refuse("has expired"));
        }
        if time("nbf")?.is_some_and(|at| now + NOT_BEFORE_LEEWAY_SECONDS < at) {
            return Err(refuse("is not valid yet, by its `nbf`"));
        }
        Ok(())
    }

    /// With `has_own_tenant`, a token that names no tenant is for its user's own.
    pub fn caller(
        &self,
        names: &ClaimNames,
        tenant: Option<TenantId>,
        has_own_tenant: bool,
    ) -> Result<Caller, Problem> {
        let user = self.id(&names.user)?;
        let tenant = match tenant {
            Some(tenant) => tenant,
            None if has_own_tenant && find(&self.0, &names.tenant).is_none() => TenantId::of_user(&user),
            None => self.id(&names.tenant)?,
        };
        Ok(Caller { tenant, user: Some(user), features: self.list(&names.features)? })
    }

    /// A text, a whole number, or a list of one text, which is how Keycloak gives an organization.
    fn id<T: FromStr>(&self, name: &str) -> Result<T, Problem> {
        let text = find(&self.0, name).and_then(|value| match value {
            Value::Number(number) if !number.is_f64() => Some(number.to_string()),
            Value::Array(one) if one.len() == 1 => one[0].as_str().map(str::to_owned),
            other => other.as_str().map(str::to_owned),
        });
        text.and_then(|text| text.parse().ok()).ok_or_else(|| invalid(name))
    }

    /// A list, or words in a text, as in `scope` and in Cognito's attributes.
    fn list(&self, name: &str) -> Result<Option<Vec<String>>, Problem> {
        let read = |value: &Value| match value.as_str() {
            Some(words) => Ok(words.split([' ', ',']).map(str::to_owned).collect()),
            None => Vec::deserialize(value).map_err(|_| invalid(name)),
        };
        find(&self.0, name).map(read).transpose()
    }
}
