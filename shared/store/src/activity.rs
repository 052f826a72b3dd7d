//! Who did what.

use reelq_core::{Duration, Instant};
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::format::new_in_format_2;
use crate::keys;
use crate::keys::key;
use crate::store::{Access, Store};
use crate::table::{Item, Page, Range, Write};

const KEPT_FOR: Duration = Duration::days(400);

/// One request by an operator to change something.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Activity {
    pub at: Instant,
    /// Tells apart those of one millisecond.
    pub nonce: u32,
    pub operator: String,
    pub action: String,
    /// The ids that it is about.
    pub subjects: Vec<String>,
    pub details: serde_json::Map<String, serde_json::Value>,
    /// The reply's status. It is `None` while the request is under way, and stays so if that was cut off.
    pub status: Option<u16>,
}

new_in_format_2!(Activity);

impl Activity {
    pub fn id(&self) -> String {
        format!("{}-{:08x}", keys::time(self.at), self.nonce)
    }
}

impl<A: Access> Store<A> {
    /// Newest first.
    pub async fn activity(&self, after: Option<&str>, limit: usize) -> Result<Page<Activity>, StoreError> {
        Ok(self.list(Range::of(keys::ACTIVITY).descending().after(after), limit).await?.readable())
    }
}

impl Store {
    pub async fn save_activity(&self, activity: &Activity) -> Result<(), StoreError> {
        let item = Item::document(key(keys::ACTIVITY, activity.id()), activity);
        self.write(vec![Write::put(item.expiring(activity.at + KEPT_FOR))]).await
    }
}
