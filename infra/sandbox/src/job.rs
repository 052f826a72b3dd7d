//! Jobs, and the scripts that say how they go.

use reelq_core::{Duration, Instant, ProviderKind};
use serde_json::Value;
use url::Url;

/// How the sandbox treats one submit.
#[derive(Clone, Copy, Debug)]
pub struct Script {
    pub reception: Reception,
    pub render: Duration,
    pub fails: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reception {
    Accept,
    /// Bills, then answers as a proxy does when it has lost its upstream.
    ProxyError,
    /// Bills, then answers 200 with no id.
    NoId,
    RateLimit,
    /// The provider's own "not now".
    Busy,
    NoCredit,
    Invalid,
}

impl Script {
    pub fn renders_in(render: Duration) -> Self {
        Self { reception: Reception::Accept, render, fails: false }
    }

    /// Obeys the tags `[fail]`, `[reject]`, `[lose]` and `[slow]` in a prompt.
    pub fn tagged(prompt: &str, render: Duration) -> Self {
        let receptions = [("[reject]", Reception::Invalid), ("[lose]", Reception::ProxyError)];
        Self {
            reception: receptions
                .into_iter()
                .find(|(tag, _)| prompt.contains(tag))
                .map_or(Reception::Accept, |found| found.1),
            render: if prompt.contains("[slow]") { Duration::hours(1) } else { render },
            fails: prompt.contains("[fail]"),
        }
    }
}

/// One bill.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: String,
    pub provider: ProviderKind,
    pub model: String,
    pub prompt: String,
    pub request: Value,
    pub callback: Option<Url>,
    pub started: Instant,
    pub ends: Instant,
    /// What it comes to at `ends`.
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
}

impl Job {
    /// `None` while it renders.
    pub fn outcome_at(&self, now: Instant) -> Option<Outcome> {
        (now >= self.ends).then_some(self.outcome)
    }
}
