//! Letting what became of a submit pause a pool, or end its pause.

use reelq_core::{Decline, Instant, Pool, PoolName, Ring, Submission};

use super::Dispatcher;
use crate::engine::{Patience, retry};
use crate::error::Error;
use crate::secrets::SecretId;

impl Dispatcher {
    /// Lets an outcome pause the pool, or end its pause. If this fails, the next outcome teaches the same.
    pub(super) async fn record_health(&self, name: &PoolName, pool: &Pool, submission: &Submission, sent_at: Instant) {
        if *submission == Submission::Declined(Decline::Account) {
            self.engine.doubt_secret(&SecretId::ProviderKey(pool.secret.clone()));
        }
        if let Err(error) =
            retry!(&self.engine, Patience::BRIEF, self.record_health_once(name, pool, submission, sent_at).await)
        {
            tracing::warn!(pool = %name, %error, "the pool's health could not be saved");
        }
    }

    async fn record_health_once(
        &self,
        name: &PoolName,
        pool: &Pool,
        submission: &Submission,
        sent_at: Instant,
    ) -> Result<(), Error> {
        let engine = &self.engine;
        if engine.current_policy().await?.pools.get(name).is_some_and(|now| !now.learns_from(pool, submission)) {
            return Ok(());
        }
        let before = engine.store.health(name).await?;
        let mut health = before.clone();
        health.record(submission, sent_at, pool, engine.now(), engine.random().number());
        if health == before {
            return Ok(());
        }
        let pause = health.pause;
        engine.store.save_health(name, health).await?;
        match pause {
            _ if pause == before.pause => {}
            Some(pause) => {
                tracing::warn!(pool = %name, reason = ?pause.reason, until = %pause.until, "pool paused");
                // The first ring lets tasks with a fallback leave.
                engine.ring(vec![Ring::pool(name.clone()), Ring::pool_at(name.clone(), pause.until)]).await;
            }
            None => {
                tracing::info!(pool = %name, "pool resumed");
                engine.ring(vec![Ring::pool(name.clone())]).await;
            }
        }
        Ok(())
    }
}
