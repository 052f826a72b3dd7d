//! The append-only record of money. It holds no personal data and is never deleted.

use serde::{Deserialize, Serialize};

use super::Hold;
use crate::ids::{ModelName, TaskId, TenantId};
use crate::money::Money;
use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LedgerKind {
    Hold,
    Charge,
    Release,
    Refund,
    Credit,
    /// Credit that is taken back.
    Debit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerRow {
    pub tenant: TenantId,
    pub at: Instant,
    pub kind: LedgerKind,
    pub hold: Hold,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    /// For a credit or a debit: the operator's own reference, which makes it idempotent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// For a debit: how much more was asked for than was unspent.
    #[serde(default, skip_serializing_if = "Money::is_zero")]
    pub shortfall: Money,
}
