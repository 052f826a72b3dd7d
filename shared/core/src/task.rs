//! A task: what was ordered, where it stands, and each attempt at it. Its prompt and metadata are kept elsewhere.

mod journal;

use std::collections::BTreeSet;

pub use journal::{Actor, Event, Reason};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::content::VideoType;
use crate::ids::{
    AttemptToken, BatchName, ClassName, Feature, JobId, ModelName, PolicyVersion, PoolName, TaskId, TenantId, UserId,
};
use crate::lifecycle::Candidate;
use crate::money::{Hold, Money};
use crate::policy::Policy;
use crate::provider::{Cause, Decline, Doubt};
use crate::refusal::Refusal;
use crate::time::{Duration, Instant};

/// Empty fields are left out when stored: DynamoDB bills each write by the started kilobyte.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    /// Counts writes. Each write is conditional on it; zero means not stored yet.
    pub rev: u64,
    pub tenant: TenantId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    /// The digest under which its idempotency key is stored.
    pub key_digest: String,
    pub policy: PolicyVersion,
    pub feature: Feature,
    pub class: ClassName,
    /// The model that was ordered; see [`Task::rendering_model`].
    pub model: ModelName,
    /// The pool in which it waits or runs.
    pub pool: PoolName,
    pub seconds: u32,
    pub size: String,
    pub hold: Hold,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_metadata: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: Option<BatchName>,
    /// Whether it counts against its user's limits, which it does if the plan had any when it was ordered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metered: bool,
    /// Whether its tenant had a webhook endpoint when it was ordered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: bool,
    /// Its owner has asked for its content to be deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Fallback,
    pub created_at: Instant,
    pub updated_at: Instant,
    pub start_by: Instant,
    pub stage: Stage,
    /// Whether it counts against `max_waiting`: until a provider has taken it, or it ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel: Option<Cancel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewReason>,
    /// The latest attempt, and every earlier one that may have billed. The journal has the refused ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// What its stored video is, once it is ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub video_type: VideoType,
    /// How many events its journal has.
    pub event_count: u32,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The seven states that clients see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Accepted,
    Queued,
    Submitted,
    Checking,
    Ready,
    Failed,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 7] =
        [Self::Accepted, Self::Queued, Self::Submitted, Self::Checking, Self::Ready, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        ["accepted", "queued", "submitted", "checking", "ready", "failed", "cancelled"][self as usize]
    }
}

/// Where a task stands. [`Task::state`] is derived from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Backlog,
    InLine {
        since: Instant,
        /// Set while it backs off after a refusal.
        not_before: Option<Instant>,
    },
    /// Claimed; the submit is on its way.
    Sending {
        /// Its age in line, which it gets back if it is refused.
        since: Instant,
        lease_until: Instant,
    },
    /// A job may exist, but we have no id for it.
    Lost {
        since: Instant,
        /// When to stop hoping for the id.
        search_until: Option<Instant>,
        /// When next to look for it on the provider's list.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        look_at: Option<Instant>,
    },
    Rendering {
        /// `finish_within` and `give_up_after` count from here.
        started_at: Instant,
        /// `None` once polling has been given up.
        poll_at: Option<Instant>,
        #[serde(default, skip_serializing_if = "is_default")]
        overdue: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        progress: Option<u8>,
        /// The same as `missing_since`, except that it is long ago for a job id that an operator has just typed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unreadable_since: Option<Instant>,
        /// Since when no read has shown the job. After `longest_render` it must have ended, and its slot is freed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        missing_since: Option<Instant>,
    },
    /// The provider is done; the video is not ours yet.
    Copying {
        rendered_at: Instant,
        /// `None` once copying has been given up.
        copy_at: Option<Instant>,
        failures: u32,
    },
    Done {
        ending: Ending,
        retention: Retention,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Ready {
        #[serde(default, skip_serializing_if = "is_default")]
        refunded: bool,
    },
    Failed(Failure),
    /// An operator ended it as failed, and kept the price.
    ChargedByOperator {
        #[serde(default, skip_serializing_if = "is_default")]
        refunded: bool,
    },
    Cancelled,
    Expired,
    Suspended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Rejected(Cause),
    Render(Cause),
    CancelledByProvider,
    ReleasedByOperator,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// When the video and the prompt go. `None` once they are gone.
    pub content_until: Option<Instant>,
    pub task_until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cancel {
    Checking,
    Unsupported,
    Done,
    TooLate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewReason {
    OutcomeUnknown,
    Overdue,
    GaveUp,
    JobUnreadable,
    CopyFailed,
    ResubmitExpired,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    #[default]
    Forbidden,
    Allowed,
    Taken(ModelName),
}

/// One submit to a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub token: AttemptToken,
    /// With the task's policy version, this names the provider account.
    pub pool: PoolName,
    pub at: Instant,
    /// Whether a callback URL went with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: bool,
    pub outcome: AttemptOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobId>,
    /// When we learned that its job had ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Instant>,
    /// What the provider reports that it cost us.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Money>,
    /// Short digests of the latest callbacks' event ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<String>,
    /// While it has no job: those on the provider's list that could be its own, the likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    /// What went wrong with it last, in the provider's words where there are any. Only operators see it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptOutcome {
    Sending,
    Accepted,
    #[serde(rename = "refused")]
    Declined(Decline),
    Rejected,
    Unknown(Doubt),
}

impl Attempt {
    /// How many candidates an operator is offered. One more is kept, which shows that there are more.
    pub const CANDIDATES_OFFERED: usize = 20;

    pub(crate) fn accept(&mut self, job: JobId) {
        self.outcome = AttemptOutcome::Accepted;
        self.job = Some(job);
        self.cause = Cause::default();
    }

    /// Whether the provider's list had more jobs that could be its own than are offered.
    pub fn has_more_candidates(&self) -> bool {
        self.candidates.len() > Self::CANDIDATES_OFFERED
    }

    pub fn may_bill(&self) -> bool {
        match self.outcome {
            AttemptOutcome::Sending | AttemptOutcome::Accepted | AttemptOutcome::Unknown(_) => true,
            AttemptOutcome::Declined(_) | AttemptOutcome::Rejected => false,
        }
    }
}

/// Which kind of work a task waits for. Each kind is swept apart, so a flood of one cannot delay another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    StartDeadline,
    Provider,
    Copy,
    Retention,
}

/// Names the tasks whose waits are reported together.
pub fn cohort(policy: &PolicyVersion, class: &ClassName) -> String {
    format!("{policy}/{class}")
}

impl Task {
    pub fn state(&self) -> State {
        let in_doubt = self.review.is_some() || self.cancel == Some(Cancel::Checking);
        match &self.stage {
            Stage::Backlog => State::Accepted,
            Stage::InLine { .. } => State::Queued,
            Stage::Lost { .. } | Stage::Rendering { overdue: true, .. } => State::Checking,
            Stage::Sending { .. } | Stage::Rendering { .. } | Stage::Copying { .. } if in_doubt => State::Checking,
            Stage::Sending { .. } | Stage::Rendering { .. } | Stage::Copying { .. } => State::Submitted,
            Stage::Done { ending, .. } => match ending {
                Ending::Ready { .. } => State::Ready,
                Ending::Failed(_) | Ending::ChargedByOperator { .. } => State::Failed,
                Ending::Cancelled | Ending::Expired | Ending::Suspended => State::Cancelled,
            },
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Stage::Done { ending, .. } = &self.stage { Some(ending) } else { None }
    }

    /// Whether it is `accepted` or `queued`.
    pub fn waits_for_slot(&self) -> bool {
        matches!(self.stage, Stage::Backlog | Stage::InLine { .. })
    }

    /// When the provider finished a video that we have not stored yet.
    pub fn rendered_at(&self) -> Option<Instant> {
        if let Stage::Copying { rendered_at, .. } = self.stage { Some(rendered_at) } else { None }
    }

    /// When it was charged or released. `policy` is its own version.
    pub fn ended_at(&self, policy: &Policy) -> Option<Instant> {
        if let Stage::Done { retention, .. } = self.stage {
            Some(retention.task_until - policy.keep_tasks)
        } else {
            None
        }
    }

    pub fn held(&self) -> Money {
        if self.ending().is_none() { self.hold.amount } else { Money::ZERO }
    }

    /// What the tenant pays for it, after any refund.
    pub fn charged(&self) -> Money {
        match self.ending() {
            Some(Ending::Ready { refunded: false } | Ending::ChargedByOperator { refunded: false }) => self.hold.amount,
            Some(_) | None => Money::ZERO,
        }
    }

    pub fn is_refunded(&self) -> bool {
        matches!(self.ending(), Some(Ending::Ready { refunded: true } | Ending::ChargedByOperator { refunded: true }))
    }

    /// Until when its video may be fetched.
    pub fn result_until(&self, now: Instant) -> Result<Instant, Refusal> {
        let Stage::Done { ending, retention } = &self.stage else { return Err(Refusal::NotReady) };
        let Ending::Ready { .. } = ending else { return Err(Refusal::NoResult) };
        retention.content_until.filter(|until| now < *until && !self.erased).ok_or(Refusal::ResultExpired)
    }

    /// The model that is sent to the provider: the ordered one, or its fallback.
    pub fn rendering_model(&self) -> &ModelName {
        if let Fallback::Taken(model) = &self.fallback { model } else { &self.model }
    }

    pub fn cohort(&self) -> String {
        cohort(&self.policy, &self.class)
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// From its admission to its claim, if this is its first attempt.
    pub fn first_wait(&self) -> Option<Duration> {
        self.attempt().filter(|attempt| attempt.number == 1).map(|first| first.at.since(self.created_at))
    }

    pub fn job(&self) -> Option<&JobId> {
        self.attempt()?.job.as_ref()
    }

    /// Every provider job that belongs to it, by [`crate::Pool::job_name`].
    pub fn jobs(&self, policy: &Policy) -> BTreeSet<String> {
        let named = self.attempts.iter().filter_map(|attempt| Some((&attempt.pool, attempt.job.as_ref()?)));
        named.map(|(pool, job)| policy.pools[pool].job_name(job)).collect()
    }

    /// Its timer as the sweep's index has it. Moving an entry there costs twice what a poll's own write does, so a poll's
    /// time is rounded up to six intervals, or a minute if that is less.
    pub fn backstop(&self, policy: &Policy) -> Option<(Timer, Instant)> {
        let (timer, at) = self.timer(policy)?;
        let Stage::Rendering { started_at, .. } = self.stage else { return Some((timer, at)) };
        let grain = (6 * policy.pools[&self.pool].poll_every.millis()).min(60_000);
        Some((timer, started_at + Duration::from_millis(at.since(started_at).millis().next_multiple_of(grain))))
    }

    /// When it next needs attention. Only a task that stands on the review list can be without a time.
    pub fn timer(&self, policy: &Policy) -> Option<(Timer, Instant)> {
        match self.stage {
            Stage::Backlog | Stage::InLine { .. } => Some((Timer::StartDeadline, self.start_by)),
            Stage::Sending { lease_until, .. } => Some((Timer::Provider, lease_until)),
            Stage::Lost { search_until, look_at, .. } => Some((Timer::Provider, look_at.or(search_until)?)),
            Stage::Rendering { poll_at, overdue: true, .. } => Some((Timer::Provider, poll_at?)),
            Stage::Rendering { poll_at, started_at, .. } => {
                Some((Timer::Provider, poll_at?.min(started_at + policy.classes[&self.class].finish_within)))
            }
            Stage::Copying { copy_at, .. } => Some((Timer::Copy, copy_at?)),
            Stage::Done { retention, .. } => {
                Some((Timer::Retention, retention.content_until.unwrap_or(retention.task_until)))
            }
        }
    }
}
