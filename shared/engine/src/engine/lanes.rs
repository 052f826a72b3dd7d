//! Giving a tenant's backlog the places in line that are free.

use futures::future::BoxFuture;
use reelq_core::{Actor, Backlog, Change, Draft, Lane, LaneFill, LaneKey, Tenant, TenantId};

use super::{Engine, Patience, retry};
use crate::error::Error;

impl Engine {
    /// The change to `drafts`, with the backlog tasks that take any freed places.
    pub(crate) fn lane_change<'a>(
        &'a self,
        tenant: Tenant,
        lane: &'a LaneKey,
        drafts: Vec<Draft>,
    ) -> BoxFuture<'a, Result<Change, Error>> {
        Box::pin(async move {
            let tenant_id = tenant.id.clone();
            let max_active = self.max_active(&tenant).await?;
            let mut seating = LaneFill::new(tenant, max_active).at(self.now());
            if let Some(need) = seating.need(lane, &drafts) {
                let mut heads = Vec::new();
                for task in self.store.backlog(&tenant_id, lane, need.count).await? {
                    heads.push(self.draft(task, Actor::Dispatcher).await?);
                }
                seating.give(Backlog { need, heads });
            }
            Ok(Change::of_lane(lane, drafts, seating))
        })
    }

    /// Gives places to backlog tasks where a raised limit has made room.
    pub(crate) async fn fill_lanes(&self, id: &TenantId) -> Result<(), Error> {
        while retry!(self, Patience::WORK, self.fill_a_lane(id).await)? {}
        Ok(())
    }

    async fn fill_a_lane(&self, id: &TenantId) -> Result<bool, Error> {
        let tenant = self.tenant(id).await?;
        for (lane, _) in tenant.lanes.iter().filter(|(_, lane)| lane.backlog) {
            let mut change = self.lane_change(tenant.clone(), lane, Vec::new()).await?;
            if !change.is_empty() {
                return self.commit(&mut change).await.map(|()| true);
            }
        }
        Ok(false)
    }

    /// Looks again at the chosen lanes' backlogs, which are thought to be empty.
    pub(crate) async fn recheck_backlogs(&self, id: &TenantId, is_chosen: fn(&Lane) -> bool) -> Result<(), Error> {
        let tenant = &self.tenant(id).await?;
        for (key, lane) in &tenant.lanes {
            if lane.backlog || !is_chosen(lane) {
                continue;
            }
            let has_tasks = !self.store.backlog_ids(&tenant.id, key, 1).await?.is_empty();
            self.commit(&mut Change::of_recheck(tenant, key, has_tasks, self.now())).await?;
        }
        Ok(())
    }
}
