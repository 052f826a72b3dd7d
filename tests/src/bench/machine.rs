//! The real `reelq serve` and the sandbox, on this machine's clock. Memory is read from Linux's `/proc`.

use std::convert::Infallible;
use std::time::Instant as Stopwatch;

use axum::body::Body;
use bytes::Bytes;
use futures::{StreamExt, stream};
use reelq_core::Duration;
use serde::Serialize;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::process::Child;

use super::quantile;
use crate::{Server, sleep_ms};

const POLICY: &str = "pools.polled = { slots = 20, poll_every = '100ms' }\nplans.pro.max_active = 20";

struct Running {
    server: Server,
    process: Child,
    keys: Vec<String>,
}

impl Running {
    async fn start(render: Duration) -> Self {
        let server = Server::new(POLICY, render).await;
        let process = server.start().await;
        let mut keys = Vec::new();
        for name in ["a", "b", "c", "d"] {
            keys.push(server.tenant(name).await);
        }
        Self { server, process, keys }
    }

    /// `VmRSS` is now, and `VmHWM` the most that it has been.
    fn mebibytes(&self, kind: &str) -> f64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id().expect("it runs"))).expect("Linux");
        let line = status.lines().find(|line| line.starts_with(kind)).expect("a figure");
        line.split_whitespace().nth(1).and_then(|size| size.parse::<f64>().ok()).expect("a size") / 1024.0
    }

    /// Orders on eight connections, and returns once every task is charged.
    async fn work(&self, numbers: std::ops::Range<usize>) {
        let order = |number: usize| async move {
            self.server.create(&self.keys[number % 4], "polled", &number.to_string()).await
        };
        stream::iter(numbers.clone()).map(order).buffer_unordered(8).count().await;
        let mut spent = 0.0;
        for key in &self.keys {
            let budget = async || self.server.call("GET", "/v1/budget", key, "", Value::Null).await;
            while budget().await["held"] != "0.00" {
                sleep_ms(20).await;
            }
            spent += budget().await["spent"].as_str().and_then(|text| text.parse::<f64>().ok()).expect("money");
        }
        assert_eq!((spent, self.server.sandbox().jobs.len()), (0.25 * numbers.end as f64, numbers.end));
    }
}

#[derive(Debug, Serialize)]
pub struct Idle {
    pub request_to_submit_p50_ms: f64,
    pub resident_mib: f64,
}

/// Fifty orders one at a time, after five that warm it up.
pub async fn idle() -> Idle {
    let running = Running::start(Duration::default()).await;
    let mut waits = Vec::new();
    let (submitted, mut submits) = tokio::sync::mpsc::unbounded_channel();
    running.server.sandbox().script = Box::new(move |_| {
        _ = submitted.send(Stopwatch::now());
        reelq_sandbox::Script::renders_in(Duration::default())
    });
    for number in 0..55 {
        let sent = Stopwatch::now();
        running.server.create(&running.keys[0], "polled", &number.to_string()).await;
        waits.push((submits.recv().await.expect("a submit") - sent).as_secs_f64() * 1000.0);
        sleep_ms(150).await;
    }
    sleep_ms(12_000).await;
    Idle { request_to_submit_p50_ms: quantile(waits.split_off(5), 0.5), resident_mib: running.mebibytes("VmRSS") }
}

/// The share of 20 slots that is rendering, over 400 renders of a second.
pub async fn slots_rendering_percent() -> f64 {
    let running = Running::start(Duration::seconds(1)).await;
    running.work(0..400).await;
    let jobs = Vec::from_iter(running.server.sandbox().jobs.values().cloned());
    100.0 * 400.0 / (20.0 * jobs[399].ends.since(jobs[0].started).as_seconds())
}

#[derive(Debug, Serialize)]
pub struct Throughput {
    pub tasks_a_second: f64,
    pub resident_mib: f64,
    pub tasks_a_second_for_nine_times_more: f64,
    pub resident_mib_after_them: f64,
}

/// Instant renders: a thousand, and then nine thousand more.
pub async fn throughput() -> Throughput {
    let running = Running::start(Duration::default()).await;
    let timed = async |numbers: std::ops::Range<usize>| {
        let began = Stopwatch::now();
        let count = numbers.len() as f64;
        running.work(numbers).await;
        (count / began.elapsed().as_secs_f64(), running.mebibytes("VmRSS"))
    };
    let (tasks_a_second, resident_mib) = timed(0..1000).await;
    let (tasks_a_second_for_nine_times_more, resident_mib_after_them) = timed(1000..10_000).await;
    Throughput { tasks_a_second, resident_mib, tasks_a_second_for_nine_times_more, resident_mib_after_them }
}

/// The whole process's peak while it copies one video of 500 MB.
pub async fn large_copy_peak_mib() -> f64 {
    let running = Running::start(Duration::default()).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let video =
        || async { Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![7; 1_000_000]))).take(500)) };
    running.server.sandbox().files =
        format!("http://{}", listener.local_addr().expect("bound")).parse().expect("a URL");
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(video)).into_future());
    let id = running.server.create(&running.keys[0], "polled", "a long film").await;
    running.server.settled(&running.keys[0], &id).await;
    let stored = running
        .server
        .folder
        .path()
        .join("reelq-data/files")
        .join(reelq_engine::video_path(&id.parse().expect("an id")).as_ref());
    assert_eq!(stored.metadata().expect("the video is stored").len(), 500_000_000);
    running.mebibytes("VmHWM")
}
