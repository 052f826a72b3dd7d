//! Local timers in place of SQS and the schedule. Rings live in memory; after a restart the sweep rings anew.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use reelq_core::{Duration, Instant, Queue, Ring, Target, TaskId};
use reelq_engine::{Archiver, Clock, Dispatcher, Doorbell, Error, SystemClock};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Stands in for a Lambda function's time-out.
const INVOCATION: Duration = Duration::minutes(15);
/// Each copy buffers up to two parts, so this bounds memory.
const COPIES_AT_ONCE: usize = 16;
const POLLS_AT_ONCE: usize = 512;

struct Timers(UnboundedSender<Ring>);

pub fn doorbell() -> (Arc<dyn Doorbell>, UnboundedReceiver<Ring>) {
    let (sender, rings) = mpsc::unbounded_channel();
    (Arc::new(Timers(sender)), rings)
}

#[async_trait]
impl Doorbell for Timers {
    async fn ring(&self, rings: Vec<Ring>, _: Instant) {
        rings.into_iter().for_each(|ring| _ = self.0.send(ring));
    }
}

pub struct Workers {
    pub dispatcher: Dispatcher,
    pub archiver: Archiver,
}

struct Running {
    workers: Workers,
    copies: Semaphore,
    polls: Semaphore,
    /// Tasks being worked on, for which the sweep's rings are dropped.
    busy: Mutex<BTreeSet<TaskId>>,
}

impl Workers {
    /// Answers rings and sweeps until `stop`. It then waits for dispatch passes, since a submit that is cut off
    /// becomes work for a person. Polls and copies are simply dropped, and resume after a restart.
    pub async fn run(self, mut rings: UnboundedReceiver<Ring>, sweep_every: Duration, stop: CancellationToken) {
        let (copies, polls) = (Semaphore::new(COPIES_AT_ONCE), Semaphore::new(POLLS_AT_ONCE));
        let (running, tracker) =
            (Arc::new(Running { workers: self, copies, polls, busy: Mutex::default() }), TaskTracker::new());
        tracker.spawn(stop.clone().run_until_cancelled_owned(running.clone().sweep(sweep_every)));
        while let Some(Some(ring)) = stop.run_until_cancelled(rings.recv()).await {
            tracker.spawn(running.clone().deliver(ring, stop.clone()));
        }
        tracker.close();
        tracker.wait().await;
    }
}

impl Running {
    async fn sweep(self: Arc<Self>, every: Duration) {
        let (engine, mut ticks) = (&self.workers.dispatcher.engine, tokio::time::interval(every.std()));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Err(error) = engine.reconcile(engine.now() + every).await {
                tracing::error!(%error, "the sweep failed");
            }
        }
    }

    async fn deliver(self: Arc<Self>, ring: Ring, stop: CancellationToken) {
        if let Some(at) = ring.at {
            stop.run_until_cancelled(tokio::time::sleep(at.since(SystemClock.now()).std())).await;
        }
        if stop.is_cancelled() {
            return;
        }
        // The work is boxed, so that a ring that waits takes little memory.
        match &ring.target {
            Target::Pool(pool) => {
                if let Err(error) =
                    Box::pin(self.workers.dispatcher.handle(&ring, SystemClock.now() + INVOCATION)).await
                {
                    tracing::error!(%pool, %error, "a dispatch pass failed");
                }
            }
            Target::Task { id, rev, queue } => {
                let is_first = self.busy().insert(id.clone());
                if (is_first || rev.is_some())
                    && let Some(Err(error)) = stop.run_until_cancelled(self.work_on_task(&ring, *queue)).await
                {
                    tracing::error!(task = %id, %error, "work on a task failed");
                }
                if is_first {
                    self.busy().remove(id);
                }
            }
        }
    }

    async fn work_on_task(&self, ring: &Ring, queue: Queue) -> Result<(), Error> {
        let deadline = || SystemClock.now() + INVOCATION;
        match queue {
            Queue::Dispatch => {
                let _permit = self.polls.acquire().await;
                Box::pin(self.workers.dispatcher.handle(ring, deadline())).await
            }
            Queue::Archive => {
                let _permit = self.copies.acquire().await;
                Box::pin(self.workers.archiver.handle(ring, deadline())).await
            }
        }
    }

    fn busy(&self) -> MutexGuard<'_, BTreeSet<TaskId>> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
