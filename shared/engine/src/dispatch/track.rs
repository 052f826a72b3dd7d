//! Following a submitted task: deadlines, polls and cancels.

use reelq_core::{Actor, Duty, JobId, JobStatus, Reading, Task, Unreadable};

use crate::retry::Patience;
use crate::{Dispatcher, Error, SecretId};

impl Dispatcher {
    pub(super) async fn track(&self, task: Task) -> Result<(), Error> {
        let (task, duty) =
            self.engine.update(task, Actor::Dispatcher, Patience::WORK, |draft| Ok(draft.wake())).await?;
        let (job, cancel) = match duty {
            Some(Duty::Poll { job, cancel }) => (job, cancel),
            Some(Duty::LookUp) => return self.look_up(task).await,
            Some(Duty::Copy { .. } | Duty::DropContent | Duty::DropTask) | None => return Ok(()),
        };
        let (reading, rev) = (self.poll(&task, &job, cancel).await?, task.rev);
        self.engine
            .apply(task, Actor::Dispatcher, |draft| draft.observe(&job, &reading, draft.task().rev == rev))
            .await?;
        Ok(())
    }

    /// Reads the job with the account of the task's own policy version.
    async fn poll(&self, task: &Task, job: &JobId, cancel: bool) -> Result<Reading, Error> {
        let policy = self.engine.policy(&task.policy).await?;
        let pool = &policy.pools[&task.pool];
        let reading = match self.engine.provider_key(pool).await {
            Ok(key) => {
                let provider = self.engine.provider(task, &policy, key);
                if cancel {
                    provider.cancel(job).await;
                }
                let status = self.engine.job_status(&provider, task, job).await;
                let reading = status.reading.clone();
                if reading.status == JobStatus::Succeeded && self.hands_over_links {
                    self.engine.handover.give(task.id.clone(), job.clone(), status, self.engine.now());
                }
                reading
            }
            Err(_) => Reading { status: JobStatus::Unreadable(Unreadable::Denied), cost: None },
        };
        if let JobStatus::Unreadable(why) = reading.status {
            tracing::warn!(task = %task.id, ?why, "job unreadable");
            if why == Unreadable::Denied {
                self.engine.doubt_secret(&SecretId::ProviderKey(pool.secret.clone()));
            }
        }
        Ok(reading)
    }
}
