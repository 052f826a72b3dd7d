//! The archiver: it copies finished videos to our storage, and deletes what is past its retention.

use std::sync::Arc;

use reelq_core::{
    Actor, Content, Duration, Duty, Instant, JobId, JobStatus, Reading, Ring, Stage, Target, Task, Unreadable,
};
use reelq_providers::{DownloadError, Provider, Transport, TransportError};

use crate::videos::CopyError;
use crate::{Engine, Error, Videos};

/// A long copy says this often that it is alive, and holds others off for twice as long.
const HEARTBEAT: Duration = Duration::seconds(2);
/// Time kept at the end of an invocation for recording a copy that took too long.
const RECORD_RESERVE: Duration = Duration::seconds(15);

pub struct Archiver {
    pub engine: Engine,
    pub transport: Arc<dyn Transport>,
    pub videos: Videos,
}

impl Archiver {
    /// Answers a ring from the archive queue.
    pub async fn handle(&self, ring: &Ring, deadline: Instant) -> Result<(), Error> {
        let (engine, Target::Task { id, rev, .. }) = (&self.engine, &ring.target) else { return Ok(()) };
        if engine.ring_later_if_early(ring).await {
            return Ok(());
        }
        let Some(task) = engine.rung_task(id, *rev).await? else { return Ok(()) };
        match engine.draft(task.clone(), Actor::Archiver).await?.wake() {
            Some(Duty::Copy { job, due }) => self.copy(task, &job, due, deadline).await,
            Some(Duty::DropContent) => self.drop_content(task).await,
            Some(Duty::DropTask) => Ok(engine.store().delete_task(&task, &*engine.policy(&task.policy).await?).await?),
            Some(Duty::Poll { .. }) | None => Ok(()),
        }
    }

    async fn copy(&self, task: Task, job: &JobId, due: Instant, deadline: Instant) -> Result<(), Error> {
        let (engine, mut retry_after) = (&self.engine, Duration::default());
        let time_left = (deadline - RECORD_RESERVE).since(engine.now());
        let copied = tokio::select! {
            biased;
            copied = tokio::time::timeout(time_left.std(), self.fetch(&task, job, &mut retry_after)) => copied,
            // Another copier has taken over, or the task has ended.
            () = self.heartbeat(task.clone(), due) => return Ok(()),
        };
        match copied.unwrap_or(Err(DownloadError::Transport(TransportError::Timeout).into())) {
            Ok(reading) => engine.apply(task, Actor::Archiver, |draft| draft.stored(job, &reading)).await?,
            Err(error) => {
                tracing::warn!(task = %task.id, %error, "copy failed");
                let (Stage::Copying { failures, .. }, jitter) = (task.stage.clone(), engine.random().number()) else {
                    return Ok(());
                };
                engine
                    .apply(task, Actor::Archiver, |draft| draft.copy_failed(job, failures, retry_after, jitter))
                    .await?
            }
        };
        Ok(())
    }

    /// Reads the job again for a fresh link, since links are never stored.
    async fn fetch(&self, task: &Task, job: &JobId, retry_after: &mut Duration) -> Result<Reading, CopyError> {
        let policy = self.engine.policy(&task.policy).await?;
        let pool = &policy.pools[&task.pool];
        let provider = Provider::new(pool, self.engine.provider_key(pool).await?, &*self.transport);
        let status = self.engine.job_status(&provider, task, job).await;
        if let JobStatus::Unreadable(Unreadable::Unavailable { retry_after: Some(wait) }) = status.reading.status {
            *retry_after = wait;
        }
        if status.reading.status != JobStatus::Succeeded {
            return Err(CopyError::NotFinished);
        }
        let body = provider.download(&status.links).await?.body;
        self.videos.store(&task.id, body, u64::from(pool.max_video_mb) * 1_000_000).await?;
        Ok(status.reading)
    }

    /// Returns only once the copy is no longer ours to make.
    async fn heartbeat(&self, mut task: Task, mut due: Instant) {
        loop {
            tokio::time::sleep(HEARTBEAT.std()).await;
            let until = self.engine.now() + HEARTBEAT + HEARTBEAT;
            match self.engine.apply(task.clone(), Actor::Archiver, |draft| draft.extend_copy(due, until)).await {
                Ok(extended) if matches!(extended.stage, Stage::Copying { copy_at, .. } if copy_at == Some(until)) => {
                    (task, due) = (extended, until);
                }
                Ok(_) => return,
                // Two copies at once waste a download and nothing else.
                Err(error) => tracing::warn!(task = %task.id, %error, "a copy's heartbeat failed"),
            }
        }
    }

    async fn drop_content(&self, task: Task) -> Result<(), Error> {
        let store = self.engine.store();
        self.videos.delete(&task.id).await?;
        store.replace_content(&task.id, &Content { prompt: None, ..store.content(&task.id).await? }).await?;
        self.engine.apply(task, Actor::Archiver, |draft| draft.content_dropped()).await?;
        Ok(())
    }
}
