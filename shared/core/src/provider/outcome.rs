//! What a provider can tell us, in terms that do not depend on which provider it is.

use serde::{Deserialize, Serialize};

use crate::ids::JobId;
use crate::money::Money;
use crate::time::Duration;

/// What one call to a provider's submit route came to.
#[derive(Clone, Debug, PartialEq)]
pub enum Submission {
    Accepted(JobId),
    /// Nothing was started or billed, so the task may be sent again.
    Declined(Decline),
    /// Nothing was started or billed, and sending the same request again would not help.
    Rejected(Cause),
    /// The job may exist and may bill. Sending it again could pay twice.
    Unknown(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decline {
    /// We held the request back, for lack of time on the lease.
    NotSent,
    /// No connection was made.
    Unreachable,
    /// The provider said, in its own words, that it did not take the job.
    Busy {
        retry_after: Option<Duration>,
    },
    RateLimited {
        retry_after: Option<Duration>,
    },
    /// A bad key, or no credit.
    Account,
}

impl Decline {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotSent => "not_sent",
            Self::Unreachable => "unreachable",
            Self::Busy { .. } => "busy",
            Self::RateLimited { .. } => "rate_limited",
            Self::Account => "account",
        }
    }

    pub fn retry_after(self) -> Duration {
        match self {
            Self::Busy { retry_after } | Self::RateLimited { retry_after } => retry_after.unwrap_or_default(),
            Self::NotSent | Self::Unreachable | Self::Account => Duration::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    Timeout,
    ConnectionLost,
    /// A reply that is neither a job id nor the provider's own refusal, such as a proxy's error page.
    UnclearReply,
    LeaseExpired,
    /// The reply named a job that belongs to another task.
    ForeignJob,
}

/// One authenticated read of a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub status: JobStatus,
    /// What the provider says that the job costs us, in US dollars.
    pub cost: Option<Money>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobStatus {
    Running {
        progress: Option<u8>,
    },
    Succeeded,
    Failed(Cause),
    Cancelled,
    /// We learned nothing about the job. This never moves money.
    Unreadable(Unreadable),
}

impl JobStatus {
    pub fn is_final(&self) -> bool {
        match self {
            Self::Succeeded | Self::Failed(_) | Self::Cancelled => true,
            Self::Running { .. } | Self::Unreadable(_) => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    NotFound,
    Denied,
    UnknownWord,
    Unavailable { retry_after: Option<Duration> },
}

/// A provider's own words on a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cause(String);

impl Cause {
    const LONGEST: usize = 200;
    const QUOTATION: usize = 12;

    /// Keeps `text`, without links, hosts, long ids or control characters.
    pub fn new(text: &str) -> Self {
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        Self(words.map(scrub_word).collect::<Vec<_>>().join(" "))
    }

    /// Providers quote prompts, keys and job ids in their errors. A whole quotation is cut out; after a partial or
    /// escaped one, nothing is kept.
    pub fn without(self, private: &[&str]) -> Self {
        let quoted = private.iter().map(|text| Self::new(text).0).filter(|text| text.len() > 3);
        let text = quoted.fold(self.0, |text, private| text.replace(&private, "[removed]"));
        let kept: Vec<char> = text.chars().take(Self::LONGEST).collect();
        let is_quoted = |run: &[char]| private.iter().any(|private| private.contains(&String::from_iter(run)));
        if kept.windows(Self::QUOTATION).any(is_quoted) { Self::default() } else { Self(String::from_iter(kept)) }
    }

    /// Puts words of our own, which need no scrubbing, before it.
    pub fn after(self, ours: &str) -> Self {
        if self.0.is_empty() { Self(ours.to_owned()) } else { Self(format!("{ours}: {}", self.0)) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Links, hosts and ids are ASCII. Chinese and Japanese put no spaces around them, so each run is judged by itself.
fn scrub_word(word: &str) -> String {
    let characters: Vec<char> = word.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii() == b.is_ascii()).map(String::from_iter);
    runs.map(|run| if run.is_ascii() && is_private(&run) { "[removed]".to_owned() } else { run }).collect()
}

fn is_private(run: &str) -> bool {
    let names_host = run.split('.').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
    run.contains("://") || names_host || (run.len() > 24 && run.contains(char::is_numeric))
}
