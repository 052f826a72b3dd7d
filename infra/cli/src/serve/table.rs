//! The data folder's table.

use std::sync::Arc;

use anyhow::Context;
use reelq_core::Duration;
use reelq_engine::{Clock, SystemClock};
use reelq_store::table::Sqlite;

use super::folder::Folder;
use super::migration;

pub fn open(folder: &Folder) -> anyhow::Result<Arc<Sqlite>> {
    let path = folder.table();
    folder.require_table()?;
    let opened = migration::run(folder).and_then(|()| Ok(Sqlite::open(&path)?));
    opened.map(Arc::new).with_context(|| format!("cannot open {}", path.display()))
}

/// Deletes what has expired, now and every hour.
pub async fn keep_tidy(table: &Sqlite, folder: &Folder) {
    loop {
        migration::forget_old_table(folder);
        if let Err(error) = table.delete_expired(SystemClock.now()).await {
            tracing::warn!(%error, "expired items could not be deleted");
        }
        tokio::time::sleep(Duration::hours(1).std()).await;
    }
}

/// Returns once writes have failed for a few seconds on end. Waiting to save anything is then of no use.
pub async fn stays_unwritable(table: &Sqlite) {
    let mut seconds = 0;
    while seconds < 3 {
        tokio::time::sleep(Duration::seconds(1).std()).await;
        seconds = if table.cannot_write() { seconds + 1 } else { 0 };
    }
}
