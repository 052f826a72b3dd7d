//! Letting what became of a submit pause an account or a model, or end its pause.

use reelq_core::{AccountHealth, Decline, Lesson, Pause, PoolHealth, Ring, Submission};

use super::Dispatcher;
use crate::engine::{Patience, retry};
use crate::error::Error;
use crate::secrets::SecretId;

impl Dispatcher {
    /// Returns the pool's health as it then is. If this fails, the next outcome teaches the same.
    pub(super) async fn record_health(&self, lesson: &Lesson<'_>) -> PoolHealth {
        if *lesson.submission == Submission::Declined(Decline::Account) {
            self.engine.doubt_secret(&SecretId::ProviderKey(lesson.account.secret.clone()));
        }
        retry!(&self.engine, Patience::BRIEF, self.record_health_once(lesson).await).unwrap_or_else(|error| {
            tracing::warn!(pool = %lesson.task.pool, %error, "the pool's health could not be saved");
            PoolHealth::default()
        })
    }

    async fn record_health_once(&self, lesson: &Lesson<'_>) -> Result<PoolHealth, Error> {
        let engine = &self.engine;
        let name = &lesson.task.pool;
        let policy = engine.current_policy().await?;
        let current = policy.pools.get(name).unwrap_or(&lesson.policy.pools[name]);
        let before = engine.store.health(name).await?;
        let mut health = before.clone();
        health.learn(current, lesson, engine.now(), engine.random().number());
        if health == before {
            return Ok(health);
        }
        engine.store.save_health(name, health.clone()).await?;
        let was = before.account(current, lesson.account);
        let is = health.account(current, lesson.account);
        let model = &lesson.policy.models[lesson.task.rendering_model()].provider_model;
        let pause_of_model = |health: &AccountHealth| health.models.get(model)?.breaker.pause;
        let whole = if current.accounts.is_empty() { "pool" } else { "account" };
        self.announce(whole, was.breaker.pause, is.breaker.pause, lesson).await;
        self.announce("model", pause_of_model(&was), pause_of_model(&is), lesson).await;
        Ok(health)
    }

    async fn announce(&self, what: &str, before: Option<Pause>, after: Option<Pause>, lesson: &Lesson<'_>) {
        let pool = &lesson.task.pool;
        let account = lesson.account.secret.as_str();
        let model = lesson.task.rendering_model().as_str();
        match after {
            _ if after == before => {}
            Some(Pause { reason, until, .. }) => {
                let cause = lesson.cause.as_str();
                tracing::warn!(%pool, account, model, task = %lesson.task.id, ?reason, %until, cause, "{what} paused");
                // The first ring lets tasks go to another account, or to a fallback.
                self.engine.ring(vec![Ring::pool(pool.clone()), Ring::pool_at(pool.clone(), until)]).await;
            }
            None => {
                tracing::info!(%pool, account, model, "{what} resumed");
                self.engine.ring(vec![Ring::pool(pool.clone())]).await;
            }
        }
    }
}
