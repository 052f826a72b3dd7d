//! Sending nothing while a restored backup's waiting tasks are being held.

use std::sync::OnceLock;

use reelq_core::{Instant, Restore, TaskId};
use reelq_store::{ReadOnly, Store};

use crate::error::Error;

pub(crate) struct RestoreGate {
    store: Store<ReadOnly>,
    /// Set once it is known that the latest restore, if there was one, has held its tasks.
    latest: OnceLock<Option<Restore>>,
}

impl RestoreGate {
    pub fn new(store: Store<ReadOnly>) -> Self {
        Self { store, latest: OnceLock::new() }
    }

    /// A restore is marked before any process opens its table, so one "yes" holds for good.
    pub async fn may_send(&self) -> Result<bool, Error> {
        if self.latest.get().is_none() {
            let restore = self.store.restore().await?;
            if restore.as_ref().is_none_or(|restore| restore.is_held) {
                _ = self.latest.set(restore);
            }
        }
        Ok(self.latest.get().is_some())
    }

    /// Whether a task may come from a restored backup. It is known once anything [may be sent](Self::may_send).
    pub fn may_cover(&self, task: &TaskId, now: Instant) -> bool {
        self.latest.get().and_then(Option::as_ref).is_some_and(|restore| restore.may_cover(task, now))
    }
}
