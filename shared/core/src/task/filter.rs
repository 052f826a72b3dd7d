//! Choosing among a tenant's tasks.

use crate::ids::{BatchName, UserId};
use crate::task::{State, Task};
use crate::time::Instant;

/// A task must pass every part that is set.
#[derive(Clone, Debug, Default)]
pub struct TaskFilter {
    pub user: Option<UserId>,
    pub batch: Option<BatchName>,
    pub state: Option<State>,
    /// Ordered at or after this.
    pub from: Option<Instant>,
    /// Ordered before this.
    pub to: Option<Instant>,
    pub hides_erased: bool,
    pub oldest_first: bool,
}

impl TaskFilter {
    /// The times are not judged here: a task's id says when it was ordered, so the store reads no others.
    pub fn passes(&self, task: &Task) -> bool {
        (self.user.is_none() || self.user == task.user)
            && (self.batch.is_none() || self.batch == task.batch)
            && self.state.is_none_or(|state| state == task.state())
            && !(self.hides_erased && task.erased)
    }
}
