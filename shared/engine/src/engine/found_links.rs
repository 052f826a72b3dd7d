//! In a single process, the poll that finds a video hands its links to the copy, which then need not ask again.
//! Links are never stored or queued, so between separate functions the copy always asks.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use reelq_core::{Duration, Instant, JobId, TaskId};
use reelq_providers::Status;

const MOST_KEPT: usize = 256;
/// Far less than the life of any provider's link.
const FRESH_FOR: Duration = Duration::seconds(10);

#[derive(Default)]
pub(crate) struct FoundLinks(Mutex<VecDeque<(TaskId, JobId, Instant, Status)>>);

impl FoundLinks {
    pub fn give(&self, task: TaskId, job: JobId, status: Status, now: Instant) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.push_front((task, job, now, status));
        kept.truncate(MOST_KEPT);
    }

    pub fn take(&self, task: &TaskId, job: &JobId, now: Instant) -> Option<Status> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = kept.iter().position(|given| (&given.0, &given.1) == (task, job))?;
        kept.remove(index).filter(|(_, _, at, _)| now.since(*at) < FRESH_FOR).map(|(.., status)| status)
    }
}
