//! Work of many writes. Its first write records it here, so that the sweep can finish it if its request is cut off.

use serde::{Deserialize, Serialize};

use crate::ids::{BatchName, ModelName, PolicyVersion, TaskId, TenantId, UserId, digest};
use crate::mend::Scan;
use crate::task::{Actor, LaneKey};
use crate::time::{Duration, Instant};

/// Each `after` is a place in a list, past which work is left. A user's or a batch's tasks are taken newest first, so
/// what is ordered later is spared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// Cancel what a suspended tenant has waiting.
    Suspend {
        tenant: TenantId,
        at: Instant,
    },
    /// `uploads_before` is `None` once the uploads are done.
    EraseUser {
        tenant: TenantId,
        user: UserId,
        uploads_before: Option<Instant>,
        after: Option<String>,
    },
    CancelBatch {
        tenant: TenantId,
        batch: BatchName,
        by: Actor,
        after: String,
    },
    /// It ends if `version` is no longer current, since its operator has not seen the next one.
    MoveTasks {
        model: ModelName,
        version: PolicyVersion,
        by: Actor,
        after: Option<MovePosition>,
    },
    /// The clock has gone back: pull in all that it had planned. The tenants come last.
    FollowClock {
        after: Option<TenantId>,
    },
    /// Look again for work that it had planned, which the index of what is due may not have shown yet.
    FollowClockAgain {
        times_left: u32,
    },
    /// Hold what the tenant with this tag had waiting in a restored backup. Until then none of that is sent.
    HoldRestored {
        tag: String,
    },
    /// Mend what a recovery has kept of half a transaction: in the pools, and then in each tenant.
    Mend {
        after: Option<TenantId>,
    },
    /// The same for a tenant that takes longer than a sweep. With no `scan`, it was too busy to be counted.
    MendTenant {
        tenant: TenantId,
        scan: Option<Scan>,
    },
    /// Book the expiry of credit, once it is `at`. `cause` tells it from the tenant's others.
    BookExpiries {
        tenant: TenantId,
        at: Instant,
        cause: String,
    },
}

/// The last backlog task that a move has looked at.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct MovePosition {
    #[doc(hidden)]
    pub tenant: TenantId,
    #[doc(hidden)]
    pub lane: LaneKey,
    #[doc(hidden)]
    pub task: Option<TaskId>,
}

impl Intent {
    /// How the subject of each [`Intent::BookExpiries`] begins.
    const OF_EXPIRIES: &str = "expire#";

    /// Whether a [subject](Self::subject) is that of an expiry which is yet to come.
    pub fn is_coming_expiry(subject: &str, now: Instant) -> bool {
        let millis = subject.strip_prefix(Self::OF_EXPIRIES).and_then(|rest| rest.split('#').nth(1)?.parse().ok());
        millis.is_some_and(|millis| now < Instant::from_millis(millis))
    }

    /// What it is about. A later intent about the same thing takes an earlier one's place.
    pub fn subject(&self) -> String {
        match self {
            Self::Suspend { tenant, .. } => format!("suspend#{tenant}"),
            Self::EraseUser { tenant, user, .. } => format!("erase#{tenant}#{}", digest(&[user.as_str()])),
            Self::CancelBatch { tenant, batch, .. } => format!("cancel#{tenant}#{batch}"),
            Self::MoveTasks { model, .. } => format!("move#{model}"),
            Self::FollowClock { .. } => "clock".to_owned(),
            Self::FollowClockAgain { .. } => "clock#again".to_owned(),
            Self::HoldRestored { tag } => format!("hold#{tag}"),
            Self::Mend { .. } => "mend".to_owned(),
            Self::MendTenant { tenant, .. } => format!("mend#{tenant}"),
            Self::BookExpiries { tenant, at, cause } => {
                format!("{}{tenant}#{}#{cause}", Self::OF_EXPIRIES, at.millis())
            }
        }
    }

    /// How long the sweep leaves it alone.
    pub fn rest(&self, now: Instant) -> Duration {
        match self {
            Self::BookExpiries { at, .. } => at.since(now),
            // Its requests tell their operator how many tasks they have moved.
            Self::MoveTasks { .. } => Duration::seconds(15),
            Self::FollowClockAgain { .. } => Duration::minutes(1),
            Self::MendTenant { scan: None, .. } => Duration::minutes(2),
            Self::Suspend { .. }
            | Self::EraseUser { .. }
            | Self::CancelBatch { .. }
            | Self::FollowClock { .. }
            | Self::HoldRestored { .. }
            | Self::Mend { .. }
            | Self::MendTenant { scan: Some(_), .. } => Duration::default(),
        }
    }
}

impl MovePosition {
    #[doc(hidden)]
    pub fn after_backlogs() -> Self {
        Self { tenant: "z".repeat(64).parse().expect("the last of all names"), lane: "~".into(), task: None }
    }
}
