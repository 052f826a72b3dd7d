//! A task's prompt, and the rest of what is personal about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Source;
use super::options::Options;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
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
    /// The values of its text options.
    #[serde(default, skip_serializing_if = "Options::is_empty")]
    pub texts: Options,
}

impl Content {
    /// What is left once retention has taken what the user wrote.
    pub fn without_texts(self) -> Self {
        Self { prompt: None, texts: Options::default(), ..self }
    }

    /// What a provider may quote, and nobody else may read.
    pub fn private_texts(&self) -> Option<Vec<String>> {
        let texts = self.texts.0.values().filter_map(Value::as_str);
        Some(texts.chain([self.prompt.as_ref()?.expose()]).map(str::to_owned).collect())
    }
}
