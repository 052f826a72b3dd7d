//! How long a finished task's video, prompt and record are kept.

use super::{Draft, Duty};
use crate::policy::Policy;
use crate::refusal::Refusal;
use crate::task::{Ending, Retention, Stage, Task};
use crate::time::Instant;

impl Retention {
    pub(super) fn after(ended_at: Instant, policy: &Policy) -> Self {
        Self { content_until: Some(ended_at + policy.keep_results), task_until: ended_at + policy.keep_tasks }
    }

    /// What is to be deleted when its time comes.
    pub(super) fn next_deletion(self) -> Duty {
        if self.content_until.is_some() { Duty::DropContent } else { Duty::DropTask }
    }
}

impl Task {
    /// Until when its video may be fetched.
    pub fn result_until(&self, now: Instant) -> Result<Instant, Refusal> {
        let Stage::Done { ending, retention } = &self.stage else { return Err(Refusal::NotReady) };
        let Ending::Ready { .. } = ending else { return Err(Refusal::NoResult) };
        retention.content_until.filter(|until| now < *until && !self.erased).ok_or(Refusal::ResultExpired)
    }

    /// When it was charged or released. `policy` is its own version.
    pub fn ended_at(&self, policy: &Policy) -> Option<Instant> {
        if let Stage::Done { retention, .. } = self.stage {
            Some(retention.task_until - policy.keep_tasks)
        } else {
            None
        }
    }
}

impl Draft {
    /// Records that the video and the prompt are gone.
    pub fn content_dropped(&mut self) {
        if let Stage::Done { retention, .. } = &mut self.task.stage {
            retention.content_until = None;
        }
    }
}
