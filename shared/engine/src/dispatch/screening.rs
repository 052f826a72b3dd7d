//! Asking the moderator about orders. Each tenant has one worker at a time, which takes a few of its orders in a round.
//! So a catalogue delays no other tenant's verdict, and an outage costs one round for each tenant now and then.

use std::collections::BTreeMap;

use futures::future::{join_all, try_join_all};
use reelq_core::internal::{Chore, Moderation, Verdict};
use reelq_core::{Actor, Draft, Duration, Instant, Policy, Task, TenantId};
use reelq_providers::internal::{Moderator, NoVerdict};
use reelq_store::StoreError;
use reelq_store::internal::{Screener, Unscreened};

use crate::deadline::Deadline;
use crate::engine::{Engine, Patience, SETTLING_TIME, retry};
use crate::error::{Error, skip_unreadable};
use crate::files::Sources;
use crate::secrets::SecretId;

/// As many as one transaction takes.
const TASKS_PER_ROUND: usize = 15;
/// What a round may take beside the moderator's time.
const ROUND_MARGIN: Duration = Duration::seconds(3);

/// A time further off than any wait was set by a wrong clock.
fn has_come(at: Instant, now: Instant) -> bool {
    at <= now || at.is_ahead_of(now + Verdict::LONGEST_WAIT)
}

/// Asks the moderator about the orders that await it.
#[derive(Clone, Copy)]
pub(crate) struct Screening<'a> {
    pub engine: &'a Engine,
}

impl<'a> Screening<'a> {
    /// Makes one round, if one is due, and rings for the next.
    pub(super) async fn screen(self, tenant: &TenantId, deadline: Deadline) -> Result<(), Error> {
        let Some(read) = self.engine.store.screener(tenant).await? else { return Ok(()) };
        let has_new_tasks = read.rung != read.seen;
        let goes_early = has_new_tasks && !read.is_busy && !read.is_told_to_wait;
        if !(has_come(read.due_at, self.engine.now()) || goes_early) || !self.engine.memory.restore.may_send().await? {
            return Ok(());
        }
        let mut entries = self.engine.store.unscreened(tenant, TASKS_PER_ROUND).await?;
        if entries.is_empty() && !has_new_tasks && !read.is_busy {
            return Ok(self.engine.store.drop_screener(tenant, read).await?);
        }
        entries.retain(|entry| has_come(entry.from, self.engine.now()));
        entries.truncate(TASKS_PER_ROUND);
        let policy = self.engine.current_policy().await?;
        let timeout = policy.moderation.as_ref().map(|moderation| moderation.timeout).unwrap_or_default();
        let busy =
            Screener { seen: read.rung, is_busy: true, due_at: self.engine.now() + timeout + ROUND_MARGIN, ..read };
        if !self.engine.store.save_screener(tenant, read, busy, false).await? {
            // A collision with an order's transaction looks the same as another worker.
            self.engine
                .ring(vec![Chore::Screen(tenant.clone()).ring(Some(self.engine.now() + Duration::from_millis(100)))])
                .await;
            return Ok(());
        }
        // A fault of ours counts as the moderator's, so that it is retried as gently and raises the same alarm.
        let verdicts = self.round(tenant, &entries, &policy, deadline).await.unwrap_or_else(|error| {
            tracing::warn!(%tenant, %error, "orders could not be screened");
            vec![Verdict::Unknown(None)]
        });
        self.end_round(tenant, busy, &verdicts).await
    }

    async fn round(
        self,
        tenant: &TenantId,
        entries: &[Unscreened],
        policy: &Policy,
        deadline: Deadline,
    ) -> Result<Vec<Verdict>, Error> {
        let tasks = Vec::from_iter(
            try_join_all(entries.iter().map(|entry| self.listed_task(tenant, entry))).await?.into_iter().flatten(),
        );
        let tenant = self.engine.tenant(tenant).await?;
        if let Some(suspension) = &tenant.suspension {
            self.engine.step_waiting(tasks, &suspension.actor(), deadline, &Draft::cancel_for_suspension).await?;
            return Ok(Vec::new());
        }
        let moderation = policy.moderator_of(&tenant.plan);
        let verdicts = join_all(tasks.iter().map(|task| self.verdict_on(task, moderation))).await;
        let verdicts = BTreeMap::from_iter(tasks.iter().map(|task| task.id.clone()).zip(verdicts));
        let apply = |draft: &mut Draft| draft.screen(&verdicts[&draft.task().id], self.engine.random().number());
        if self.engine.step_waiting(tasks, &Actor::Dispatcher, deadline, &apply).await? == 0 && !entries.is_empty() {
            // What cannot be read or written stays at the head, and must not be tried without a rest.
            return Ok(vec![Verdict::Unknown(None)]);
        }
        Ok(verdicts.into_values().collect())
    }

    async fn listed_task(self, tenant: &TenantId, entry: &Unscreened) -> Result<Option<Task>, Error> {
        let Some(task) = skip_unreadable(self.engine.store.task(&entry.task).await.map_err(Error::from))? else {
            return Ok(None);
        };
        if task.as_ref().is_some_and(|task| task.screened_from() == Some(entry.from)) {
            return Ok(task);
        }
        // This loses a race if the task is only about to show.
        _ = self.engine.store.drop_unscreened(tenant, entry, task.map(|task| task.rev)).await;
        Ok(None)
    }

    async fn verdict_on(self, task: &Task, moderation: Option<&Moderation>) -> Verdict {
        let Some(moderation) = moderation else { return Verdict::Waived };
        let asked = self.ask_about(task, moderation).await;
        asked.unwrap_or_else(|error| Err(NoVerdict { cause: error.to_string(), retry_after: None })).unwrap_or_else(
            |none| {
                tracing::warn!(task = %task.id, cause = none.cause, "the moderator gave no verdict");
                Verdict::Unknown(none.retry_after)
            },
        )
    }

    async fn ask_about(self, task: &Task, moderation: &Moderation) -> Result<Result<Verdict, NoVerdict>, Error> {
        let content = self.engine.store.content(&task.id).await?;
        let texts = match content.private_texts() {
            Some(texts) => texts,
            // A recovery has kept the task, and not the rest of its admission.
            None if self.engine.memory.restore.may_cover(&task.id, self.engine.now()) => {
                return Ok(Ok(Verdict::InputGone));
            }
            None => return Err(Error::Unavailable("its prompt cannot be read yet".to_owned())),
        };
        // Where a provider cannot open our links, the moderator cannot either.
        let inline = self
            .engine
            .policy_of(task)
            .await?
            .models
            .get(&task.model)
            .is_some_and(|model| model.inline_images == Some(true));
        let sources = match self.engine.storage().source_links(task, &content, inline).await? {
            Sources::Ready(sources) => sources,
            Sources::Gone => return Ok(Ok(Verdict::InputGone)),
            Sources::NoRoom => return Err(Error::Unavailable("other orders' files fill the memory".to_owned())),
        };
        Ok(self.moderator(moderation).await?.judge(&texts, &sources.images()).await)
    }

    pub(crate) async fn moderator(self, settings: &'a Moderation) -> Result<Moderator<'a>, Error> {
        let mut key = None;
        if let Some(secret) = settings.secret.clone().map(SecretId::ProviderKey) {
            let unset = || Error::Unavailable(format!("{} is not set", secret.variable()));
            key = Some(self.engine.secrets(&secret).await?.into_iter().next().ok_or_else(unset)?);
        }
        Ok(Moderator { settings, key, transport: self.engine.transport() })
    }

    async fn end_round(self, tenant: &TenantId, busy: Screener, verdicts: &[Verdict]) -> Result<(), Error> {
        let waits =
            verdicts.iter().map(|verdict| if let Verdict::Unknown(wait) = verdict { Some(*wait) } else { None });
        let all_failed = waits.collect::<Option<Vec<_>>>().and_then(|waits| waits.into_iter().max());
        let rest = all_failed.map(|asked| Verdict::wait_after(busy.failures, asked, self.engine.random().number()));
        let next = self.engine.store.unscreened(tenant, 1).await?.iter().map(|entry| entry.from).min();
        let now = self.engine.now();
        let failures = match (rest, next) {
            (Some(_), Some(_)) => busy.failures + 1,
            (None, Some(_)) if verdicts.is_empty() => busy.failures,
            (_, _) => 0,
        };
        // With no task left, the sweep has it look once more before it is dropped.
        let due_at = next
            .map_or(now + SETTLING_TIME, |at| at.min(now + Verdict::LONGEST_WAIT).max(now + rest.unwrap_or_default()));
        let is_told_to_wait = all_failed.flatten().is_some();
        let idle = Screener { is_busy: false, is_told_to_wait, failures, due_at, ..busy };
        let ring = if self.engine.store.save_screener(tenant, busy, idle, true).await? {
            next.map(|_| Some(due_at).filter(|at| *at > now))
        } else {
            // Orders have come meanwhile.
            _ = retry!(
                self.engine,
                Patience::BRIEF,
                self.engine.store.save_screener(tenant, busy, idle, false).await.and_then(won)
            );
            Some(is_told_to_wait.then_some(due_at))
        };
        self.engine.ring(Vec::from_iter(ring.map(|at| Chore::Screen(tenant.clone()).ring(at)))).await;
        Ok(())
    }
}

fn won(has_won: bool) -> Result<(), StoreError> {
    if has_won { Ok(()) } else { Err(StoreError::Raced) }
}
