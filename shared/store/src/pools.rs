//! A pool's lines, slots, health and lease.

use aws_sdk_dynamodb::types::AttributeValue;
use reelq_core::{Instant, LineEntry, PoolHealth, PoolName, Slot};

use crate::error::{StoreError, skip_unreadable};
use crate::item::{FORMAT, Item, number, text};
use crate::keys;
use crate::table::{Range, Store};
use crate::write::Write;

/// Where to start reading a pool's lines, which lie in one partition by class, policy version and time.
#[derive(Clone, Copy)]
pub enum LineStart<'a> {
    First,
    /// The rest of this entry's line, and no other.
    WithinLineAfter(&'a LineEntry),
    /// The lines that follow this entry's.
    AfterLineOf(&'a LineEntry),
}

pub struct LinePage {
    pub entries: Vec<LineEntry>,
    pub more: bool,
}

impl Store {
    pub async fn line(&self, pool: &PoolName, start: LineStart<'_>, limit: usize) -> Result<LinePage, StoreError> {
        let (range, end_of) = (Range::of(keys::lines(pool)), |entry| format!("{}$", keys::line(entry)));
        let range = match start {
            LineStart::First => range,
            LineStart::WithinLineAfter(entry) => {
                range.between(format!("{}!", keys::line_entry(entry).sk), end_of(entry))
            }
            LineStart::AfterLineOf(entry) => range.between(end_of(entry), "~".to_owned()),
        };
        let page = self.query(range, limit).await?.readable();
        Ok(LinePage { entries: page.rows, more: page.next.is_some() })
    }

    pub async fn slots(&self, pool: &PoolName) -> Result<Vec<Slot>, StoreError> {
        let items = self.query(Range::of(keys::slots(pool)), usize::MAX).await?.rows;
        let read = |item: &Item| match skip_unreadable(item.read())? {
            Some(slot) => Ok(slot),
            None => item.target().map(Slot::of_nobody),
        };
        items.iter().map(read).collect()
    }

    pub async fn health(&self, pool: &PoolName) -> Result<PoolHealth, StoreError> {
        let Some(item) = self.get(keys::health(pool)).await? else { return Ok(PoolHealth::default()) };
        item.require_known_format()?;
        // The next submits teach it anew.
        Ok(skip_unreadable(item.read())?.unwrap_or(PoolHealth { rev: item.count("rev"), ..PoolHealth::default() }))
    }

    /// Replaces the revision that `health` was loaded at.
    pub async fn save_health(&self, pool: &PoolName, mut health: PoolHealth) -> Result<(), StoreError> {
        health.rev += 1;
        self.write(vec![Write::revise(Item::document(keys::health(pool), &health), health.rev)]).await
    }

    /// Takes or renews the pool's dispatch lease, and clears its "ring again" flag. False if another holds it.
    pub async fn take_lease(
        &self,
        pool: &PoolName,
        holder: u64,
        now: Instant,
        until: Instant,
    ) -> Result<bool, StoreError> {
        let lease = Write::update(keys::lease(pool), "SET v = :v, holder = :holder, held_until = :until REMOVE again")
            .only_if("attribute_not_exists(pk) OR holder = :holder OR held_until < :now")
            .value(":v", number(FORMAT))
            .value(":holder", text(holder))
            .value(":until", number(until.millis()))
            .value(":now", number(now.millis()));
        self.try_write(lease).await
    }

    /// Asks the lease's holder to look once more. False if nobody holds it now.
    pub async fn ring_again(&self, pool: &PoolName) -> Result<bool, StoreError> {
        let flag = Write::update(keys::lease(pool), "SET again = :yes").only_if("attribute_exists(pk)");
        self.try_write(flag.value(":yes", AttributeValue::Bool(true))).await
    }

    /// Gives the lease back. Unless `regardless`, it is kept and false is returned if the pool was rung meanwhile.
    pub async fn release_lease(&self, pool: &PoolName, holder: u64, regardless: bool) -> Result<bool, StoreError> {
        let condition =
            if regardless { "holder = :holder" } else { "holder = :holder AND attribute_not_exists(again)" };
        self.try_write(Write::delete(keys::lease(pool)).only_if(condition).value(":holder", text(holder))).await
    }
}
