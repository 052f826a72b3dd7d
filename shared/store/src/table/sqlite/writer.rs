//! The thread that writes. Calls that gather while it syncs share its next transaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::rows;
use crate::error::StoreError;
use crate::table::Write;

/// Bounds how long the first of them waits.
const CALLS_AT_ONCE: usize = 64;

type Outcome = Result<(), StoreError>;

struct Call {
    writes: Vec<Write>,
    reply: oneshot::Sender<Outcome>,
}

pub struct Writer {
    calls: Sender<Call>,
    has_failed: Arc<AtomicBool>,
    /// It comes after `calls`, whose end it waits for.
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    pub fn start(connection: Connection) -> Self {
        let (calls, waiting) = mpsc::channel();
        let has_failed = Arc::new(AtomicBool::new(false));
        let failure = has_failed.clone();
        let thread = thread::spawn(move || keep_writing(connection, &waiting, &failure));
        Self { calls, has_failed, _thread: Joined(Some(thread)) }
    }

    /// Returns once the writes are on the disk.
    pub async fn write(&self, writes: Vec<Write>) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        _ = self.calls.send(Call { writes, reply });
        outcome.await.unwrap_or_else(|_| Err(StoreError::of_machine("the table's writer has ended; restart reelq")))
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }
}

fn keep_writing(mut connection: Connection, waiting: &Receiver<Call>, has_failed: &AtomicBool) {
    while let Ok(first) = waiting.recv() {
        let calls = Vec::from_iter([first].into_iter().chain(waiting.try_iter()).take(CALLS_AT_ONCE));
        let outcomes = commit(&mut connection, &calls).unwrap_or_else(|_| {
            // One call's damaged page must not fail the others.
            calls.chunks(1).map(|alone| commit(&mut connection, alone)?.remove(0)).collect()
        });
        let is_fault = |outcome: &Outcome| outcome.as_ref().is_err_and(|error| error.machine_fault().is_some());
        has_failed.store(outcomes.iter().any(is_fault), Ordering::Relaxed);
        for (call, outcome) in calls.into_iter().zip(outcomes) {
            _ = call.reply.send(outcome);
        }
    }
}

/// Each call's own outcome, or the error that undid them all.
fn commit(connection: &mut Connection, calls: &[Call]) -> Result<Vec<Outcome>, StoreError> {
    let transaction = connection.transaction()?;
    let outcomes = calls.iter().map(|call| apply(&transaction, &call.writes)).collect::<Result<_, _>>()?;
    transaction.commit()?;
    Ok(outcomes)
}

/// Judges every write before it makes any, so that a failed condition leaves nothing to undo.
fn apply(connection: &Connection, writes: &[Write]) -> Result<Outcome, StoreError> {
    let mut results = Vec::new();
    let mut failures = Vec::new();
    for write in writes {
        let old = if write.needs_old_item() { rows::get(connection, write.key())? } else { None };
        match write.applied_to(old.as_ref()) {
            Ok(new) => results.push((write.key(), new)),
            Err(failure) => failures.push(failure),
        }
    }
    if let Some(failure) = StoreError::of_several(failures) {
        return Ok(Err(failure));
    }
    for (key, new) in results {
        match new {
            Some(item) => rows::put(connection, &item)?,
            None => rows::delete(connection, key)?,
        }
    }
    Ok(Ok(()))
}
