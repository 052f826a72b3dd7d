//! A waiting task's lane, and its entry in its pool's line.

use serde::{Deserialize, Serialize};

use super::{Fallback, Stage, Task, is_default};
use crate::ids::{ClassName, ModelName, PolicyVersion, PoolName, TaskId, TenantId};
use crate::money::Money;
use crate::time::Instant;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LaneKey(String);

impl From<&str> for LaneKey {
    fn from(stored: &str) -> Self {
        Self(stored.to_owned())
    }
}

impl LaneKey {
    pub fn new(class: &ClassName, model: &ModelName) -> Self {
        Self(format!("{class}/{model}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_of(&self, model: &ModelName) -> bool {
        self.0.split_once('/').is_some_and(|(_, its)| its == model.as_str())
    }
}

/// A task's place in its pool's line: all that a dispatch pass needs to rank or skip it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineEntry {
    pub pool: PoolName,
    pub class: ClassName,
    pub policy: PolicyVersion,
    pub since: Instant,
    pub task: TaskId,
    pub tenant: TenantId,
    pub created_at: Instant,
    pub start_by: Instant,
    pub not_before: Option<Instant>,
    pub may_fall_back: bool,
    /// The model that would be sent. The first release left it out.
    #[serde(default)]
    pub model: Option<ModelName>,
    /// How often it has been claimed before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<PolicyVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_cost: Option<Money>,
}

impl Task {
    pub fn lane(&self) -> LaneKey {
        LaneKey::new(&self.class, &self.model)
    }

    pub fn line_entry(&self) -> Option<LineEntry> {
        let Stage::InLine { since, not_before } = self.stage else { return None };
        Some(LineEntry {
            pool: self.pool.clone(),
            class: self.class.clone(),
            policy: self.policy.clone(),
            since,
            task: self.id.clone(),
            tenant: self.tenant.clone(),
            created_at: self.created_at,
            start_by: self.start_by,
            not_before,
            may_fall_back: self.fallback == Fallback::Allowed,
            model: Some(self.rendering_model().clone()),
            attempts: self.attempt().map_or(0, |attempt| attempt.number),
            moved_to: self.moved_to.clone(),
            expected_cost: self.expected_cost,
        })
    }
}

impl LineEntry {
    /// The version whose pools and models it follows.
    pub fn provider_policy(&self) -> &PolicyVersion {
        self.moved_to.as_ref().unwrap_or(&self.policy)
    }

    pub fn may_start(&self, now: Instant) -> bool {
        now < self.start_by && self.not_before.is_none_or(|at| at <= now)
    }
}
