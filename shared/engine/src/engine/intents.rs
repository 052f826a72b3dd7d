//! Carrying out work of many writes: first in its request, and then, if any is left, in the sweep.

use std::collections::BTreeSet;

use futures::future::{BoxFuture, join_all};
use reelq_core::TenantId;
use reelq_core::internal::Intent;
use reelq_store::{Scope, StoreError};

use super::{Engine, Patience, retry};
use crate::deadline::Deadline;
use crate::error::{Error, skip_unreadable};

/// Each gets the sweep's whole time, and then goes behind the others, so that a long one holds none of them up.
const INTENTS_AT_ONCE: usize = 32;
const INTENTS_READ: usize = 8 * INTENTS_AT_ONCE;

/// Records work of many writes, and carries it on until it is done.
#[derive(Clone, Copy)]
pub(crate) struct Intents<'a> {
    pub engine: &'a Engine,
}

impl<'a> Intents<'a> {
    /// Records an intent and works at it until `deadline`. It gives what is left for the sweep.
    pub(crate) async fn carry_out(self, intent: Intent, deadline: Deadline) -> Result<Option<Intent>, Error> {
        self.record_intent(&intent).await?;
        let left = self.work_at(&intent, deadline).await?;
        self.advance_intent(&intent, left.as_ref()).await?;
        Ok(left)
    }

    pub(crate) async fn record_intent(self, intent: &Intent) -> Result<(), Error> {
        retry!(
            self.engine,
            Patience::REQUEST,
            self.engine.store.save_intent(intent, self.engine.now() + intent.rest(self.engine.now())).await
        )
    }

    pub(crate) async fn advance_intent(self, read: &Intent, left: Option<&Intent>) -> Result<(), Error> {
        let due_at = self.engine.now() + left.map(|left| left.rest(self.engine.now())).unwrap_or_default();
        retry!(self.engine, Patience::BRIEF, self.engine.store.advance_intent(read, left, due_at).await)
    }

    /// The place in a list of tasks from which a read gives all that are on it now. `None` if there are none.
    pub(crate) async fn top_of_list(self, tenant: &TenantId, scope: Scope<'_>) -> Result<Option<String>, Error> {
        let newest = self.engine.store.tasks_of(tenant, scope, None, 1).await?;
        Ok(newest.rows.first().map(|task| task.id.to_string()).or(newest.next).map(|id| format!("{id}~")))
    }

    pub(crate) async fn finish_intents(self, deadline: Deadline) -> Result<(), Error> {
        let (mut outcomes, mut taken) = (Vec::new(), BTreeSet::new());
        // Thousands of gifts may expire at one midnight.
        loop {
            let mut due = self.engine.store.due_intents(self.engine.now(), INTENTS_READ).await?;
            let has_more = due.len() == INTENTS_READ;
            due.retain(|intent| taken.insert(intent.subject()));
            for some in due.chunks(INTENTS_AT_ONCE) {
                outcomes.extend(join_all(some.iter().map(|intent| self.take_over(intent, deadline))).await);
                if deadline.has_passed() {
                    break;
                }
            }
            if !has_more || due.is_empty() || deadline.has_passed() {
                return outcomes.into_iter().collect();
            }
        }
    }

    async fn take_over(self, intent: &Intent, deadline: Deadline) -> Result<(), Error> {
        match self.work_at(intent, deadline).await {
            Ok(left) => self.advance_intent(intent, left.as_ref()).await,
            Err(error) => {
                tracing::warn!(about = intent.subject(), %error, "unfinished work could not be carried on");
                self.advance_intent(intent, Some(intent)).await?;
                match error {
                    Error::Store(StoreError::Raced) => Ok(()),
                    error => skip_unreadable(Err::<(), _>(error)).map(drop),
                }
            }
        }
    }

    /// Gives what is left of it.
    fn work_at(self, intent: &'a Intent, until: Deadline) -> BoxFuture<'a, Result<Option<Intent>, Error>> {
        Box::pin(async move {
            match intent {
                Intent::Suspend { tenant, at } => {
                    let is_done = self.engine.finish_suspension(tenant, *at, until).await?;
                    Ok((!is_done).then(|| intent.clone()))
                }
                Intent::EraseUser { tenant, user, uploads_before, after } => {
                    self.engine.go_on_erasing((tenant, user), *uploads_before, after.clone(), until).await
                }
                Intent::CancelBatch { tenant, batch, by, after } => {
                    self.engine.go_on_cancelling((tenant, batch), by, after.clone(), until).await
                }
                Intent::BookExpiries { at, .. } if self.engine.now() < *at => Ok(Some(intent.clone())),
                Intent::BookExpiries { tenant, .. } => self.engine.book_expiries(tenant).await.map(|()| None),
                Intent::HoldRestored { tag } => self.engine.restore_hold().go_on_holding(tag, until).await,
                Intent::Mend { after } => self.engine.mender().mend(after.clone(), until).await,
                Intent::MendTenant { tenant, scan } => {
                    self.engine.mender().mend_tenant(tenant, scan.clone(), until).await
                }
                Intent::FollowClock { after } => self.engine.timekeeper().follow_clock(after.clone(), until).await,
                Intent::FollowClockAgain { times_left } => {
                    self.engine.timekeeper().pull_in_what_is_due().await?;
                    Ok((*times_left > 1).then(|| Intent::FollowClockAgain { times_left: times_left - 1 }))
                }
                Intent::MoveTasks { model, version, by, after } => {
                    self.engine.forget_current_policy();
                    let current = self.engine.current_policy().await?;
                    if current.version != *version {
                        return Ok(None);
                    }
                    let next = self.engine.move_until(model, &current, after.clone(), by, until).await?.next;
                    let (model, version, by) = (model.clone(), version.clone(), by.clone());
                    Ok(next.map(|next| Intent::MoveTasks { model, version, by, after: Some(next) }))
                }
            }
        })
    }
}
