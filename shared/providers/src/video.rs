//! A download that has been seen to be a video.

use bytes::Bytes;
use data_url::DataUrl;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reelq_core::{Duration, VideoType};
use url::Url;

use crate::transport::TransportError;

pub(crate) type Body = BoxStream<'static, Result<Bytes, TransportError>>;

pub struct Video {
    pub kind: VideoType,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum DownloadError {
    #[error("the provider gave no link")]
    NoLink,
    #[error("the link answered with status {0}")]
    Refused(u16),
    #[error("the link gave something other than a video")]
    NotVideo,
    #[error("the link redirects too often")]
    Redirects,
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl Video {
    /// Reads as far as tells the file's type. What its host calls it does not count.
    pub(crate) async fn recognise(mut body: Body, timeout: Duration) -> Result<Self, DownloadError> {
        let mut start = Vec::new();
        let read = async {
            while start.len() < VideoType::SIGNATURE_BYTES {
                let Some(chunk) = body.try_next().await? else { return Ok(true) };
                start.extend_from_slice(&chunk);
            }
            Ok(false)
        };
        let has_ended = tokio::time::timeout(timeout.std(), read).await.unwrap_or(Err(TransportError::Timeout))?;
        let kind = VideoType::of(&start).ok_or(DownloadError::NotVideo)?;
        let start = stream::iter([Ok(start.into())]);
        Ok(Self { kind, body: if has_ended { start.boxed() } else { start.chain(body).boxed() } })
    }

    /// The file inside a `data:` link.
    pub(crate) fn inline_body(link: &Url) -> Result<Body, DownloadError> {
        let decoded = DataUrl::process(link.as_str()).ok().and_then(|data| data.decode_to_vec().ok());
        let (bytes, _) = decoded.ok_or(DownloadError::NotVideo)?;
        Ok(stream::iter([Ok(bytes.into())]).boxed())
    }
}
