//! Holding what waited in a restored backup.

use std::collections::BTreeMap;

use reelq_core::internal::Intent;
use reelq_core::{Actor, AttemptToken, Draft, Errand, Instant, Queue, Restore, Task, TaskId, Timer};
use reelq_store::{DUE_SHARDS, StoreError};

use crate::deadline::Deadline;
use crate::engine::Engine;
use crate::error::Error;

const HELD_AT_ONCE: usize = 300;

/// Keeps what waited in a restored backup from being bought again.
#[derive(Clone, Copy)]
pub(crate) struct RestoreHold<'a> {
    pub engine: &'a Engine,
}

impl RestoreHold<'_> {
    /// Goes on until `deadline`. Once all are held, it has the dispatcher ask the providers what they have made since.
    pub(super) async fn hold_restored(self, deadline: Deadline) -> Result<(), Error> {
        let Some(restore) = self.engine.store.restore().await? else { return Ok(()) };
        if !restore.is_held {
            // No slot is to be given away whose item is missing. A fault that may last is left to the intent below.
            if let Err(error @ Error::Store(StoreError::Unavailable(_))) = self.engine.mender().mend_pools().await {
                return Err(error);
            }
            if !self.hold_waiting(&restore, deadline).await? {
                return Ok(());
            }
            self.engine.intents().record_intent(&Intent::Mend { after: None }).await?;
            // The processes that could have told of a wrong clock before the backup are gone.
            self.engine.intents().record_intent(&Intent::FollowClock { after: None }).await?;
            self.engine.store.save_restore(&Restore { is_held: true, ..restore.clone() }).await?;
            tracing::warn!("what waited in the restored backup is held; run `reelq restored`");
            self.engine.sweep().ring_pools().await?;
        }
        // A list that fails is tried again for as long as anybody could need it.
        if restore.lists.is_none() || (restore.needs_lists() && self.held_since().await?.is_some()) {
            self.engine.ring(vec![Errand::ListJobs.ring(Queue::Dispatch)]).await;
        }
        Ok(())
    }

    /// The time of the backup that the oldest held task waited in. Held tasks are among the oldest on the review list.
    pub(crate) async fn held_since(self) -> Result<Option<Instant>, Error> {
        let oldest = self.engine.store.review(None, 100).await?.rows;
        Ok(oldest.iter().filter(|task| task.is_held_after_restore()).filter_map(|task| Some(task.attempt()?.at)).min())
    }

    /// True once none is left but those of tenants who have an [`Intent::HoldRestored`].
    async fn hold_waiting(self, restore: &Restore, deadline: Deadline) -> Result<bool, Error> {
        for (tag, ids) in self.waiting_since(restore).await? {
            let intent = Intent::HoldRestored { tag: tag.clone() };
            if self.engine.store.has_intent(&intent).await? {
                continue;
            }
            match self.hold(restore, &ids, deadline).await {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => {
                    tracing::error!(task = %ids[0], %error, "one tenant's restored tasks cannot be held yet, and stay unsent");
                    self.engine.intents().record_intent(&intent).await?;
                }
            }
        }
        Ok(true)
    }

    /// Carries an [`Intent::HoldRestored`] on, and gives what is left of it.
    pub(crate) async fn go_on_holding(self, tag: &str, until: Deadline) -> Result<Option<Intent>, Error> {
        let Some(restore) = self.engine.store.restore().await? else { return Ok(None) };
        let ids = self.waiting_since(&restore).await?.remove(tag).unwrap_or_default();
        Ok((!self.hold(&restore, &ids, until).await?).then(|| Intent::HoldRestored { tag: tag.to_owned() }))
    }

    /// Whether a task in line waited in a restored backup, and could not be held.
    pub(crate) async fn is_yet_to_be_held(self, id: &TaskId) -> Result<bool, Error> {
        Ok(self.engine.memory.restore.may_cover(id, self.engine.now())
            && self.engine.store.has_intent(&Intent::HoldRestored { tag: id.tenant_tag().to_owned() }).await?)
    }

    /// By their tenant's tag, oldest first.
    async fn waiting_since(self, restore: &Restore) -> Result<BTreeMap<String, Vec<TaskId>>, Error> {
        let mut tenants = BTreeMap::<String, Vec<TaskId>>::new();
        for shard in 0..DUE_SHARDS {
            let mut ids = self
                .engine
                .store
                .due_tasks(Timer::StartDeadline, shard, Instant::from_millis(i64::MAX), usize::MAX)
                .await?;
            ids.retain(|id| restore.may_cover(id, self.engine.now()));
            ids.sort();
            ids.into_iter().for_each(|id| tenants.entry(id.tenant_tag().to_owned()).or_default().push(id));
        }
        Ok(tenants)
    }

    /// Holds one tenant's tasks. False if time ran out.
    async fn hold(self, restore: &Restore, ids: &[TaskId], deadline: Deadline) -> Result<bool, Error> {
        let hold =
            |draft: &mut Draft| draft.hold_after_restore(restore, AttemptToken::new(self.engine.random().bytes()));
        for newest in ids.rchunks(HELD_AT_ONCE) {
            let tasks = self.engine.store.readable_tasks(newest.to_vec()).await?;
            if !tasks.iter().any(Task::waits_for_slot) {
                continue;
            }
            self.engine.step_waiting(tasks, &Actor::Reconciler, deadline, &hold).await?;
            if deadline.has_passed() {
                return Ok(false);
            }
            if self.engine.store.readable_tasks(newest.to_vec()).await?.iter().any(Task::waits_for_slot) {
                return Err(Error::Unavailable("their tenant or their policy cannot be read".to_owned()));
            }
        }
        Ok(true)
    }
}
