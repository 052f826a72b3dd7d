//! The claim: the commit that must come before the paid call.

use std::sync::Arc;

use reelq_core::{
    Account, Actor, AttemptToken, Decline, Draft, Duration, Instant, Policy, Prompt, Ring, Role, Stage, Submission,
    Task,
};
use reelq_store::StoreError;
use secrecy::SecretString;

use super::lines::Pick;
use super::pass::Pass;
use crate::retry::{Patience, Retry};
use crate::{Dispatcher, Error, takes_callbacks};

/// Time kept at the end of an invocation for saving the provider's answer.
const SAVE_RESERVE: Duration = Duration::seconds(20);

/// A committed claim, with all that its submit needs.
pub(super) struct Claimed {
    pub task: Task,
    pub token: AttemptToken,
    pub policy: Arc<Policy>,
    pub prompt: Prompt,
    pub images: Vec<(Role, url::Url)>,
    pub key: SecretString,
    pub pool_was_healthy: bool,
}

#[derive(Default)]
pub(super) struct Claims {
    /// A chosen task could not be claimed, so its slot is still free.
    pub missed: bool,
    /// A backlog task took a place in line.
    pub promoted: bool,
}

impl Dispatcher {
    /// Claims one tenant's picks in turn.
    pub(super) async fn claim_all(
        &self,
        pass: &Pass<'_>,
        mut account: Option<Account>,
        picks: Vec<Pick>,
        pool_was_healthy: bool,
    ) -> Result<Claims, Error> {
        let mut claims = Claims::default();
        for pick in picks {
            // Everything that can fail comes before the claim.
            let engine = &self.engine;
            let policy = engine.policy(&pick.entry.policy).await?;
            let pool = &policy.pools[pass.name];
            if engine.now() + pool.submit_timeout + Draft::LEASE_MARGIN + SAVE_RESERVE > pass.deadline {
                return Err(Error::Unavailable("too little of this invocation is left for a submit".to_owned()));
            }
            let key = match engine.provider_key(pool).await {
                Ok(key) => key,
                Err(error) => {
                    tracing::error!(pool = %pass.name, %error, "no provider key");
                    self.learn(pass.name, pool, &Submission::Declined(Decline::Account), engine.now()).await;
                    return Ok(claims);
                }
            };
            let (task, content) =
                futures::join!(engine.task(&pick.entry.task), engine.store().content(&pick.entry.task));
            let missing = || StoreError::Broken(format!("task {} is in line but has no prompt", pick.entry.task));
            let (task, content) = (task?, content?);
            if !task.waits_for_slot() {
                claims.missed = true;
                continue;
            }
            let (images, prompt) =
                (engine.source_images(&task, &content, pool).await?, content.prompt.ok_or_else(missing)?);
            let token = AttemptToken::new(engine.random().bytes());
            match self.claim(&pick, task, account.take(), &token, &mut claims).await? {
                Some(task) => {
                    _ = pass.submits.unbounded_send(Claimed {
                        task,
                        token,
                        policy,
                        prompt,
                        images,
                        key,
                        pool_was_healthy,
                    })
                }
                None => claims.missed = true,
            }
        }
        Ok(claims)
    }

    async fn claim(
        &self,
        pick: &Pick,
        task: Task,
        account: Option<Account>,
        token: &AttemptToken,
        claims: &mut Claims,
    ) -> Result<Option<Task>, Error> {
        let (mut loaded, mut retry) =
            (account.map(|account| (task, account)), Retry::new(&self.engine, Patience::BRIEF));
        let mut unsure = false;
        loop {
            let error = match self.claim_once(pick, loaded.take(), token, claims).await {
                Ok(claimed) => return Ok(claimed),
                Err(Error::Store(StoreError::SlotTaken)) => return Ok(None),
                Err(error) => error,
            };
            if !unsure && matches!(error, Error::Store(StoreError::Unavailable(_))) {
                // The claim may stand. Walking away from it would leave an unsent task to a person.
                (unsure, retry) = (true, Retry::new(&self.engine, Patience::WORK));
            }
            retry.after(error).await?;
        }
    }

    async fn claim_once(
        &self,
        pick: &Pick,
        loaded: Option<(Task, Account)>,
        token: &AttemptToken,
        claims: &mut Claims,
    ) -> Result<Option<Task>, Error> {
        let engine = &self.engine;
        let (task, account) = match loaded {
            Some(loaded) => loaded,
            None => futures::try_join!(engine.task(&pick.entry.task), engine.account(&pick.entry.tenant))?,
        };
        if task.attempt().is_some_and(|attempt| attempt.token == *token) {
            // Our own claim, whose reply was lost.
            claims.promoted = true;
            return Ok(matches!(task.stage, Stage::Sending { .. } | Stage::Lost { .. }).then_some(task));
        }
        let max_active = engine.max_active(&account.tenant).await?;
        if account.room_to_run(max_active, &task.pool, engine.now()) == 0 || task.pool != pick.entry.pool {
            return Ok(None);
        }
        let (lane, mut draft) = (task.lane(), engine.draft(task, Actor::Dispatcher).await?);
        draft.claim(token.clone(), pick.slot, pick.score, max_active, takes_callbacks(draft.pool(), &self.public_url));
        if !draft.is_changed() {
            return Ok(None);
        }
        let mut change = engine.lane_change(account.tenant, &lane, vec![draft]).await?;
        // This pass will look again by itself.
        change.rings.retain(|ring| *ring != Ring::pool(pick.entry.pool.clone()));
        engine.commit(&mut change).await?;
        if account.run.reserved.is_some_and(|(pool, until)| pool == pick.entry.pool && engine.now() < until) {
            // If this loses a race, the reservation runs out.
            _ = engine.store().reserve_turn(&pick.entry.tenant, &pick.entry.pool, Instant::default()).await;
        }
        claims.promoted |= change.tasks.len() > 1;
        Ok(Some(change.tasks.swap_remove(0).after))
    }
}
