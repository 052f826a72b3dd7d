//! Pausing a pool by hand.

use reelq_core::{PoolHealth, PoolName, Refusal, Ring};

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

impl Engine {
    /// With an operator's name, no task starts in the pool; running ones go on. With `None` the pool starts again,
    /// also from a pause of its own.
    pub async fn pause_pool(&self, pool: &PoolName, paused_by: Option<&str>) -> Result<(), Error> {
        if !self.current_policy().await?.pools.contains_key(pool) {
            return Err(Refusal::NotFound("pool").into());
        }
        retry!(self, Patience::REQUEST, self.set_pool_paused(pool, paused_by).await)?;
        self.ring(vec![Ring::pool(pool.clone())]).await;
        Ok(())
    }

    async fn set_pool_paused(&self, pool: &PoolName, paused_by: Option<&str>) -> Result<(), Error> {
        let health = self.store.health(pool).await?;
        let health = match paused_by {
            Some(name) => PoolHealth { paused_by: Some(name.to_owned()), ..health },
            None => PoolHealth { rev: health.rev, ..PoolHealth::default() },
        };
        Ok(self.store.save_health(pool, health).await?)
    }
}
