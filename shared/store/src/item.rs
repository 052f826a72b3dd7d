//! Items: a key, a format version, and either one JSON document or plain counters.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use reelq_core::Instant;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{StoreError, report_damage};
use crate::keys::Key;

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

#[derive(Clone, Debug)]
pub struct Item(pub HashMap<String, AttributeValue>);

pub fn text(value: impl ToString) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

impl Key {
    pub fn attributes(self) -> HashMap<String, AttributeValue> {
        HashMap::from([("pk".to_owned(), AttributeValue::S(self.pk)), ("sk".to_owned(), AttributeValue::S(self.sk))])
    }
}

impl Item {
    /// An item whose key is all that it says.
    pub fn pointer(key: Key) -> Self {
        Self(key.attributes()).with("v", number(FORMAT))
    }

    pub fn document(key: Key, document: &impl Serialize) -> Self {
        let json = serde_json::to_string(document).expect("stored documents are plain data");
        Self::pointer(key).with("doc", AttributeValue::S(json))
    }

    pub fn with(mut self, name: &str, value: AttributeValue) -> Self {
        self.0.insert(name.to_owned(), value);
        self
    }

    /// Puts the item into the sparse index `due`.
    pub fn due(self, partition: String, at: Instant) -> Self {
        self.with("due_pk", text(partition)).with("due_at", number(at.millis()))
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(|value| value.as_s().ok()).map_or("", String::as_str)
    }

    /// A counter that was never added to is zero. So is a damaged one, which the log and the audit report: refusing
    /// to read it would keep its tenant's running tasks from ending.
    pub fn count(&self, name: &str) -> u64 {
        let Some(value) = self.0.get(name) else { return 0 };
        let count = value.as_n().ok().and_then(|text| text.parse().ok());
        count.unwrap_or_else(|| {
            report_damage(&self.broken(&format!("has a counter `{name}` that is negative or no number")));
            0
        })
    }

    /// The counters that are negative or no whole number, with their values.
    pub fn damaged_counters(&self) -> Vec<(String, String)> {
        let numbers = self.0.iter().filter_map(|(name, value)| Some((name, value.as_n().ok()?)));
        let damaged = numbers.filter(|(_, text)| text.parse::<u64>().is_err());
        damaged
            .map(|(name, text)| (format!("{} / {} / {name}", self.text("pk"), self.text("sk")), text.clone()))
            .collect()
    }

    pub fn signed(&self, name: &str) -> i64 {
        self.0.get(name).and_then(|value| value.as_n().ok()?.parse().ok()).unwrap_or(0)
    }

    /// The counters whose names start with `prefix`, without it.
    pub fn counts<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        self.0.keys().filter_map(move |name| Some((name.strip_prefix(prefix)?, self.count(name))))
    }

    pub fn key(&self) -> Key {
        Key { pk: self.text("pk").to_owned(), sk: self.text("sk").to_owned() }
    }

    /// Refuses what a later release wrote, rather than misread it and write it back.
    pub fn require_known_format(&self) -> Result<(), StoreError> {
        match self.count("v") {
            0..=FORMAT => Ok(()),
            format => Err(self.broken(&format!("has format {format}, which needs a newer release of reelq"))),
        }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        self.require_known_format()?;
        // The parser's message may quote a prompt.
        serde_json::from_str(self.text("doc"))
            .map_err(|error| self.broken(&format!("cannot be read at column {}", error.column())))
    }

    /// The id that a pointer's sort key holds.
    pub fn target<T: std::str::FromStr>(&self) -> Result<T, StoreError> {
        self.text("sk").parse().map_err(|_| self.broken("does not name what it points to"))
    }

    /// The id that follows the kind in its partition key.
    pub fn subject<T: std::str::FromStr>(&self) -> Result<T, StoreError> {
        self.text("pk").split_once('#').and_then(|(_, id)| id.parse().ok()).ok_or_else(|| self.broken("names no owner"))
    }

    pub fn broken(&self, cause: &str) -> StoreError {
        StoreError::about_item(self.text("pk"), self.text("sk"), cause)
    }
}
