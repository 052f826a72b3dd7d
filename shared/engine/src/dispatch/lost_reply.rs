//! Looking for a lost submit's job on the provider's list. [`Unanswered::sure_job`] has the rule.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use reelq_core::{Actor, AttemptToken, Candidate, LookUp, Policy, Pool, Task, TaskId, Unanswered};
use reelq_store::StoreError;

use super::{Dispatcher, destination};
use crate::error::Error;
use crate::secrets::SecretId;

const READS_AT_ONCE: usize = 25;

impl Dispatcher {
    pub(super) async fn look_up(&self, task: Task) -> Result<(), Error> {
        let engine = &self.engine;
        let policy = engine.policy_of_job(&task).await?;
        let content = engine.store.content(&task.id).await?;
        let Some(attempt) = task.open_attempts().next_back() else { return Ok(()) };
        let Some(lost) = task.unanswered_under(attempt, &policy, content.prompt.as_ref()) else { return Ok(()) };
        let token = attempt.token.clone();
        let found = self.search(&task, &token, &policy, &lost).await.unwrap_or_else(|error| {
            tracing::warn!(task = %task.id, pool = %task.pool, %error, "look-up failed");
            LookUp::Failed
        });
        match engine.apply(task.clone(), Actor::Dispatcher, |draft| draft.looked_up(&token, &found)).await {
            Err(Error::Store(StoreError::JobTaken)) => {
                engine.apply(task, Actor::Dispatcher, |draft| draft.looked_up(&token, &LookUp::Failed)).await
            }
            applied => applied,
        }
        .map(drop)
    }

    async fn search(
        &self,
        task: &Task,
        token: &AttemptToken,
        policy: &Policy,
        lost: &Unanswered,
    ) -> Result<LookUp, Error> {
        let engine = &self.engine;
        let at = destination(task, policy)?;
        let pool = at.account.pool;
        if let Some(job) = engine.store.job_kept_aside(&task.id, token).await? {
            return Ok(LookUp::Matched(job));
        }
        let Some(secret) = SecretId::look_up_key(at.account) else { return Ok(LookUp::NoList) };
        let Some(key) = engine.secrets(&secret).await?.into_iter().next() else { return Ok(LookUp::NoList) };
        let listing = engine.provider(task, &at, key).recent_jobs(lost.window).await.map_err(|error| {
            engine.doubt_secret(&secret);
            Error::Unavailable(format!("the list of jobs cannot be read: {error}"))
        })?;
        let clocks_agree = listing.date.is_some_and(|theirs| Unanswered::clocks_agree(engine.now(), theirs));
        // A long list is cut short, so what earlier looks found is kept. The list's own row says more, and wins.
        let mut listed = lost.candidates.iter().cloned().chain(listing.jobs).collect::<Vec<_>>();
        listed = self.unowned(pool, listed, |job| lost.could_have_made(job)).await?;
        if !clocks_agree && pool.exclusive_account {
            tracing::warn!(pool = %task.pool, "no job is matched, since the provider's Date is missing or far from our time");
        }
        let is_clouded = engine.store.restore().await?.is_some_and(|restore| restore.clouds(lost.window));
        if listed.is_empty() || !pool.exclusive_account || !clocks_agree || is_clouded {
            return Ok(LookUp::Candidates(listed));
        }

        // The order of these reads matters. A listed job was made by an attempt that had been claimed by then. That
        // attempt is still unanswered when the attempts are read, or else owns its job when the owners are.
        let others = self.other_attempts(task, policy, lost).await?;
        // One that was sent by a clock which was ahead may have made any of these jobs.
        if others.iter().any(|other| other.window.0.is_ahead_of(engine.now())) {
            return Ok(LookUp::Candidates(listed));
        }
        let jobs = [lost.borrowed_candidates(&others), listed].concat();
        let mut jobs = self.unowned(pool, jobs, |_| true).await?;
        if let Some(job) = lost.sure_job(&others, &jobs) {
            // An attempt can show as answered before its job shows as owned, and that job would skew the pairing.
            for job in &jobs {
                engine.store.require_job_unowned(&pool.job_name(&job.job)).await?;
            }
            return Ok(LookUp::Matched(job.clone()));
        }
        jobs.retain(|job| lost.could_have_made(job));
        Ok(LookUp::Candidates(jobs))
    }

    /// The wanted jobs that no task has, oldest first. Of two rows for one job, the later counts.
    async fn unowned(
        &self,
        pool: &Pool,
        jobs: Vec<Candidate>,
        is_wanted: impl Fn(&Candidate) -> bool,
    ) -> Result<Vec<Candidate>, Error> {
        let mut by_name: BTreeMap<_, _> = jobs.into_iter().map(|job| (pool.job_name(&job.job), job)).collect();
        by_name.retain(|_, job| is_wanted(job));
        let unless_taken = |(name, job): (String, Candidate)| async move {
            self.engine.store.is_job_taken(&name).await.map(|taken| (!taken).then_some(job))
        };
        let jobs: Vec<_> = stream::iter(by_name).map(unless_taken).buffered(READS_AT_ONCE).try_collect().await?;
        let mut jobs: Vec<_> = jobs.into_iter().flatten().collect();
        jobs.sort_by_key(|job| job.at);
        Ok(jobs)
    }

    /// Every other unanswered attempt at this provider, in any pool. One that is being sent holds a slot; one that
    /// has given its slot up is on the list of the unanswered, which is read second.
    async fn other_attempts(&self, task: &Task, policy: &Policy, lost: &Unanswered) -> Result<Vec<Unanswered>, Error> {
        let engine = &self.engine;
        let store = &self.engine.store;
        let current = self.engine.current_policy().await?;
        let pools = policy.pools.iter().chain(&current.pools).filter(|(_, other)| other.base_url == lost.origin);
        let mut ids = BTreeSet::<TaskId>::new();
        for name in pools.map(|(name, _)| name).collect::<BTreeSet<_>>() {
            ids.extend(store.slots(name).await?.into_iter().map(|slot| slot.task));
        }
        ids.extend(store.unanswered_since(lost.rivals_since()).await?);
        let mut others = Vec::new();
        let ours = task.attempt().map(|attempt| &attempt.token);
        for task in store.tasks(ids.into_iter().collect()).await? {
            for attempt in Vec::from_iter(task.open_attempts().filter(|attempt| Some(&attempt.token) != ours)) {
                let (policy, content) =
                    (engine.policy(task.version_of(attempt)).await?, store.content(&task.id).await?);
                others.extend(task.unanswered_under(attempt, &policy, content.prompt.as_ref()));
            }
        }
        others.retain(|other| other.origin == lost.origin);
        Ok(others)
    }
}
