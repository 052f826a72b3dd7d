//! A client's cancel.

use reelq_core::{Actor, Task};
use reelq_providers::abilities;

use crate::retry::Patience;
use crate::{Engine, Error};

impl Engine {
    /// See [`reelq_core::Draft::cancel`]. The dispatcher, which has the key, passes the request to the provider.
    pub async fn cancel(&self, task: Task) -> Result<Task, Error> {
        let cancelled = self.update(task, Actor::Client, Patience::REQUEST, |draft| {
            draft.cancel(abilities(draft.pool().provider).cancel)
        });
        Ok(cancelled.await?.0)
    }
}
