//! The score that ranks the tasks in line: a class's base, and points for time spent waiting.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::policy::Class;
use crate::time::Duration;

/// What a task in line is ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ScoreParts)]
pub struct Score {
    /// Its class runs fewer tasks than it is guaranteed, which outranks any points.
    pub guaranteed: bool,
    pub base: f64,
    pub aging: f64,
}

impl Score {
    /// The points of a task that has been in line for `age`.
    pub fn points(class: &Class, age: Duration) -> Self {
        Self { guaranteed: false, base: class.base, aging: class.aging_after(age) }
    }

    pub fn total(self) -> f64 {
        self.base + self.aging
    }

    pub fn compare(self, other: Self) -> Ordering {
        self.guaranteed.cmp(&other.guaranteed).then(self.total().total_cmp(&other.total()))
    }
}
