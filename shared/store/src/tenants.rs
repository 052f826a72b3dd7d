//! Reading tenants, their counters and their ledger.

use std::collections::BTreeMap;

use reelq_core::{Account, Books, Instant, LedgerRow, Money, Outflow, PoolName, Purse, Run, Tenant, TenantId};

use crate::item::{Item, number, text};
use crate::keys::{self, key};
use crate::table::Range;
use crate::write::Write;
use crate::{Due, Page, Store, StoreError};

impl Store {
    pub async fn tenant(&self, id: &TenantId) -> Result<Option<Tenant>, StoreError> {
        self.document(key(keys::account(id), keys::TENANT)).await
    }

    /// The tenant, its counters, its credit and its latest books, in one read.
    pub async fn account(&self, id: &TenantId) -> Result<Option<Account>, StoreError> {
        self.account_items(id, 5).await
    }

    /// The same with the books of every period.
    pub async fn whole_account(&self, id: &TenantId) -> Result<Option<Account>, StoreError> {
        self.account_items(id, usize::MAX).await
    }

    pub async fn tenant_ids(&self, after: Option<&str>, limit: usize) -> Result<Page<TenantId>, StoreError> {
        self.list(Range::of(keys::TENANTS).after(after), limit).await?.try_map(|item| item.target())
    }

    /// From the index, which lags.
    pub async fn tenants_with_backlog(&self) -> Result<Vec<TenantId>, StoreError> {
        self.due(Due::Backlog, 0, Instant::default(), usize::MAX).await?.iter().map(Item::subject).collect()
    }

    /// The amount of the credit with this reference, if there has been one.
    pub async fn granted_credit(&self, tenant: &TenantId, reference: &str) -> Result<Option<Money>, StoreError> {
        self.document(keys::credit(tenant, reference)).await
    }

    /// Oldest first.
    pub async fn ledger(
        &self,
        tenant: &TenantId,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<LedgerRow>, StoreError> {
        let range = Range::of(keys::ledger(tenant)).after(after);
        self.list(range, limit).await?.try_map(|item| item.read())
    }

    /// Keeps the tenant's next turn for a pool. A time in the past ends the reservation.
    pub async fn reserve_turn(&self, tenant: &TenantId, pool: &PoolName, until: Instant) -> Result<(), StoreError> {
        let write =
            Write::update(key(keys::account(tenant), keys::RUN), "SET reserved_for = :pool, reserved_until = :until");
        self.write(vec![write.value(":pool", text(pool)).value(":until", number(until.millis()))]).await
    }

    async fn account_items(&self, id: &TenantId, limit: usize) -> Result<Option<Account>, StoreError> {
        let (mut tenant, mut run, mut outflow, mut books) = (None, Run::default(), Outflow::default(), BTreeMap::new());
        for item in self.query(Range::of(keys::account(id)).descending(), limit).await?.rows {
            match item.text("sk") {
                keys::TENANT => tenant = Some(item.read()?),
                keys::RUN => {
                    let until = Instant::from_millis(item.count("reserved_until") as i64);
                    let reserved = item.text("reserved_for").parse().ok().map(|pool| (pool, until));
                    run = Run { active: item.count("running"), claims: item.count("claims"), reserved };
                }
                keys::OUTFLOW => outflow = read_outflow(&item),
                keys::CREDIT => books.extend([(Purse::CREDIT, read_books(&item))]),
                other => {
                    let period = other.strip_prefix(keys::BOOKS).and_then(|number| number.parse().ok());
                    books.insert(Purse(period.ok_or_else(|| item.broken("is of no known kind"))?), read_books(&item));
                }
            }
        }
        Ok(tenant.map(|tenant| Account { tenant, run, outflow, books }))
    }
}

fn read_outflow(item: &Item) -> Outflow {
    Outflow {
        stopped_waiting: item.counts(keys::STOPPED_WAITING).map(|(cohort, count)| (cohort.to_owned(), count)).collect(),
        finished: item.counts(keys::FINISHED).filter_map(|(class, count)| Some((class.parse().ok()?, count))).collect(),
    }
}

fn read_books(item: &Item) -> Books {
    let amount = |name| Money::from_millionths(item.count(name));
    Books { charged: amount("charged"), released: amount("released"), refunded: amount("refunded") }
}
