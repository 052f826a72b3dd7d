//! Items: a key, and named values.

use std::collections::BTreeMap;
use std::str::FromStr;

use reelq_core::Instant;
use serde::{Deserialize, Serialize};

use crate::error::{StoreError, report_damage};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// The partition.
    pub pk: String,
    /// The place within it.
    pub sk: String,
}

/// Its JSON is a stored format: that of the SQLite table, and of a backup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Text(String),
    Number(i128),
    Flag(bool),
    /// Something that reelq never writes, such as a fraction.
    Foreign(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: Key,
    pub values: BTreeMap<String, Value>,
}

impl Value {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn number(number: impl Into<i128>) -> Self {
        Self::Number(number.into())
    }
}

impl Key {
    /// The id that a pointer's sort key holds.
    pub(crate) fn target<T: FromStr>(&self) -> Result<T, StoreError> {
        self.sk.parse().map_err(|_| self.broken("does not name what it points to"))
    }

    /// The id that follows the kind in the partition's name.
    pub(crate) fn subject<T: FromStr>(&self) -> Result<T, StoreError> {
        self.pk.split_once('#').and_then(|(_, id)| id.parse().ok()).ok_or_else(|| self.broken("names no owner"))
    }

    pub(crate) fn broken(&self, cause: &str) -> StoreError {
        StoreError::about_item(&self.pk, &self.sk, cause)
    }
}

impl Item {
    pub fn new(key: Key) -> Self {
        Self { key, values: BTreeMap::new() }
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.values.insert(name.to_owned(), value);
        self
    }

    /// Makes [`Table::due`](super::Table::due) find the item from `at` on.
    pub fn due(self, partition: String, at: Instant) -> Self {
        self.with("due_pk", Value::Text(partition)).with("due_at", Value::number(at.millis()))
    }

    /// Has the table delete the item some time after `at`.
    pub fn expiring(self, at: Instant) -> Self {
        self.with("expires", Value::number(at.seconds()))
    }

    /// Empty if there is no such text.
    pub fn text(&self, name: &str) -> &str {
        if let Some(Value::Text(text)) = self.values.get(name) { text } else { "" }
    }

    pub fn number(&self, name: &str) -> Option<i128> {
        if let Some(Value::Number(number)) = self.values.get(name) { Some(*number) } else { None }
    }

    /// A counter that was never added to is zero. So is a damaged one, which the log and the audit report: refusing
    /// to read it would keep its tenant's running tasks from ending.
    pub(crate) fn count(&self, name: &str) -> u64 {
        let count = self.number(name).and_then(|number| u64::try_from(number).ok());
        if count.is_none() && self.values.contains_key(name) {
            report_damage(&self.key.broken(&format!("has a counter `{name}` that is negative or no number")));
        }
        count.unwrap_or(0)
    }

    pub(crate) fn signed(&self, name: &str) -> i64 {
        self.number(name).and_then(|number| i64::try_from(number).ok()).unwrap_or(0)
    }

    /// The counters whose names start with `prefix`, without it.
    pub(crate) fn counts<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        self.values.keys().filter_map(move |name| Some((name.strip_prefix(prefix)?, self.count(name))))
    }

    /// The place and the value of each counter that is negative or no whole number.
    pub(crate) fn damaged_counters(&self) -> Vec<(String, String)> {
        let damaged = self.values.iter().filter_map(|(name, value)| match value {
            Value::Number(number) if u64::try_from(*number).is_err() => Some((name, number.to_string())),
            Value::Foreign(text) => Some((name, text.clone())),
            Value::Number(_) | Value::Text(_) | Value::Flag(_) => None,
        });
        damaged.map(|(name, value)| (format!("{} / {} / {name}", self.key.pk, self.key.sk), value)).collect()
    }
}
