//! The archiver: it copies finished videos to our storage, and deletes what is past its retention.

use futures::future::BoxFuture;
use reelq_core::{
    Actor, Cause, Content, Draft, Duration, Duty, Instant, JobId, JobStatus, Reading, Ring, Stage, Target, Task,
    Unreadable, VideoType,
};
use reelq_providers::{DownloadError, TransportError};

use crate::engine::Engine;
use crate::error::Error;
use crate::files::CopyError;

/// A long copy says this often that it is alive, and holds others off for twice as long.
const HEARTBEAT: Duration = Duration::seconds(2);
/// Time kept at the end of an invocation for recording a copy that took too long.
const RECORD_RESERVE: Duration = Duration::seconds(15);

impl Engine {
    /// Answers a ring from the archive queue.
    pub fn archive<'a>(&'a self, ring: &'a Ring, deadline: Instant) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let (id, rev) = match &ring.target {
                Target::Task { id, rev, .. } => (id, rev),
                Target::Upload { owner, id } => return self.drop_upload(owner, id).await,
                Target::Pool(_) | Target::Notice { .. } => return Ok(()),
            };
            if self.ring_later_if_early(ring).await {
                return Ok(());
            }
            let Some(task) = self.rung_task(id, *rev).await? else { return Ok(()) };
            match self.draft(task.clone(), Actor::Archiver).await?.wake() {
                Some(Duty::Copy { job, due }) => self.copy(task, &job, due, deadline).await,
                Some(Duty::DropContent) => self.drop_content(task).await,
                Some(Duty::DropTask) => {
                    self.delete_video(&task.id).await?;
                    Ok(self.store().delete_task(&task, &*self.policy(&task.policy).await?).await?)
                }
                Some(Duty::Poll { .. } | Duty::LookUp) | None => Ok(()),
            }
        })
    }

    async fn copy(&self, task: Task, job: &JobId, due: Instant, deadline: Instant) -> Result<(), Error> {
        let mut retry_after = Duration::default();
        let time_left = (deadline - RECORD_RESERVE).since(self.now());
        let copied = tokio::select! {
            biased;
            copied = tokio::time::timeout(time_left.std(), self.fetch(&task, job, &mut retry_after)) => copied,
            // Another copier has taken over, or the task has ended.
            () = self.heartbeat(task.clone(), due) => return Ok(()),
        };
        match copied.unwrap_or(Err(DownloadError::Transport(TransportError::Timeout).into())) {
            Ok((reading, kind)) => {
                let task = self.apply(task, Actor::Archiver, |draft| draft.stored_as(job, &reading, kind)).await?;
                // This copy may have landed after another one's had been stored and deleted.
                if task.ending().is_some() && task.result_until(self.now()).is_err() {
                    self.delete_video(&task.id).await?;
                }
            }
            Err(error) => {
                tracing::warn!(task = %task.id, %error, "copy failed");
                let (Stage::Copying { failures, .. }, jitter) = (task.stage.clone(), self.random().number()) else {
                    return Ok(());
                };
                let cause = Cause::new(&error.to_string());
                let record = |draft: &mut Draft| {
                    draft.copy_failed(job, failures, retry_after, jitter);
                    draft.note_job_cause(job, &cause);
                };
                self.apply(task, Actor::Archiver, record).await?;
            }
        }
        Ok(())
    }

    /// Reads the job again for a fresh link, unless the poll has just handed one over.
    async fn fetch(
        &self,
        task: &Task,
        job: &JobId,
        retry_after: &mut Duration,
    ) -> Result<(Reading, VideoType), CopyError> {
        let policy = self.policy(&task.policy).await?;
        let pool = &policy.pools[&task.pool];
        let provider = self.provider(task, &policy, self.provider_key(pool).await?.ok_or(CopyError::NoKey)?);
        let status = match self.handover.take(&task.id, job, self.now()) {
            Some(status) => status,
            None => self.job_status(&provider, task, job).await,
        };
        if let JobStatus::Unreadable(Unreadable::Unavailable { retry_after: Some(wait) }) = status.reading.status {
            *retry_after = wait;
        }
        if status.reading.status != JobStatus::Succeeded {
            return Err(CopyError::NotFinished);
        }
        let (video, _memory) = match provider.open_video(&status.links).await {
            Err(_) if status.may_hold_video => {
                let memory = self.inline_video.lock().await;
                let links = provider.inline_links(job).await.map_err(DownloadError::from)?;
                (provider.open_video(&links).await?, Some(memory))
            }
            opened => (opened?, None),
        };
        let kind = video.kind;
        self.store_video(&task.id, video, u64::from(pool.max_video_mb) * 1_000_000).await?;
        Ok((status.reading, kind))
    }

    /// Returns only once the copy is no longer ours to make.
    async fn heartbeat(&self, mut task: Task, mut due: Instant) {
        loop {
            tokio::time::sleep(HEARTBEAT.std()).await;
            let until = self.now() + HEARTBEAT + HEARTBEAT;
            match self.apply(task.clone(), Actor::Archiver, |draft| draft.extend_copy(due, until)).await {
                Ok(extended) if matches!(extended.stage, Stage::Copying { copy_at, .. } if copy_at == Some(until)) => {
                    (task, due) = (extended, until);
                }
                Ok(_) => return,
                // Two copies at once waste a download and nothing else.
                Err(error) => tracing::warn!(task = %task.id, %error, "a copy's heartbeat failed"),
            }
        }
    }

    /// Retention takes the video and the prompt. An erasure takes the metadata and the source images as well.
    async fn drop_content(&self, task: Task) -> Result<(), Error> {
        let (content, erased) = (self.store().content(&task.id).await?, task.erased);
        if erased {
            self.erase_sources(&task, &content).await?;
        }
        self.delete_video(&task.id).await?;
        self.store()
            .replace_content(&task.id, &if erased { Content::default() } else { Content { prompt: None, ..content } })
            .await?;
        // An erasure that came meanwhile has more to delete, and has rung for it.
        self.apply(task, Actor::Archiver, |draft| {
            if draft.task().erased == erased {
                draft.content_dropped()
            }
        })
        .await?;
        Ok(())
    }
}
