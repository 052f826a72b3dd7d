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

    pub fn require_not_suspended(&self) -> Result<(), Refusal> {
        if self.is_suspended() { Err(Refusal::Suspended) } else { Ok(()) }
    }
}
