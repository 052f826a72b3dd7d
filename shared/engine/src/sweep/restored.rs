//! Holding what waited in a restored backup.

use reelq_core::{Actor, AttemptToken, Errand, Instant, Queue, Restore, Timer};
use reelq_store::DUE_SHARDS;

use crate::engine::Engine;
use crate::error::Error;

const HELD_AT_ONCE: usize = 300;

impl Engine {
    /// Goes on until `deadline`. Once all are held, it has the dispatcher ask the providers what they have made since.
    pub(super) async fn hold_restored(&self, deadline: Instant) -> Result<(), Error> {
        let Some(restore) = self.store.restore().await? else { return Ok(()) };
        if !restore.is_held {
            if !self.hold_waiting(&restore, deadline).await? {
                return Ok(());
            }
            self.store.save_restore(&Restore { is_held: true, ..restore.clone() }).await?;
            tracing::warn!("what waited in the restored backup is held; run `reelq restored`");
            self.ring_pools().await?;
        }
        // A list that fails is tried again for as long as anybody could need it.
        if restore.lists.is_none() || (restore.needs_lists() && self.store.review_count(1).await? > 0) {
            self.ring(vec![Errand::ListJobs.ring(Queue::Dispatch)]).await;
        }
        Ok(())
    }

    /// True once none is left.
    async fn hold_waiting(&self, restore: &Restore, deadline: Instant) -> Result<bool, Error> {
        let mut ids = Vec::new();
        for shard in 0..DUE_SHARDS {
            ids.extend(
                self.store.due_tasks(Timer::StartDeadline, shard, Instant::from_millis(i64::MAX), usize::MAX).await?,
            );
        }
        ids.retain(|id| restore.covers(id));
        ids.sort();
        let hold =
            |draft: &mut reelq_core::Draft| draft.hold_after_restore(restore, AttemptToken::new(self.random().bytes()));
        for newest in ids.rchunks(HELD_AT_ONCE) {
            let tasks = self.store.readable_tasks(newest.to_vec()).await?;
            let held = self.step_waiting(tasks, &Actor::Reconciler, deadline, &hold).await?;
            if held > 0 && self.now() >= deadline {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
