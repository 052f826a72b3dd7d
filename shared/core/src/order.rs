//! An order for a video, and its admission.

mod admit;
mod caller;
mod catalog;
mod idempotency;

use std::collections::BTreeMap;

pub use admit::{AdmissionFacts, admit};
pub use caller::Caller;
pub use catalog::{Offer, offers};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::content::{Content, Prompt, Source};
use crate::ids::{BatchName, Feature, ModelName, UserId};
use crate::money::Money;
use crate::policy::{Model, Policy, Size};
use crate::refusal::Refusal;

const LONGEST_PROMPT: usize = 10_000;
const MOST_METADATA: usize = 16;
const LONGEST_METADATA_KEY: usize = 64;
const LONGEST_METADATA_VALUE: usize = 512;

/// A request for a video.
// Its serialized form is the fingerprint, so absent fields must stay absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub model: String,
    pub prompt: Prompt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature: Option<Feature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_fallback: Option<bool>,
    /// Source images, one for each role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<Source>>,
    /// Refuse the order if it costs more than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_price: Option<Money>,
    /// For API keys only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchName>,
}

impl Order {
    /// Whose task this is to be.
    pub fn owner(&self, caller: &Caller) -> Result<Option<UserId>, Refusal> {
        if caller.user.is_some() && self.batch.is_some() {
            return Err(Refusal::Forbidden("Only a tenant's API key may name a `batch`.".to_owned()));
        }
        caller.acting_for(self.user.as_ref())
    }

    /// Its images, of which each role has at most one.
    pub fn sources(&self) -> Result<&[Source], Refusal> {
        match self.inputs.as_deref().unwrap_or_default() {
            sources @ ([] | [_]) => Ok(sources),
            sources @ [a, b] if a.role != b.role => Ok(sources),
            _ => Err(Refusal::Invalid("`inputs` has a role twice.".to_owned())),
        }
    }

    fn content(&self) -> Result<Content, Refusal> {
        let metadata = self.metadata.clone().unwrap_or_default();
        let too_long = |text: &str, longest| text.chars().count() > longest;
        let cause = if self.prompt.expose().trim().is_empty() {
            "`prompt` is empty.".to_owned()
        } else if too_long(self.prompt.expose(), LONGEST_PROMPT) {
            format!("`prompt` is longer than {LONGEST_PROMPT} characters.")
        } else if metadata.len() > MOST_METADATA {
            format!("`metadata` has more than {MOST_METADATA} entries.")
        } else if metadata.keys().any(|key| too_long(key, LONGEST_METADATA_KEY)) {
            format!("A `metadata` key is longer than {LONGEST_METADATA_KEY} characters.")
        } else if metadata.values().any(|value| too_long(value, LONGEST_METADATA_VALUE)) {
            format!("A `metadata` value is longer than {LONGEST_METADATA_VALUE} characters.")
        } else {
            return Ok(Content { prompt: Some(self.prompt.clone()), metadata, sources: self.sources()?.to_vec() });
        };
        Err(Refusal::Invalid(cause))
    }

    /// Resolves every default, so that what is priced is exactly what is sent.
    fn resolve<'a>(&self, policy: &'a Policy) -> Result<(&'a ModelName, &'a Model, u32, &'a Size), Refusal> {
        let Some((name, model)) = policy.models.get_key_value(self.model.as_str()) else {
            return Err(Refusal::Invalid("`model` is not a known model; GET /v1/models lists them.".to_owned()));
        };
        let seconds = self.seconds.unwrap_or(model.seconds[0]);
        if !model.seconds.contains(&seconds) {
            return Err(Refusal::Invalid(format!("`seconds` must be one of {:?} for `{name}`.", model.seconds)));
        }
        let size = self.size.as_ref().map_or(model.sizes.first(), |size| model.size(size)).ok_or_else(|| {
            let sizes: Vec<_> = model.sizes.iter().map(|size| &size.size).collect();
            Refusal::Invalid(format!("`size` must be one of {sizes:?} for `{name}`."))
        })?;
        Ok((name, model, seconds, size))
    }
}
