//! Our own copies of the videos.

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use object_store::Attribute;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use reelq_core::{Instant, Task, TaskId};
use reelq_providers::{DownloadError, TransportError};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::{Engine, Error};

/// S3's smallest part. One is filled while another is sent, which bounds a copy's memory.
const PART_BYTES: usize = 5 * 1024 * 1024;
const LONGEST_STALL: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum CopyError {
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error("the video is larger than max_video_mb")]
    TooLarge,
    #[error("the video is empty")]
    Empty,
    #[error("the provider no longer shows the job as finished")]
    NotFinished,
    #[error("the video could not be stored: {0}")]
    Storage(String),
    #[error(transparent)]
    Engine(#[from] Error),
}

/// Fixed for each task, so that a copy can be repeated.
pub fn video_path(id: &TaskId) -> Path {
    Path::from(format!("videos/{}/{id}.mp4", id.tenant_tag()))
}

impl Engine {
    /// Stores the whole stream, or nothing.
    pub(crate) async fn store_video(
        &self,
        id: &TaskId,
        body: impl Stream<Item = Result<Bytes, TransportError>> + Unpin,
        largest: u64,
    ) -> Result<(), CopyError> {
        let (files, kind) = (&self.ports.files, (Attribute::ContentType, "video/mp4"));
        let writer = BufWriter::with_capacity(files.objects(), video_path(id), PART_BYTES);
        let mut writer =
            writer.with_max_concurrency(1).with_attributes(files.keeps_types().then_some(kind).into_iter().collect());
        if let Err(error) = pour(body, &mut writer, largest).await {
            _ = writer.abort().await;
            return Err(error);
        }
        writer.shutdown().await.map_err(|error| CopyError::Storage(error.to_string()))
    }
}

async fn pour(
    mut body: impl Stream<Item = Result<Bytes, TransportError>> + Unpin,
    writer: &mut BufWriter,
    largest: u64,
) -> Result<(), CopyError> {
    let mut size = 0;
    loop {
        let chunk = tokio::time::timeout(LONGEST_STALL, body.try_next()).await.unwrap_or(Err(TransportError::Timeout));
        let Some(chunk) = chunk.map_err(DownloadError::from)? else {
            return if size == 0 { Err(CopyError::Empty) } else { Ok(()) };
        };
        size += chunk.len() as u64;
        if size > largest {
            return Err(CopyError::TooLarge);
        }
        writer.put(chunk).await.map_err(|error| CopyError::Storage(error.to_string()))?;
    }
}

impl Engine {
    /// A short-lived link to a task's video, and when it expires. It never outlasts the video's retention.
    pub async fn result_link(&self, task: &Task) -> Result<(Url, Instant), Error> {
        let now = self.now();
        let expires_at = task.result_until(now)?.min(now + self.current_policy().await?.result_link_life);
        Ok((self.ports.files.link(&video_path(&task.id), expires_at.since(now)).await?, expires_at))
    }
}
