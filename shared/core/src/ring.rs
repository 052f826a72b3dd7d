//! Wake-ups. A ring is a doorbell: it carries ids only, and losing, delaying or repeating one changes only timing.

use serde::{Deserialize, Serialize};

use crate::{Instant, PoolName, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ring {
    pub target: Target,
    /// `None` is at once, by anyone's clock.
    pub at: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Look for tasks to start.
    Pool(PoolName),
    /// Do what is due for a task. A ring for an older `rev` is dropped, so a repeat starts no second chain of polls.
    /// The sweep rings without one.
    Task { id: TaskId, rev: Option<u64>, queue: Queue },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Queue {
    Dispatch,
    Archive,
}

impl Ring {
    pub fn pool(pool: PoolName) -> Self {
        Self { target: Target::Pool(pool), at: None }
    }

    pub fn pool_at(pool: PoolName, at: Instant) -> Self {
        Self { target: Target::Pool(pool), at: Some(at) }
    }

    pub fn queue(&self) -> Queue {
        match self.target {
            Target::Pool(_) => Queue::Dispatch,
            Target::Task { queue, .. } => queue,
        }
    }
}
