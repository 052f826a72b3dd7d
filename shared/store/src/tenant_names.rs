//! The list of tenants by name, without regard to case.

use reelq_core::TenantId;

use crate::error::StoreError;
use crate::keys;
use crate::store::{Access, Store};
use crate::table::{Item, MOST_WRITES, Page, Range, Value, Write};

/// The progress item takes one place in a transaction.
const ADDED_AT_ONCE: usize = MOST_WRITES - 1;

impl<A: Access> Store<A> {
    /// Those whose names start with `start`. The list must be [complete](Store::add_earlier_tenant_names).
    pub async fn tenants_named(
        &self,
        start: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<TenantId>, StoreError> {
        let low = start.to_ascii_lowercase();
        if after.is_some_and(|after| !after.starts_with(&low) || after.contains(|c| c >= '~')) {
            return Ok(Page { rows: Vec::new(), next: None });
        }
        let range = Range::of(keys::TENANT_NAMES).after(after);
        let range = if low.is_empty() { range } else { range.between(low.clone(), format!("{low}~")) };
        self.list(range, limit).await?.try_map(|item| {
            let id = item.key.sk.split_once('#').and_then(|(_, id)| id.parse().ok());
            id.ok_or_else(|| item.key.broken("names no tenant"))
        })
    }
}

impl Store {
    /// Format 1 had no such list. This adds some of its tenants, and gives true once none is left.
    pub async fn add_earlier_tenant_names(&self) -> Result<bool, StoreError> {
        let progress = self.get(keys::tenant_names_progress()).await?;
        let after = progress.as_ref().map(|item| item.text("after"));
        if after == Some("") {
            return Ok(true);
        }
        let page = self.tenant_ids(after, ADDED_AT_ONCE).await?;
        let next = Value::text(page.next.as_deref().unwrap_or(""));
        let names = page.rows.iter().map(|id| Item::pointer(keys::tenant_name(id)));
        let progress = Item::pointer(keys::tenant_names_progress()).with("after", next);
        self.write(names.chain([progress]).map(Write::put).collect()).await?;
        Ok(page.next.is_none())
    }
}
