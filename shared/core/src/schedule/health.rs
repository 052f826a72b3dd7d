//! When a pool pauses, and how it comes back.

use serde::{Deserialize, Serialize};

use crate::policy::Pool;
use crate::provider::{Decline, Submission};
use crate::time::{Duration, Instant};

/// So an outage cannot turn the whole queue into review work.
const FAILURES_BEFORE_PAUSE: u32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolHealth {
    pub rev: u64,
    /// Connection failures and unknown outcomes in a row.
    pub failures: u32,
    pub pause: Option<Pause>,
    /// The operator who paused the pool. Only an operator starts it again.
    pub paused_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub reason: PauseReason,
    /// When this round began. Answers to submits made before it say nothing new.
    pub since: Instant,
    pub until: Instant,
    pub round: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseReason {
    RateLimited,
    Account,
    Outage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// One task may go, to see whether the provider is back.
    Probe,
    Closed,
}

impl Pool {
    pub fn has_account_of(&self, other: &Self) -> bool {
        (&self.secret, &self.base_url) == (&other.secret, &other.base_url)
    }

    /// Whether what became of a submit made under `then`, this pool in some policy version, bears on its health. An
    /// account that was replaced because it is dead must not pause its successor; its own tasks back off one by one.
    pub fn learns_from(&self, then: &Self, submission: &Submission) -> bool {
        self.has_account_of(then)
            || !matches!(submission, Submission::Declined(Decline::Account | Decline::Unreachable))
    }
}

impl PoolHealth {
    pub fn gate(&self, now: Instant) -> Gate {
        match self.pause {
            _ if self.paused_by.is_some() => Gate::Closed,
            Some(pause) if now < pause.until => Gate::Closed,
            Some(Pause { reason: PauseReason::Account | PauseReason::Outage, .. }) => Gate::Probe,
            Some(Pause { reason: PauseReason::RateLimited, .. }) | None => Gate::Open,
        }
    }

    /// Closes the gate behind a probe, until its answer is due.
    pub fn send_probe(&mut self, pool: &Pool, now: Instant) {
        if let Some(pause) = &mut self.pause {
            pause.until = now + pool.submit_timeout;
        }
    }

    /// Learns from the outcome of a submit that was made at `sent_at`.
    pub fn record(&mut self, submission: &Submission, sent_at: Instant, pool: &Pool, now: Instant, jitter: u64) {
        let retry_after =
            if let Submission::Declined(decline) = submission { decline.retry_after() } else { Duration::default() };
        // A rate limit lasts for as long as the provider said, whatever becomes of submits that were already on their way.
        let stands = |pause: &&mut Pause| {
            sent_at < pause.since || (pause.reason == PauseReason::RateLimited && sent_at < pause.until)
        };
        if let Some(pause) = self.pause.as_mut().filter(stands) {
            if retry_after > Duration::default() {
                pause.until = pause.until.max(now + retry_after);
            }
            return;
        }
        let reason = match submission {
            Submission::Declined(Decline::NotSent) => return,
            Submission::Accepted(_) | Submission::Rejected(_) | Submission::Declined(Decline::Busy { .. }) => {
                self.failures = 0;
                self.pause = None;
                return;
            }
            Submission::Declined(Decline::RateLimited { .. }) => PauseReason::RateLimited,
            Submission::Declined(Decline::Account) => PauseReason::Account,
            Submission::Declined(Decline::Unreachable) | Submission::Unknown(_) => {
                self.failures += 1;
                if self.failures < FAILURES_BEFORE_PAUSE
                    && self.pause.is_none_or(|pause| pause.reason == PauseReason::RateLimited)
                {
                    return;
                }
                PauseReason::Outage
            }
        };
        let round = self.pause.map_or(0, |pause| pause.round + 1);
        self.pause =
            Some(Pause { reason, since: now, until: now + pool.backoff(round, jitter).max(retry_after), round });
    }
}
