//! The least rate for anything that reelq receives, so that a slow peer cannot hold a connection or a copy for ever.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tokio::time::Instant;

/// A peer must send this much in each such span of our waiting for it.
const LEAST_BYTES: usize = 64 * 1024;
const SPAN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("less than 64 KiB came in 30 seconds")]
pub struct TooSlow;

/// A stream of bytes that is held to the least rate.
///
/// Copy each chunk rather than keep it: a chunk of one byte can hold on to a whole read buffer.
pub struct Paced<S> {
    stream: S,
    received: usize,
    waited: Duration,
}

impl<E, S: Stream<Item = Result<Bytes, E>> + Unpin> Paced<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, received: 0, waited: Duration::ZERO }
    }

    pub async fn next(&mut self) -> Result<Option<Result<Bytes, E>>, TooSlow> {
        let began = Instant::now();
        let time_left = SPAN.checked_sub(self.waited).ok_or(TooSlow)?;
        let next = tokio::time::timeout(time_left, self.stream.next()).await.map_err(|_| TooSlow)?;
        self.waited += began.elapsed();
        self.received += next.iter().flatten().map(Bytes::len).sum::<usize>();
        if self.received >= LEAST_BYTES {
            self.received = 0;
            self.waited = Duration::ZERO;
        }
        Ok(next)
    }
}
