//! A task's prompt, and the rest of what is personal about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Source;

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prompt(String);

impl Prompt {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prompt(..)")
    }
}

/// The personal part of a task. It is kept apart, so that it can be erased and is not billed on every write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// `None` once it has been deleted.
    pub prompt: Option<Prompt>,
    pub metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}
