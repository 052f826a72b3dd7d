//! Listing a tenant's tasks.

use reelq_core::{Task, TaskFilter, TenantId};
use reelq_store::Page;

use crate::engine::Engine;
use crate::error::Error;

/// How many more times a page may read, to find tasks that pass its filter.
const FILTERED_READS: usize = 10;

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
        for size in [limit].into_iter().chain([100; FILTERED_READS]) {
            let read = self.store.tasks_to_filter(tenant, filter, page.next.as_deref(), size).await?;
            if page.fill(read, limit, |task| task.tenant == *tenant && filter.passes(task), |task| task.id.to_string())
            {
                break;
            }
        }
        Ok(page)
    }
}
