//! What a suspension does to a tenant's tasks.

use super::Draft;
use crate::task::{Ending, Reason};
use crate::tenant::Tenant;

impl Draft {
    /// Cancels a suspended tenant's task, if it still waits.
    pub fn cancel_for_suspension(&mut self) {
        if self.task.waits_for_slot() {
            self.end(Ending::Suspended, Reason::TenantSuspended);
        }
    }

    /// A task that was being sent while its tenant's waiting tasks were cancelled must not go back in line.
    pub fn heed_suspension(&mut self, tenant: &Tenant) {
        if tenant.is_suspended() {
            self.cancel_for_suspension();
        }
    }
}
