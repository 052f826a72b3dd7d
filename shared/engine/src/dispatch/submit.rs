//! The one paid call, and saving what it came to.

use reelq_core::{Actor, Cause, Decline, Doubt, Draft, Instant, Pool, PoolName, Ring, Stage, Submission};
use reelq_providers::{Answer, Render};
use reelq_store::StoreError;

use super::Dispatcher;
use super::callback::callback_url;
use super::claim::Prepared;
use crate::engine::{Patience, Retry, persist};
use crate::error::Error;
use crate::ports::SecretId;

impl Dispatcher {
    pub(super) async fn submit(&self, claimed: Prepared, deadline: Instant) {
        let (task, pool, sent_at) = (&claimed.task, &claimed.policy.pools[&claimed.task.pool], self.engine.now());
        let Answer { submission, cause } = self.send(&claimed, pool, deadline).await;
        let accepted = matches!(submission, Submission::Accepted(_));
        if !accepted {
            // A pause must stand before the freed slot rings the pool.
            self.learn(&task.pool, pool, &submission, sent_at).await;
        }
        if let Err(error) = self.save(&claimed, submission.clone(), &cause, deadline).await {
            // The lease will put the task in `checking`. This line is then where an operator finds the job.
            let job = if let Submission::Accepted(job) = &submission { job.as_str() } else { "" };
            tracing::error!(task = %task.id, job, %error, "a submit's outcome could not be saved");
        }
        if accepted && !claimed.pool_was_healthy {
            self.learn(&task.pool, pool, &submission, sent_at).await;
        }
    }

    async fn send(&self, claimed: &Prepared, pool: &Pool, deadline: Instant) -> Answer {
        let Prepared { task, token, policy, prompt, images, key, .. } = claimed;
        let (model, ends_at) = (&policy.models[task.rendering_model()], self.engine.now() + pool.submit_timeout);
        let in_time = matches!(task.stage, Stage::Sending { lease_until, .. } if ends_at <= lease_until.min(deadline));
        let Some(size) = model.size(&task.size).filter(|_| in_time) else {
            return Answer { submission: Submission::Declined(Decline::NotSent), cause: Cause::default() };
        };
        let callback = task.attempt().filter(|attempt| attempt.callback);
        let callback = callback.map(|_| callback_url(&self.public_url, &task.pool, &task.id, token));
        let render = Render { prompt, seconds: task.seconds, size, images, callback };
        let answer = self.engine.provider(task, policy, key.clone()).send_submit(&render).await;
        let cause = answer.cause.as_str();
        match &answer.submission {
            Submission::Declined(decline) => {
                tracing::warn!(task = %task.id, pool = %task.pool, ?decline, cause, "submit refused")
            }
            Submission::Unknown(doubt) => {
                tracing::warn!(task = %task.id, pool = %task.pool, ?doubt, cause, "submit unanswered")
            }
            Submission::Accepted(_) | Submission::Rejected(_) => {}
        }
        answer
    }

    /// Keeps trying for as long as the invocation lasts: an unsaved job id becomes work for a person.
    async fn save(
        &self,
        Prepared { task, token, .. }: &Prepared,
        mut submission: Submission,
        cause: &Cause,
        deadline: Instant,
    ) -> Result<(), Error> {
        let engine = &self.engine;
        let mut retry = Retry::new(engine, Patience { total: deadline.since(engine.now()), ..Patience::WORK });
        let (mut loaded, jitter) = (Some(task.clone()), engine.random().number());
        loop {
            let contended = loaded.is_none();
            let step = |draft: &mut Draft| {
                draft.answer(token, &submission, jitter);
                draft.note_answer_cause(token, cause);
                if contended {
                    draft.postpone_count();
                }
                Ok(())
            };
            match engine.update_once(&task.id, loaded.take(), &Actor::Dispatcher, &step).await {
                Ok(_) => return Ok(()),
                Err(Error::Store(StoreError::JobTaken)) => submission = Submission::Unknown(Doubt::ForeignJob),
                Err(error) => retry.after(error).await?,
            }
        }
    }

    /// Lets an outcome pause the pool, or end its pause. If this fails, the next outcome teaches the same.
    pub(super) async fn learn(&self, name: &PoolName, pool: &Pool, submission: &Submission, sent_at: Instant) {
        if *submission == Submission::Declined(Decline::Account) {
            self.engine.doubt_secret(&SecretId::ProviderKey(pool.secret.clone()));
        }
        if let Err(error) =
            persist!(&self.engine, Patience::BRIEF, self.learn_once(name, pool, submission, sent_at).await)
        {
            tracing::warn!(pool = %name, %error, "the pool's health could not be saved");
        }
    }

    async fn learn_once(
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
        let before = engine.store().health(name).await?;
        let mut health = before.clone();
        health.record(submission, sent_at, pool, engine.now(), engine.random().number());
        if health == before {
            return Ok(());
        }
        let pause = health.pause;
        engine.store().save_health(name, health).await?;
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
