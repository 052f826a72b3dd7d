//! The work of many writes that has been begun, and is not known to be finished.

use futures::future::try_join_all;
use reelq_core::Instant;
use reelq_core::internal::Intent;

use crate::due::Due;
use crate::error::{StoreError, skip_unreadable};
use crate::keys;
use crate::store::{Access, Store};
use crate::table::{Item, Key, Write};

fn item(intent: &Intent) -> Item {
    Item::document(keys::intent(&intent.subject()), intent)
}

pub(crate) fn intent_write(intent: &Intent, due_at: Instant) -> Write {
    Write::put(item(intent).due(Due::Intent.partition(0), due_at))
}

impl<A: Access> Store<A> {
    #[doc(hidden)]
    pub async fn has_intent(&self, intent: &Intent) -> Result<bool, StoreError> {
        Ok(self.get(keys::intent(&intent.subject())).await?.is_some())
    }

    /// The one that has waited longest comes first.
    #[doc(hidden)]
    pub async fn due_intents(&self, until: Instant, most: usize) -> Result<Vec<Intent>, StoreError> {
        self.intents(self.due(Due::Intent, 0, until, most).await?).await
    }

    /// All but the coming expiries of credit, of which there can be very many.
    #[doc(hidden)]
    pub async fn intents_under_way(&self, now: Instant) -> Result<Vec<Intent>, StoreError> {
        let mut all = self.due(Due::Intent, 0, Instant::from_millis(i64::MAX), usize::MAX).await?;
        let prefix = keys::intent("").pk;
        all.retain(|key| !key.pk.strip_prefix(&prefix).is_some_and(|subject| Intent::is_coming_expiry(subject, now)));
        self.intents(all).await
    }

    async fn intents(&self, keys: Vec<Key>) -> Result<Vec<Intent>, StoreError> {
        let reads = keys.into_iter().map(|key| async move { skip_unreadable(self.document(key).await) });
        Ok(try_join_all(reads).await?.into_iter().flatten().flatten().collect())
    }
}

impl Store {
    #[doc(hidden)]
    pub async fn save_intent(&self, intent: &Intent, due_at: Instant) -> Result<(), StoreError> {
        self.write(vec![intent_write(intent, due_at)]).await
    }

    /// Records what is `left` of an intent, if anything, unless somebody else has changed it meanwhile.
    #[doc(hidden)]
    pub async fn advance_intent(
        &self,
        read: &Intent,
        left: Option<&Intent>,
        due_at: Instant,
    ) -> Result<(), StoreError> {
        let read = item(read);
        let write = left.map_or_else(|| Write::delete(read.key.clone()), |left| intent_write(left, due_at));
        self.try_write(write.if_still(&read)).await.map(drop)
    }
}
