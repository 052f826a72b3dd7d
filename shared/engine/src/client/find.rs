//! Listing a tenant's tasks.

use reelq_core::{Task, TaskFilter, TenantId};
use reelq_store::Page;

use crate::engine::Engine;
use crate::error::Error;
use crate::paging::read_sizes;

impl Engine {
    /// A page can be short, or empty, and still have a `next`.
    pub async fn find_tasks(
        &self,
        tenant: &TenantId,
        filter: &TaskFilter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Task>, Error> {
        let mut page = Page { rows: Vec::new(), next: after.map(str::to_owned) };
        for size in read_sizes(limit) {
            let read = self.store.tasks_to_filter(tenant, filter, page.next.as_deref(), size).await?;
            if page.fill(read, limit, |task| task.tenant == *tenant && filter.passes(task), |task| task.id.to_string())
            {
                break;
            }
        }
        Ok(page)
    }
}
