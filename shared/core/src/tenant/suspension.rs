//! A suspended tenant can order nothing, and none of its tasks starts.

use serde::{Deserialize, Serialize};

use super::Tenant;
use crate::refusal::Refusal;
use crate::task::Actor;
use crate::time::Instant;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspension {
    pub at: Instant,
    pub operator: String,
    pub note: String,
}

impl Suspension {
    /// Whom the journal names for the tasks that it cancels.
    pub fn actor(&self) -> Actor {
        Actor::Operator { name: self.operator.clone(), note: self.note.clone() }
    }
}

impl Tenant {
    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    pub fn require_not_closed(&self) -> Result<(), Refusal> {
        self.closed_at.map_or(Ok(()), |_| Err(Refusal::Conflict(format!("The tenant `{}` is closed.", self.id))))
    }

    /// The tenant under a suspension, or with `None` out of one. It gives `None` if that is so already: the first
    /// suspension's name and reason stand.
    pub fn with_suspension(self, suspension: Option<Suspension>) -> Result<Option<Self>, Refusal> {
        if self.is_suspended() == suspension.is_some() {
            return Ok(None);
        }
        self.require_not_closed()?;
        Ok(Some(Self { suspension, ..self }))
    }

    /// `None` if it is closed already.
    pub fn closed(self, by: Suspension) -> Option<Self> {
        self.closed_at.is_none().then_some(Self {
            closed_at: Some(by.at),
            suspension: Some(by),
            has_webhook: false,
            ..self
        })
    }

    pub fn require_not_suspended(&self) -> Result<(), Refusal> {
        if self.is_suspended() { Err(Refusal::Suspended) } else { Ok(()) }
    }
}
