//! Group commit for the embedded table. SQLite would sync its log inside each write, while every other call waits.
//! Here it only writes the log, and one sync then covers all the writes so far.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use dynoxide::Database;

pub struct Durable {
    /// With how many writes it has taken.
    database: Mutex<(Database, u64)>,
    log: Arc<File>,
    /// How many of them are on the disk.
    synced: AtomicU64,
    syncing: tokio::sync::Mutex<()>,
}

impl Durable {
    pub fn new(database: Database, path: &Path) -> anyhow::Result<Self> {
        // This sets `synchronous = NORMAL`, under which SQLite still syncs around its checkpoints.
        database.disable_bulk_loading()?;
        let log = File::open(format!("{}-wal", path.display())).context("cannot open the table's log")?;
        Ok(Self { database: Mutex::new((database, 0)), log: log.into(), synced: 0.into(), syncing: Default::default() })
    }

    /// Gives a call's result once all that it wrote, or could have read, is on the disk.
    /// The call runs on this thread: most take less time than a change of threads would.
    pub async fn run<T>(&self, writes: bool, call: impl FnOnce(&Database) -> T) -> T {
        tokio::task::consume_budget().await;
        let lock = || self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let (result, needed) = {
            let (database, written) = &mut *lock();
            *written += u64::from(writes);
            (call(database), *written)
        };
        let is_behind = || self.synced.load(Ordering::Acquire) < needed;
        if is_behind() {
            let _turn = self.syncing.lock().await;
            if is_behind() {
                let (written, log) = (lock().1, self.log.clone());
                if let Ok(Err(error)) = tokio::task::spawn_blocking(move || log.sync_data()).await {
                    // A later sync could succeed without these writes, so nothing more may be promised.
                    tracing::error!(%error, "the table cannot be written to the disk");
                    std::process::exit(1);
                }
                self.synced.store(written, Ordering::Release);
            }
        }
        result
    }
}
