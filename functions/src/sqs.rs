//! SQS as the doorbell.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::ProvideErrorMetadata;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use futures::{StreamExt, stream};
use reelq_core::{Instant, Queue, Ring};
use reelq_engine::Doorbell;

use crate::{Error, variable};

const BATCH: usize = 10;

pub struct Sqs {
    client: Client,
    queues: [(Queue, String); 3],
}

impl Sqs {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        let queues = [
            (Queue::Dispatch, variable("REELQ_DISPATCH_QUEUE")?),
            (Queue::Notify, variable("REELQ_NOTIFY_QUEUE")?),
            (Queue::Archive, variable("REELQ_ARCHIVE_QUEUE")?),
        ];
        Ok(Self { client: Client::new(config), queues })
    }

    /// A failure is only logged: the sweep rings again for whatever becomes overdue.
    async fn send(&self, url: &str, entries: Vec<SendMessageBatchRequestEntry>) {
        match self.client.send_message_batch().queue_url(url).set_entries(Some(entries)).send().await {
            Ok(reply) => {
                reply.failed().iter().for_each(|entry| tracing::warn!(code = entry.code(), "SQS refused a ring"))
            }
            Err(error) => tracing::warn!(code = error.code(), %error, "rings could not be sent"),
        }
    }
}

fn entry(index: usize, ring: &Ring, now: Instant) -> Option<SendMessageBatchRequestEntry> {
    let entry =
        SendMessageBatchRequestEntry::builder().id(index.to_string()).delay_seconds(ring.delay_seconds(now) as i32);
    // With a group, SQS delivers other tenants' messages first while one has many in flight.
    entry.message_group_id(ring.target.sharer()).message_body(serde_json::to_string(ring).ok()?).build().ok()
}

#[async_trait]
impl Doorbell for Sqs {
    async fn ring(&self, rings: Vec<Ring>, now: Instant) {
        let mut sends = Vec::new();
        for (queue, url) in &self.queues {
            let for_queue = rings.iter().filter(|ring| ring.queue() == *queue).enumerate();
            let entries: Vec<_> = for_queue.filter_map(|(index, ring)| entry(index, ring, now)).collect();
            sends.extend(entries.chunks(BATCH).map(|batch| self.send(url, batch.to_vec())));
        }
        stream::iter(sends).for_each_concurrent(16, std::convert::identity).await;
    }
}
