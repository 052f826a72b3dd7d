//! A function's cold start: from starting its process to its first answer, with AWS stood in for on loopback.

use std::sync::{Arc, Mutex};
use std::time::Instant as Stopwatch;

use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use reelq::serve::embedded;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::quantile;
use crate::chaos::lock;
use crate::{built, simulate};

const RUNS: usize = 31;

#[derive(Debug, Serialize)]
pub struct Startup {
    pub enqueue_ms: f64,
    pub bare_ms: f64,
    pub ratio: f64,
}

/// Medians, of `enqueue` admitting an order and of `functions/examples/bare.rs` reading one item, started in turn.
pub fn cold_start() -> Startup {
    let (table, key) = simulate(1, &[0], "", async |world| (world.table.clone(), world.tenant("acme").await.token));
    let event = Arc::new(Mutex::new(None::<Value>));
    let (answered, mut answers) = tokio::sync::mpsc::unbounded_channel();
    let next = event.clone();
    let next = async move || {
        let Some(event) = lock(&next).take() else { return std::future::pending().await };
        ([("lambda-runtime-aws-request-id", "1"), ("lambda-runtime-deadline-ms", "9000000000000")], Json(event))
    };
    let respond = async move |reply: Bytes| {
        _ = answered
            .send((Stopwatch::now(), serde_json::from_slice::<Value>(&reply).expect("JSON")["statusCode"].clone()));
    };
    let aws = async move |headers: HeaderMap, body: Bytes| {
        let (status, body) = match headers["x-amz-target"].to_str().expect("text").split_once('.') {
            Some(("DynamoDB_20120810", operation)) => table.call(operation, &body),
            _ => (200, json!({ "Successful": [], "Failed": [] }).to_string()),
        };
        (http::StatusCode::from_u16(status).expect("a status"), body)
    };
    let routes = Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/1/response", post(respond))
        .route("/", post(aws));

    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let address = listener.local_addr().expect("bound").to_string();
        tokio::spawn(axum::serve(listener, routes).into_future());
        let mut times = [Vec::new(), Vec::new()];
        for run in 0..2 * RUNS {
            *lock(&event) = Some(order(&key, run));
            let mut command = tokio::process::Command::new(built(["enqueue", "examples/bare"][run % 2]));
            command.env_clear().envs(environment(&address)).kill_on_drop(true).stderr(std::process::Stdio::null());
            let began = Stopwatch::now();
            let mut process = command.spawn().expect("it is built");
            let answer = tokio::time::timeout(std::time::Duration::from_secs(10), answers.recv()).await;
            let (at, status) = answer.ok().flatten().expect("an answer");
            assert_eq!(status, [202, 200][run % 2]);
            times[run % 2].push((at - began).as_secs_f64() * 1000.0);
            process.kill().await.expect("it ends");
        }
        let [enqueue_ms, bare_ms] = times.map(|times| quantile(times, 0.5));
        Startup { enqueue_ms, bare_ms, ratio: enqueue_ms / bare_ms }
    })
}

fn order(key: &str, number: usize) -> Value {
    let http =
        json!({ "method": "POST", "path": "/v1/tasks", "protocol": "HTTP/1.1", "sourceIp": "", "userAgent": "" });
    json!({
        "version": "2.0", "routeKey": "POST /v1/tasks", "rawPath": "/v1/tasks", "rawQueryString": "",
        "headers": { "host": "reelq.test", "authorization": format!("Bearer {key}"), "idempotency-key": number.to_string() },
        "requestContext": { "http": http, "stage": "$default", "timeEpoch": 0 },
        "body": json!({ "model": "polled", "prompt": "a cat" }).to_string(), "isBase64Encoded": false,
    })
}

fn environment(address: &str) -> Vec<(String, String)> {
    let url = format!("http://{address}");
    let fixed = [
        ("AWS_LAMBDA_RUNTIME_API", address),
        ("AWS_ENDPOINT_URL", &url),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512"),
        ("AWS_REGION", "us-east-1"),
        ("REELQ_TABLE", embedded::TABLE),
    ];
    let any = "AWS_LAMBDA_FUNCTION_NAME AWS_LAMBDA_FUNCTION_VERSION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
        REELQ_SECRET_PREFIX REELQ_DISPATCH_QUEUE REELQ_ARCHIVE_QUEUE REELQ_NOTIFY_QUEUE";
    let all = fixed.into_iter().chain(any.split_whitespace().map(|name| (name, "stand-in")));
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
