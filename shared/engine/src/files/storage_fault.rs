//! Buying no videos while they could not be stored.

use reelq_core::{PoolHealth, PoolName, Ring, Stage, Task};

use crate::engine::{Engine, Patience, retry};
use crate::error::{Error, skip_unreadable};

impl Engine {
    /// What the store of files knows to be wrong with itself, before anything is tried.
    pub fn storage_fault(&self) -> Option<String> {
        self.ports.files.fault()
    }

    /// Stops the task's pool. If this fails, the next failed copy does it.
    pub(crate) async fn stop_until_stored(&self, task: &Task) {
        if let Err(error) = retry!(self, Patience::BRIEF, self.stop_once(task).await) {
            tracing::warn!(pool = %task.pool, %error, "the pool's health could not be saved");
        }
    }

    async fn stop_once(&self, task: &Task) -> Result<(), Error> {
        let health = self.store.health(&task.pool).await?;
        if health.unstored.is_none() {
            self.store.save_health(&task.pool, PoolHealth { unstored: Some(task.id.clone()), ..health }).await?;
            tracing::error!(pool = %task.pool, task = %task.id, "pool paused until its videos can be stored");
        }
        Ok(())
    }

    /// Starts the pool again once the task that stopped it no longer waits to be copied.
    pub(crate) async fn resume_if_stored(&self, pool: &PoolName) -> Result<(), Error> {
        retry!(self, Patience::BRIEF, self.resume_once(pool).await)
    }

    async fn resume_once(&self, pool: &PoolName) -> Result<(), Error> {
        let health = self.store.health(pool).await?;
        let Some(id) = &health.unstored else { return Ok(()) };
        let task = skip_unreadable(self.store.task(id).await.map_err(Error::from))?.flatten();
        if !task.is_some_and(|task| matches!(task.stage, Stage::Copying { copy_at: Some(_), .. })) {
            self.store.save_health(pool, PoolHealth { unstored: None, ..health }).await?;
            tracing::info!(%pool, "pool resumed");
            self.ring(vec![Ring::pool(pool.clone())]).await;
        }
        Ok(())
    }
}
