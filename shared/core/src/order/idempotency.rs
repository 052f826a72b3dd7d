//! Idempotency keys: a repeat gives the first order's task, and another order under the same key is refused.

use super::{Caller, Order};
use crate::ids::{TaskId, UserId, digest};
use crate::refusal::Refusal;
use crate::task::Receipt;

impl Order {
    /// The digest under which an idempotency key is stored. A key belongs to a tenant and user.
    pub fn key_digest(&self, caller: &Caller, key: &str) -> Result<String, Refusal> {
        let user = self.owner(caller)?;
        Ok(digest(&[caller.tenant.as_str(), user.as_ref().map_or("", UserId::as_str), key]))
    }

    /// The task that an earlier, identical request made.
    pub fn repeats(&self, receipt: Receipt) -> Result<TaskId, Refusal> {
        if receipt.fingerprint == self.fingerprint() { Ok(receipt.task) } else { Err(Refusal::KeyReused) }
    }

    pub(super) fn fingerprint(&self) -> String {
        digest(&[&serde_json::to_string(self).expect("an order is plain data")])
    }
}
