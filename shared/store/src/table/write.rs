//! The vocabulary of writes: what is done to an item, and on what condition.

use super::{Item, Key, Value};
use crate::error::StoreError;

#[derive(Clone, Debug)]
pub struct Write {
    pub action: Action,
    /// All of them must hold for the item as it is.
    pub conditions: Vec<Condition>,
    /// What a failed condition means.
    pub failure: StoreError,
}

#[derive(Clone, Debug)]
pub enum Action {
    Put(Item),
    /// Makes the item if there is none. Every edit sees the item as it was, and no two may name the same value.
    Update(Key, Vec<Edit>),
    Delete(Key),
}

#[derive(Clone, Debug)]
pub enum Edit {
    Set(String, Value),
    SetIfMissing(&'static str, Value),
    /// A missing number counts as zero.
    Add(String, i128),
    /// Sets `name` to one more than the number `of`, which must exist.
    SetToNext {
        name: &'static str,
        of: &'static str,
    },
    Remove(String),
}

/// A comparison fails if the item lacks the value.
#[derive(Clone, Debug)]
pub enum Condition {
    NoItem,
    ItemExists,
    Lacks(&'static str),
    Equals(&'static str, Value),
    AtMost(&'static str, i128),
    Below(&'static str, i128),
    AnyOf(Vec<Condition>),
}

impl Condition {
    /// For a counter that is zero until it is first added to.
    pub(crate) fn counter_at_most(name: &'static str, most: i128) -> Self {
        Self::AnyOf(vec![Self::Lacks(name), Self::AtMost(name, most)])
    }
}

impl Edit {
    pub fn set(name: &str, value: Value) -> Self {
        Self::Set(name.to_owned(), value)
    }
}

impl Write {
    pub fn new(action: Action) -> Self {
        Self { action, conditions: Vec::new(), failure: StoreError::Raced }
    }

    pub fn put(item: Item) -> Self {
        Self::new(Action::Put(item))
    }

    pub fn update(key: Key, edits: Vec<Edit>) -> Self {
        Self::new(Action::Update(key, edits))
    }

    pub fn delete(key: Key) -> Self {
        Self::new(Action::Delete(key))
    }

    pub fn only_if(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    pub fn failing_as(self, failure: StoreError) -> Self {
        Self { failure, ..self }
    }

    pub fn key(&self) -> &Key {
        match &self.action {
            Action::Put(Item { key, .. }) | Action::Update(key, _) | Action::Delete(key) => key,
        }
    }
}
