//! The real `reelq` binary, over real sockets.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use reelq_core::Duration;
use reelq_engine::{Clock, SystemClock};
use reelq_providers::{Network, Reach};
use reelq_sandbox::{CLIP, Sandbox, Script};
use reelq_tests::{ADMIN_KEY, PROVIDER_KEY, WEBHOOK_SECRET, policy, sleep_ms};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

/// `tests/run` builds it first.
pub fn reelq(folder: &Path) -> Command {
    let test = std::env::current_exe().unwrap();
    let mut command = Command::new(test.ancestors().nth(2).unwrap().join("reelq"));
    command.current_dir(folder).env_clear().kill_on_drop(true).stdin(Stdio::null());
    command
}

pub struct Server {
    pub folder: tempfile::TempDir,
    pub url: String,
    pub sandbox: Arc<Mutex<Sandbox>>,
    http: reqwest::Client,
}

impl Server {
    pub async fn new(changes: &str, render: Duration) -> Self {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (listener, url) = (bind().await, format!("http://{}", bind().await.local_addr().unwrap()));
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let sandbox = Sandbox::new(PROVIDER_KEY, WEBHOOK_SECRET, origin.parse().unwrap(), move |prompt| {
            Script::tagged(prompt, render)
        });
        let (sandbox, network) = (Arc::new(Mutex::new(sandbox)), Arc::new(Network::new(Reach::PublicAndLoopback)));
        tokio::spawn(reelq_sandbox::listen(sandbox.clone(), listener, network, || SystemClock.now()));
        let (folder, policy) = (tempfile::tempdir().unwrap(), policy::with(changes));
        std::fs::write(
            folder.path().join("policy.toml"),
            policy.replace("https://gateway.test", &origin).replace("https://replicate.test", &origin),
        )
        .unwrap();
        Self { folder, url, sandbox, http: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    fn command(&self) -> Command {
        let mut command = reelq(self.folder.path());
        command.args([
            "serve",
            "--policy",
            "policy.toml",
            "--allow-loopback",
            "--sweep-every",
            "300ms",
            "--listen",
            &self.url[7..],
        ]);
        command.envs([
            ("REELQ_ADMIN_KEY", ADMIN_KEY),
            ("MOCK_API_KEY", PROVIDER_KEY),
            ("MOCK_WEBHOOK_SECRET", WEBHOOK_SECRET),
        ]);
        command
    }

    pub async fn start(&self) -> Child {
        let child = self.command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        self.call("GET", "/healthz", "", "", Value::Null).await;
        child
    }

    /// Repeats the request until the server is there to answer it.
    pub async fn call(&self, method: &str, path: &str, token: &str, key: &str, body: Value) -> Value {
        for _ in 0..3000 {
            let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(token);
            if let Ok(response) = request.header("idempotency-key", key).json(&body).send().await
                && response.status() != 503
                && let Ok(text) = response.text().await
            {
                return serde_json::from_str(&text).unwrap_or_default();
            }
            sleep_ms(20).await;
        }
        panic!("{method} {path} was never answered");
    }

    pub async fn get(&self, path: &str, token: &str) -> Value {
        self.call("GET", path, token, "", Value::Null).await
    }

    pub async fn tenant(&self) -> String {
        let settings = json!({ "plan": "pro", "budget": { "limit": "100000", "period": "total" } });
        self.call("PUT", "/admin/v1/tenants/acme", ADMIN_KEY, "", settings).await;
        self.call("POST", "/admin/v1/tenants/acme/keys", ADMIN_KEY, "", Value::Null).await["key"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn create(&self, key: &str, model: &str, prompt: &str) -> String {
        let task = self.call("POST", "/v1/tasks", key, prompt, json!({ "model": model, "prompt": prompt })).await;
        task["id"].as_str().unwrap().to_owned()
    }

    /// Waits until the task is ready or needs a person.
    pub async fn settled(&self, key: &str, id: &str) -> Value {
        for _ in 0..3000 {
            let task = self.get(&format!("/v1/tasks/{id}"), key).await;
            if task["state"] == "ready" || task["needs_review"] == true {
                return task;
            }
            sleep_ms(40).await;
        }
        panic!("{id} never settled");
    }

    async fn download(&self, key: &str, id: &str) -> reqwest::RequestBuilder {
        self.http.get(self.get(&format!("/v1/tasks/{id}/result"), key).await["url"].as_str().unwrap())
    }
}

#[tokio::test]
async fn the_demos_printed_command_gives_a_video_that_a_browser_can_seek_in() {
    let server = Server::new("", Duration::default()).await;
    let mut demo = reelq(server.folder.path());
    let mut demo = demo
        .args(["serve", "--listen", &server.url[7..]])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let mut curl = String::new();
    while !curl.contains("curl") {
        curl = lines.next_line().await.unwrap().unwrap();
    }
    let printed = Command::new("sh").args(["-c", &curl]).env("no_proxy", "*").output().await.unwrap().stdout;
    let task: Value = serde_json::from_slice(&printed).unwrap();
    let (key, id) = (curl.split("Bearer ").nth(1).unwrap().split('\'').next().unwrap(), task["id"].as_str().unwrap());
    server.settled(key, id).await;
    let part = server.download(key, id).await.header("range", "bytes=4-11").send().await.unwrap();
    assert_eq!((part.status().as_u16(), part.headers()["content-type"].to_str().unwrap()), (206, "video/mp4"));
    let other_file = part.url().as_str().replace(id, &"0".repeat(38));
    assert_eq!(part.bytes().await.unwrap(), CLIP[4..12]);
    assert_eq!(server.http.get(other_file).send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn a_data_folder_has_one_process_which_stops_cleanly() {
    let server = Server::new("pools.polled.poll_every = '100ms'", Duration::seconds(1)).await;
    let mut first = server.start().await;
    let second = server.command().output().await.unwrap();
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains("another reelq process"));
    let key = server.tenant().await;
    let id = server.create(&key, "polled", "cat").await;
    Command::new("kill").arg(first.id().unwrap().to_string()).status().await.unwrap();
    assert!(first.wait().await.unwrap().success());
    let _again = server.start().await;
    assert_eq!(server.settled(&key, &id).await["state"], "ready");
}

#[tokio::test]
async fn a_mistake_in_the_policy_is_reported_with_its_line() {
    let server = Server::new("", Duration::default()).await;
    std::fs::write(server.folder.path().join("policy.toml"), "version = 'v1'\r\n\r\nkeep_result = '1d'\r\n").unwrap();
    let complaint = String::from_utf8(server.command().output().await.unwrap().stderr).unwrap();
    assert!(complaint.contains("line 3") && complaint.contains("keep_result"), "{complaint}");
}

#[tokio::test]
async fn fifty_kills_under_load_lose_no_task_and_pay_for_none_twice() {
    let pool = "{ slots = 60, poll_every = '100ms', submit_timeout = '2s', longest_render = '3s', retry_first = '50ms', retry_max = '200ms' }";
    let changes = format!("plans.pro.max_active = 60\npools.polled = {pool}\npools.hooked = {pool}");
    let server = Server::new(&changes, Duration::from_millis(150)).await;
    let (mut process, mut random) = (server.start().await, fastrand::Rng::with_seed(7));
    let (key, kills, acknowledged) = (server.tenant().await, std::cell::Cell::new(0), Mutex::new(BTreeMap::new()));
    let order = async |model: &str| {
        for n in (0..2000).take_while(|_| kills.get() < 50) {
            let prompt = format!("{model} {n}");
            let id = server.create(&key, model, &prompt).await;
            acknowledged.lock().unwrap().insert(id, prompt);
            sleep_ms(40).await;
        }
    };
    let killing = async {
        while kills.get() < 50 {
            sleep_ms(random.u64(20..300)).await;
            process.kill().await.unwrap();
            kills.set(kills.get() + 1);
            process = server.start().await;
        }
    };
    tokio::join!(order("polled"), order("hooked"), killing);

    let (acknowledged, mut ready) = (acknowledged.into_inner().unwrap(), 0);
    for (id, prompt) in &acknowledged {
        let task = server.settled(&key, id).await;
        let bills = server.sandbox.lock().unwrap().bills(prompt);
        assert!(bills.len() <= 1, "{prompt} was paid for twice");
        if task["state"] == "ready" {
            assert_eq!(
                server.download(&key, id).await.send().await.unwrap().bytes().await.unwrap(),
                Sandbox::video(&bills[0].id)
            );
            ready += 1;
        }
    }
    let (budget, price) = (server.get("/v1/budget", &key).await, reelq_core::Money::from_millionths(250_000));
    assert_eq!(
        [&budget["spent"], &budget["held"]],
        [&json!(price.times(ready)), &json!(price.times(acknowledged.len() as u32 - ready))]
    );
    assert!(ready > 25);
    println!("{} tasks acknowledged, {ready} ready, the rest under review", acknowledged.len());
}
