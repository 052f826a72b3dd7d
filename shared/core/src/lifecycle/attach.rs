//! Giving a task the job that an operator has found for it.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::Draft;
use crate::ids::{JobId, PoolName, SecretName};
use crate::money::Money;
use crate::policy::{Policy, Route};
use crate::provider::Doubt;
use crate::refusal::Refusal;
use crate::task::{Attempt, AttemptAccount, AttemptOutcome, AttemptRoute, OtherRoute, Reason, ReviewReason, Stage};
use crate::time::Instant;

/// The account that has made a job, written as `ACCOUNT` or `POOL/ACCOUNT`.
#[derive(Clone, Debug, PartialEq)]
pub struct JobAccount {
    /// By default that of the task's latest attempt.
    pub pool: Option<PoolName>,
    pub secret: SecretName,
}

impl FromStr for JobAccount {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let (pool, secret) = text.split_once('/').map_or((None, text), |(pool, secret)| (Some(pool), secret));
        let names = pool.map(str::parse).transpose().ok().zip(secret.parse().ok());
        let unread = || {
            Refusal::Invalid("An account is named as `reelq pool list` shows it: ACCOUNT, or POOL/ACCOUNT.".to_owned())
        };
        names.map(|(pool, secret)| Self { pool, secret }).ok_or_else(unread)
    }
}

impl Draft {
    /// Tracks `job` for a task on the review list. Without an `account`, that is its latest attempt's.
    #[doc(hidden)]
    pub fn attach_by_hand(
        &mut self,
        job: &JobId,
        account: Option<&JobAccount>,
        current: &Policy,
    ) -> Result<(), Refusal> {
        self.require_under_review()?;
        if self.task.job() != Some(job) {
            self.forget_mistyped_job();
        }
        // A job that this one replaces may still bill, so its attempt stays on record.
        let replaced = self.task.attempt().filter(|_| self.task.job().is_some_and(|known| known != job));
        let next = replaced.map(|old| Attempt {
            number: old.number + 1,
            ended_at: None,
            cost_usd: None,
            billed: None,
            request: None,
            seen: Vec::new(),
            ..old.clone()
        });
        if let (Some(next), Some(replaced)) = (next, self.task.attempts.last_mut()) {
            replaced.candidates.clear();
            self.task.attempts.push(next);
        }
        if let Some(account) = account {
            self.put_attempt_on(account, current)?;
        }
        if let [earlier @ .., attempt] = &mut self.task.attempts[..] {
            attempt.accept(job.clone());
            if earlier.iter().any(|one| one.job.as_ref() == Some(job)) {
                // The job is paid for once, and that attempt has its cost.
                attempt.billed = Some(Money::ZERO);
            }
        }
        self.track(self.now, self.now);
        if let Stage::Rendering { unreadable_since, .. } = &mut self.task.stage {
            // A mistyped id then comes back for review at its first poll.
            *unreadable_since = Some(Instant::default());
        }
        self.log(Reason::OperatorAttached);
        Ok(())
    }

    /// A job that an operator has typed, and that no read has shown, is no job. Its attempt is again what it was before,
    /// or goes if it was only made for that job.
    pub(super) fn forget_mistyped_job(&mut self) {
        let is_unseen = matches!(self.task.stage, Stage::Rendering { unreadable_since, .. } if unreadable_since == Some(Instant::default()));
        if !is_unseen || self.task.review != Some(ReviewReason::JobUnreadable) {
            return;
        }
        match &mut self.task.attempts[..] {
            [.., replaced, typed] if replaced.token == typed.token => _ = self.task.attempts.pop(),
            [.., typed] => {
                typed.job = None;
                typed.billed = None;
                typed.outcome = AttemptOutcome::Unknown(Doubt::UnclearReply);
            }
            [] => {}
        }
    }

    fn put_attempt_on(&mut self, account: &JobAccount, current: &Policy) -> Result<(), Refusal> {
        let (task, own) = (&self.task, self.policy.clone());
        let Some(attempt) = task.attempt() else { return Ok(()) };
        let (pool, secret) = (account.pool.as_ref().unwrap_or(&attempt.pool), &account.secret);
        if task.slot.is_some() || attempt.cap_share.is_some() {
            let sent_on =
                attempt.route.as_ref().map_or_else(|| attempt.account_in(self.pool()).secret, |one| &one.account);
            if (&attempt.pool, sent_on) == (pool, secret) {
                return Ok(());
            }
            let cause =
                format!("Attempt {} was sent on {}/{sent_on}, so its job is there.", attempt.number, attempt.pool);
            return Err(Refusal::Conflict(cause));
        }
        let routes = || [current, &own].into_iter().flat_map(|policy| policy.routes_of(task.rendering_model()));
        let on_route = |route: Route| {
            let account = route.pool().all_accounts().into_iter().find(|one| one.secret == *secret)?;
            let cost = route.cost(task.seconds, &task.size, &task.extras);
            let other = OtherRoute {
                policy: route.policy.version.clone(),
                number: route.number,
                origin: route.pool().base_url.clone(),
                cost,
            };
            let model = route.model.provider_model_for(task.extras.has_image()).to_owned();
            Some((account, AttemptRoute { account: secret.clone(), model, other: Some(other) }))
        };
        let Some((account, route)) = routes().filter(|route| route.model.pool == *pool).find_map(on_route) else {
            let names = |route: Route| {
                Vec::from_iter(
                    route.pool().all_accounts().iter().map(|one| format!("{}/{}", route.model.pool, one.secret)),
                )
            };
            let known = Vec::from_iter(BTreeSet::from_iter(routes().flat_map(names))).join(", ");
            return Err(Refusal::Conflict(format!(
                "{pool}/{secret} does not make this task's model. These do: {known}."
            )));
        };
        let pool = pool.clone();
        if let Some(attempt) = self.task.attempts.last_mut() {
            attempt.pool = pool.clone();
            attempt.account = Some(AttemptAccount { secret: account.secret, id: account.account_id, slot: None });
            attempt.route = Some(route);
        }
        self.task.pool = pool;
        Ok(())
    }
}
