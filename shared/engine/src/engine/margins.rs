//! Adding up what was charged and what it cost, as tasks end. Reading it costs the same whatever the number of tasks.

use std::collections::BTreeMap;

use reelq_core::{Attempt, Change, Maker, Margin, Task, TaskWrite, TenantId};

use crate::engine::Engine;
use crate::error::Error;

impl Engine {
    /// A fault here loses the sample and nothing else.
    pub(super) async fn record_margins(&self, change: &Change) {
        let is_billed = |task: &Task| task.ending().is_some() && task.attempts.iter().any(Attempt::may_bill);
        for write in change.tasks.iter().filter(|write| is_billed(&write.after)) {
            if let Err(error) = self.record_margin(write).await {
                tracing::warn!(%error, "a margin was not recorded");
            }
        }
    }

    async fn record_margin(&self, TaskWrite { before, after, .. }: &TaskWrite) -> Result<(), Error> {
        let currency = &self.policy(&after.policy).await?.currency;
        let undone =
            before.iter().flat_map(|before| before.margins(currency)).map(|(maker, margin)| (maker, margin.negated()));
        let mut differences = BTreeMap::<Maker, Margin>::new();
        for (maker, margin) in undone.chain(after.margins(currency)) {
            *differences.entry(maker).or_default() += margin;
        }
        let every = TenantId::every();
        for (maker, margin) in &differences {
            let add = |tenant| self.store.add_margin(tenant, after.created_at, maker, *margin);
            futures::try_join!(add(&after.tenant), add(&every))?;
        }
        Ok(())
    }
}
