//! What a submit or a status read came to.

use serde::{Deserialize, Serialize};

use super::Cause;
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
    /// The model is gone, forbidden or unpriced, or a gateway's own account for it is dry.
    Model,
    /// The model is over a limit of its own.
    ModelLimit {
        retry_after: Option<Duration>,
    },
    /// The request broke a gateway, or a firewall turned it away. It may be about this request alone.
    Fault,
}

impl Decline {
    /// Whether the request itself may be the cause. A limit or a "busy" never is.
    pub(crate) fn may_be_about_the_task(self) -> bool {
        match self {
            Self::Account | Self::Model | Self::Fault => true,
            Self::NotSent
            | Self::Unreachable
            | Self::Busy { .. }
            | Self::RateLimited { .. }
            | Self::ModelLimit { .. } => false,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NotSent => "not_sent",
            Self::Unreachable => "unreachable",
            Self::Busy { .. } => "busy",
            Self::RateLimited { .. } => "rate_limited",
            Self::Account => "account",
            Self::Model => "model",
            Self::ModelLimit { .. } => "model_limit",
            Self::Fault => "fault",
        }
    }

    pub fn retry_after(self) -> Duration {
        match self {
            Self::Busy { retry_after } | Self::RateLimited { retry_after } | Self::ModelLimit { retry_after } => {
                retry_after.unwrap_or_default()
            }
            Self::NotSent | Self::Unreachable | Self::Account | Self::Model | Self::Fault => Duration::default(),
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
    /// The task waited in a backup that has been restored, and may have been sent after that was taken.
    Restored,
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
