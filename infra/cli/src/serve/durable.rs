//! Group commit for the embedded table. SQLite would sync its log inside each write, while every other call waits.
//! Here it only writes the log, and one sync then covers all the writes so far.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use dynoxide::Database;

pub struct Durable {
    database: Database,
    log: Arc<File>,
    /// How many writes have begun. It is locked for the length of each.
    written: Mutex<u64>,
    /// How many of them are on the disk.
    synced: AtomicU64,
    syncing: tokio::sync::Mutex<()>,
}

impl Durable {
    pub fn new(database: Database, path: &Path) -> anyhow::Result<Self> {
        // This sets `synchronous = NORMAL`, under which SQLite still syncs around its checkpoints.
        database.disable_bulk_loading()?;
        let log = File::open(format!("{}-wal", path.display())).context("cannot open the table's log")?.into();
        Ok(Self { database, log, written: 0.into(), synced: 0.into(), syncing: Default::default() })
    }

    /// It may see a write that is not on the disk yet, so [`Durable::sync`] must come before a client is told.
    /// Calls run on this thread: most take less time than a change of threads would.
    pub async fn read<T>(&self, call: impl FnOnce(&Database) -> T) -> T {
        tokio::task::consume_budget().await;
        call(&self.database)
    }

    /// Returns once the write is on the disk.
    pub async fn write<T>(&self, call: impl FnOnce(&Database) -> T) -> T {
        let (result, number) = {
            let mut written = self.written();
            *written += 1;
            (call(&self.database), *written)
        };
        self.sync_to(number).await;
        result
    }

    pub async fn sync(&self) {
        let written = *self.written();
        self.sync_to(written).await;
    }

    async fn sync_to(&self, needed: u64) {
        let is_behind = || self.synced.load(Ordering::Acquire) < needed;
        if !is_behind() {
            return;
        }
        let _turn = self.syncing.lock().await;
        if is_behind() {
            let (written, log) = (*self.written(), self.log.clone());
            // Only a shutdown cancels the sync, and nothing may be acknowledged then.
            let Ok(synced) = tokio::task::spawn_blocking(move || log.sync_data()).await else {
                return std::future::pending().await;
            };
            if let Err(error) = synced {
                // A later sync could succeed without these writes, so nothing more may be promised.
                tracing::error!(%error, "the table cannot be written to the disk");
                std::process::exit(1);
            }
            self.synced.store(written, Ordering::Release);
        }
    }

    fn written(&self) -> MutexGuard<'_, u64> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
