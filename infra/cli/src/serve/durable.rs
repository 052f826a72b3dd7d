//! The embedded table's two threads. One makes every call, so that no request's thread ever waits for the table's
//! lock. The other syncs SQLite's log, once for all the writes that have ended since it last did.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use anyhow::Context;
use dynoxide::Database;
use tokio::sync::oneshot;

type Call = Box<dyn FnOnce(&Database) + Send>;
type AfterSync = Box<dyn FnOnce() + Send>;

pub struct Durable {
    calls: Sender<Call>,
    syncs: Sender<AfterSync>,
    /// The writes that have begun and are not on the disk yet.
    unsynced: Arc<AtomicUsize>,
    /// It comes after `calls`, whose end it waits for.
    _caller: Joined,
}

/// Lets SQLite close before the process ends, which folds its log into the table's file.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl Durable {
    pub fn new(database: Database, path: &Path) -> anyhow::Result<Self> {
        // This sets `synchronous = NORMAL`, under which SQLite syncs only around its checkpoints.
        database.disable_bulk_loading()?;
        let log = File::open(format!("{}-wal", path.display())).context("cannot open the table's log")?;
        let (calls, to_call) = mpsc::channel::<Call>();
        let (syncs, to_sync) = mpsc::channel();
        let caller = thread::spawn(move || to_call.into_iter().for_each(|call| call(&database)));
        thread::spawn(move || keep_syncing(&log, &to_sync));
        Ok(Self { calls, syncs, unsynced: Arc::default(), _caller: Joined(Some(caller)) })
    }

    /// It may see a write that is not on the disk yet, so [`Durable::sync`] must come before a client is told.
    pub async fn read<T: Send + 'static>(&self, call: impl FnOnce(&Database) -> T + Send + 'static) -> T {
        let (reply, answer) = oneshot::channel();
        _ = self.calls.send(Box::new(move |database| _ = reply.send(call(database))));
        answer.await.unwrap_or_else(stop)
    }

    /// Returns once the write is on the disk.
    pub async fn write<T: Send + 'static>(&self, call: impl FnOnce(&Database) -> T + Send + 'static) -> T {
        let (reply, answer) = oneshot::channel();
        let syncs = self.syncs.clone();
        let unsynced = self.unsynced.clone();
        _ = self.calls.send(Box::new(move |database| {
            unsynced.fetch_add(1, Ordering::SeqCst);
            let result = call(database);
            _ = syncs.send(Box::new(move || {
                unsynced.fetch_sub(1, Ordering::SeqCst);
                _ = reply.send(result);
            }));
        }));
        answer.await.unwrap_or_else(stop)
    }

    /// Returns once all that has been read so far is on the disk.
    pub async fn sync(&self) {
        if self.unsynced.load(Ordering::SeqCst) > 0 {
            let (reply, answer) = oneshot::channel();
            _ = self.syncs.send(Box::new(move || _ = reply.send(())));
            answer.await.unwrap_or_else(stop)
        }
    }
}

fn keep_syncing(log: &File, waiting: &Receiver<AfterSync>) {
    while let Ok(first) = waiting.recv() {
        let covered: Vec<_> = [first].into_iter().chain(waiting.try_iter()).collect();
        log.sync_data().unwrap_or_else(stop);
        covered.into_iter().for_each(|acknowledge| acknowledge());
    }
}

/// A later sync could succeed without the writes of one that failed, so nothing more may be promised.
fn stop<T>(error: impl std::fmt::Display) -> T {
    tracing::error!(%error, "the embedded table has failed");
    std::process::exit(1)
}
