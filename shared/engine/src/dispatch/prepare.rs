//! Fetching all that a submit needs. Everything that can fail is fetched before the task is claimed.

use reelq_core::internal::{Answered, Routing};
use reelq_core::{
    Actor, AttemptToken, Cause, Decline, Draft, Duration, Instant, Options, Pick, Prompt, SourceFiles, Submission, Task,
};
use reelq_providers::{file_limits, inlines_images};
use secrecy::SecretString;

use super::Dispatcher;
use super::pass::Pass;
use crate::error::Error;
use crate::files::{SourceLinks, Sources};

/// Time kept at the end of an invocation for saving the provider's answer.
const SAVE_RESERVE: Duration = Duration::seconds(20);

pub(super) struct Prepared {
    pub task: Task,
    pub token: AttemptToken,
    pub routing: Routing,
    pub prompt: Prompt,
    pub options: Options,
    pub sources: SourceLinks,
    pub key: SecretString,
    /// Whether its being accepted would teach the pool's health nothing.
    pub is_settled: bool,
}

/// A task that has left the line, been moved or been refused since the plan was made needs a new plan.
pub(super) fn is_as_picked(task: &Task, pick: &Pick) -> bool {
    let picked = &pick.entry;
    task.line_entry().is_some_and(|entry| {
        (&entry.pool, &entry.moved_to) == (&picked.pool, &picked.moved_to)
            && (picked.needs.is_none() || (&entry.model, &entry.needs) == (&picked.model, &picked.needs))
    })
}

impl Dispatcher {
    /// `None` if the key is missing, which pauses its account.
    pub(super) async fn key_for(
        &self,
        pass: &Pass<'_>,
        pick: &Pick,
        routing: &Routing,
    ) -> Result<Option<SecretString>, Error> {
        let engine = &self.engine;
        let pool = &routing.route.policy.pools[pass.name];
        let account = pool.account(&pick.placement.account.secret, None);
        let needed = [pool.submit_timeout, Draft::SUBMIT_LEASE_MARGIN, SAVE_RESERVE].map(Duration::millis);
        if pass.deadline.left().millis() < needed.iter().sum() {
            return Err(Error::Unavailable("too little of this invocation is left for a submit".to_owned()));
        }
        let (decline, cause) = match engine.provider_key(account).await {
            Ok(Some(key)) => return Ok(Some(key)),
            Ok(None) => (Decline::Account, format!("the API key of `{}` is not set", account.secret)),
            // The store of secrets is down, which says nothing of the account.
            Err(error) => (Decline::Unreachable, error.to_string()),
        };
        tracing::error!(pool = %pass.name, error = cause, "no provider key");
        let answered = Answered {
            task: &engine.task(&pick.entry.task).await?,
            account,
            provider_model: &routing.route.provider_model,
            submission: &Submission::Declined(decline),
            cause: &Cause::default().after(&cause),
            sent_at: engine.now(),
        };
        self.record_health(pass.name, &answered).await;
        Ok(None)
    }

    /// `None` if the task cannot be sent. If it is not in line, or not all of its admission shows, whoever writes
    /// it rings the pool.
    pub(super) async fn prepare(
        &self,
        pick: &Pick,
        routing: &Routing,
        key: SecretString,
    ) -> Result<Option<Prepared>, Error> {
        let engine = &self.engine;
        let id = &pick.entry.task;
        let (task, content) = futures::try_join!(engine.store.task(id), engine.store.content(id))?;
        let Some(task) = task.filter(|task| is_as_picked(task, pick)) else { return Ok(None) };
        if engine.restore_hold().is_yet_to_be_held(id).await? {
            return Ok(None);
        }
        let Some(prompt) = content.prompt.clone() else {
            // A recovery has kept the task, and not the rest of its admission.
            if engine.memory.restore.may_cover(id, engine.now()) {
                engine.apply(task, Actor::Dispatcher, Draft::fail_for_lost_input).await?;
            }
            return Ok(None);
        };
        let route = routing.route.route();
        let sources =
            match engine.storage().source_links(&task, &content, inlines_images(route.pool(), &route.model)).await? {
                Sources::Ready(links) => links,
                Sources::NoRoom => {
                    engine
                        .wake_pool_at(&routing.route.pool, Instant::from_millis((engine.now().seconds() + 1) * 1000))
                        .await;
                    return Ok(None);
                }
                Sources::Gone => {
                    engine.apply(task, Actor::Dispatcher, Draft::fail_for_lost_input).await?;
                    return Ok(None);
                }
            };
        let mut options = task.extras.options_with(&content);
        if !routing.is_usual {
            let files = SourceFiles { found: sources.files.clone(), provider_limits: file_limits };
            if !route.has_room_for(&content, &options, &files) {
                engine.apply(task, Actor::Dispatcher, |draft| draft.rule_out(&routing.route)).await?;
                return Ok(None);
            }
            options = engine.policy_of(&task).await?.models[route.name].options_for(&route.model, &options);
        }
        let token = AttemptToken::new(engine.random().bytes());
        let (routing, is_settled) = (routing.clone(), pick.placement.is_settled);
        Ok(Some(Prepared { task, token, routing, prompt, options, sources, key, is_settled }))
    }
}
