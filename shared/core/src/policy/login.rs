//! Login providers, and what their tokens must say.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::ids::{PlanName, TenantId};
use crate::money::Budget;

/// An OpenID provider whose tokens are accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub issuer: String,
    pub audience: String,
    pub jwks_url: Url,
    /// The tenant of all its users, in place of a claim.
    pub tenant: Option<TenantId>,
    #[serde(default)]
    pub claims: ClaimNames,
    /// The claim that must hold `audience`. By default it is the first of `aud`, `client_id` and `azp` that a token has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience_claim: Option<String>,
    /// Gives each user whose token names no tenant one of their own, at their first request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_up: Option<SignUp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClaimNames {
    pub tenant: String,
    pub user: String,
    pub features: String,
}

impl Default for ClaimNames {
    fn default() -> Self {
        Self { tenant: "tenant".to_owned(), user: "sub".to_owned(), features: "features".to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignUp {
    pub plan: PlanName,
    pub budget: Budget,
}
