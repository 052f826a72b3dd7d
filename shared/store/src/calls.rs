//! The recent calls of clients that send no idempotency key.

use reelq_core::RecentCalls;

use crate::error::StoreError;
use crate::keys;
use crate::store::{Access, Store};
use crate::table::{Item, Write};

impl<A: Access> Store<A> {
    pub async fn recent_calls(&self, digest: &str) -> Result<RecentCalls, StoreError> {
        Ok(self.document(keys::recent_calls(digest)).await?.unwrap_or_default())
    }
}

impl Store {
    /// Replaces the revision that `calls` were loaded at.
    pub async fn save_recent_calls(&self, digest: &str, mut calls: RecentCalls) -> Result<(), StoreError> {
        calls.rev += 1;
        let item = Item::document(keys::recent_calls(digest), &calls).expiring(calls.needed_until());
        self.write(vec![Write::revise(item, calls.rev)]).await
    }
}
