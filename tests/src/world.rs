//! One simulated deployment.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::config::retry::{RetryConfig, RetryPartition};
use object_store::memory::InMemory;
use reelq::serve::embedded;
use reelq_core::{Duration, Task, TaskId};
use reelq_engine::internal::Hosting;
use reelq_engine::{Dispatcher, Engine, Ports, Random, SecretId, logging};
use reelq_providers::Reach;
use reelq_sandbox::{Callback, Job, Outcome};
use reelq_store::Store;
use reelq_store::table::DynamoDb;
use serde_json::{Value, json};
use tracing::level_filters::LevelFilter;

use crate::bucket::Bucket;
use crate::chaos::{SkewedClock, lock};
use crate::client::Receipts;
use crate::dynamo::{Connector, Dynamo, Watched};
use crate::lambda::{Copy, Lambda, Sqs};
use crate::log::Log;
use crate::provider::{Provider, Wire};
use crate::vault::Vault;
use crate::{ADMIN_KEY, Chaos, Client, JWT_SECRET, Reply, policy, sleep_ms};

pub struct World {
    pub chaos: Arc<Chaos>,
    pub table: Arc<Dynamo>,
    pub provider: Arc<Provider>,
    pub lambda: Arc<Lambda>,
    pub videos: Arc<InMemory>,
    secrets: Arc<Vault>,
    pub(crate) receipts: Mutex<Receipts>,
    pub(crate) tenants: Mutex<BTreeMap<String, String>>,
    hosting: Hosting,
    skews_ms: Vec<i64>,
    log: Log,
}

/// Runs `scenario` in a new world, whose functions' clocks are off by `skews_ms`. The same seed gives the same run.
pub fn simulate<T>(
    seed: u64,
    skews_ms: &[i64],
    policy_changes: &str,
    scenario: impl AsyncFnOnce(Arc<World>) -> T,
) -> T {
    simulate_as(Hosting::Functions, seed, skews_ms, policy_changes, scenario)
}

/// The same for servers. One that is alone takes one clock, and its table is watched.
pub fn simulate_as<T>(
    hosting: Hosting,
    seed: u64,
    skews_ms: &[i64],
    policy_changes: &str,
    scenario: impl AsyncFnOnce(Arc<World>) -> T,
) -> T {
    let skews_ms = if hosting == Hosting::Alone { &skews_ms[..1] } else { skews_ms };
    // The SDK draws its jitter from here.
    fastrand::seed(seed);
    let log = Log::default();
    let writer = log.clone();
    let _logging = tracing::subscriber::set_default(logging::subscriber(LevelFilter::TRACE, move || writer.clone()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let world = World::new(hosting, seed, skews_ms, log).await;
        let applied = world.apply(policy_changes).await;
        assert_eq!(applied.status, 200, "{}", applied.body);
        scenario(world).await
    })
}

impl World {
    async fn new(hosting: Hosting, seed: u64, skews_ms: &[i64], log: Log) -> Arc<Self> {
        let chaos = Arc::new(Chaos::new(seed));
        log.go_by(chaos.clone());
        let world = Arc::new(Self {
            table: Arc::new(Dynamo::new(chaos.clone())),
            provider: Arc::new(Provider::new(chaos.clone())),
            lambda: Arc::new(Lambda::new(chaos.clone())),
            videos: Arc::default(),
            secrets: Arc::new(Vault { chaos: chaos.clone(), values: Mutex::default() }),
            receipts: Mutex::default(),
            tenants: Mutex::default(),
            hosting,
            skews_ms: skews_ms.to_vec(),
            chaos,
            log,
        });
        world.replace_functions();
        world.store().create_table().await.expect("the table is created");
        tokio::spawn(world.lambda.clone().schedule());
        tokio::spawn(world.clone().post_callbacks());
        world
    }

    pub fn replace_functions(&self) {
        self.lambda.replace_copies(self.skews_ms.iter().map(|skew_ms| self.copy(*skew_ms)).collect());
    }

    fn copy(&self, skew_ms: i64) -> Copy {
        let clock = || SkewedClock { chaos: self.chaos.clone(), skew_ms };
        let config = embedded::config(Connector(self.table.clone())).time_source(clock());
        let retries =
            RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(25).std());
        let config = config.retry_config(retries).retry_partition(RetryPartition::custom("simulated").build());
        let store = self.open_store(config);
        let ports = Ports {
            store: store.clone(),
            clock: Arc::new(clock()),
            random: Random::from_seed(self.chaos.between(0, u64::MAX)),
            doorbell: Arc::new(Sqs(Arc::downgrade(&self.lambda))),
            secrets: self.secrets.clone(),
            transport: Arc::new(Wire(self.provider.clone())),
            files: Arc::new(Bucket { chaos: self.chaos.clone(), files: self.videos.clone() }),
            reach: Reach::Public,
            storage_keeps: None,
        };
        let engine = Engine::hosted(ports, self.hosting);
        let routes = reelq_api::finish(reelq_api::all(&engine));
        let public_url = "https://reelq.test".parse().expect("a URL");
        Copy { routes, store, dispatcher: Dispatcher::of(engine, public_url) }
    }

    fn open_store(&self, config: aws_sdk_dynamodb::config::Builder) -> Store {
        if self.hosting != Hosting::Alone {
            return Store::new(config, embedded::TABLE);
        }
        let client = DynamoDb::new(Store::client(config), embedded::TABLE);
        Store::over(Arc::new(Watched { client, table: self.table.clone() }))
    }

    async fn post_callbacks(self: Arc<Self>) {
        let chaos = &self.chaos;
        loop {
            sleep_ms(200).await;
            let due = self.provider.sandbox().due_callbacks(chaos.now());
            for callback in due.into_iter().filter(|_| !chaos.strikes(|faults| faults.callback_lost)) {
                for _ in 0..=u32::from(chaos.strikes(|faults| faults.callback_repeated)) {
                    let late = if chaos.strikes(|faults| faults.callback_late) { chaos.between(1, 60_000) } else { 0 };
                    let world = self.clone();
                    let callback = callback.clone();
                    tokio::spawn(async move {
                        sleep_ms(late).await;
                        world.call_back(callback).await
                    });
                }
            }
        }
    }

    pub async fn call_back(&self, Callback { url, headers, body }: Callback) -> Reply {
        let request = headers
            .into_iter()
            .fold(http::Request::post(url.as_str()), |request, (name, value)| request.header(name, value));
        self.send(request.body(body.into()).expect("a valid request")).await
    }

    /// Hands a ring to a dispatcher, in the caller's own task.
    pub async fn deliver(&self, ring: &reelq_core::Ring) {
        let handled = self.lambda.any_copy().dispatcher.handle(ring, self.chaos.now() + Duration::minutes(3)).await;
        handled.expect("the ring is answered");
    }

    pub fn engine(&self) -> &Engine {
        &self.lambda.any_copy().dispatcher.engine
    }

    pub fn store(&self) -> &Store {
        &self.lambda.any_copy().store
    }

    pub fn client(self: &Arc<Self>, token: &str) -> Client {
        Client { world: self.clone(), token: token.to_owned() }
    }

    pub fn admin(self: &Arc<Self>) -> Client {
        self.client(ADMIN_KEY)
    }

    /// Applies the base policy with these changes.
    pub async fn apply(self: &Arc<Self>, changes: &str) -> Reply {
        self.admin().request("PUT", "/admin/v1/policy", &[], &policy::with(changes)).await
    }

    pub async fn put_tenant(self: &Arc<Self>, name: &str, plan: &str, limit: &str, period: &str) -> Reply {
        let settings = json!({ "plan": plan, "budget": { "limit": limit, "period": period } });
        self.admin().call("PUT", &format!("/admin/v1/tenants/{name}"), settings).await
    }

    pub async fn tenant(self: &Arc<Self>, name: &str) -> Client {
        self.tenant_with(name, "pro", "1000000", "total").await
    }

    pub async fn tenant_with(self: &Arc<Self>, name: &str, plan: &str, limit: &str, period: &str) -> Client {
        self.put_tenant(name, plan, limit, period).await;
        let key = self.admin().call("POST", &format!("/admin/v1/tenants/{name}/keys"), Value::Null).await.text("key");
        lock(&self.tenants).insert(name.to_owned(), key.clone());
        self.client(&key)
    }

    /// A user's client. `claims` add to, or replace, the usual ones.
    pub fn user(self: &Arc<Self>, tenant: &str, name: &str, claims: Value) -> Client {
        let mut all =
            json!({ "aud": "reelq", "exp": self.chaos.now().seconds() + 86_400, "tenant": tenant, "sub": name });
        claims.as_object().into_iter().flatten().for_each(|(name, value)| all[name] = value.clone());
        let key = jsonwebtoken::EncodingKey::from_secret(JWT_SECRET.as_bytes()).expect("a key");
        self.client(&jsonwebtoken::encode(&jsonwebtoken::Header::default(), &all, &key).expect("a token"))
    }

    pub fn set_secret(&self, id: SecretId, values: &[&str]) {
        lock(&self.secrets.values).insert(id, values.iter().map(|value| (*value).into()).collect());
    }

    /// Tells the auditor of a task that a test has ordered by itself.
    pub fn expect_task(&self, id: &str, prompt: &str) {
        lock(&self.receipts).tasks.insert(id.to_owned(), prompt.to_owned());
    }

    /// Tells the auditor of an operator's decision.
    pub fn expect_decision(&self, id: &str, action: &str) {
        lock(&self.receipts).decisions.entry(id.to_owned()).or_default().push(action.to_owned());
    }

    /// A task as the table has it now.
    pub fn stored(&self, id: &str) -> Task {
        let mirror = lock(&self.table.mirror);
        let id: TaskId = id.parse().expect("a task id");
        mirror.unfinished.get(&id).or(mirror.finished.get(&id)).expect("a stored task").clone()
    }

    pub fn unfinished(&self) -> Vec<Task> {
        lock(&self.table.mirror).unfinished.values().cloned().collect()
    }

    pub(crate) fn steps(&self) -> Vec<crate::mirror::Step> {
        lock(&self.table.mirror).steps.clone()
    }

    pub fn unfinished_count(&self) -> usize {
        lock(&self.table.mirror).unfinished.len()
    }

    pub fn state(&self, id: &str) -> String {
        logging::word(&self.stored(id).state())
    }

    pub fn bills(&self, prompt: &str) -> Vec<Job> {
        self.provider.sandbox().bills(prompt)
    }

    /// The prompts of all billed jobs, in the order of billing.
    pub fn billed_prompts(&self) -> Vec<String> {
        self.provider.sandbox().jobs.values().map(|job| job.prompt.clone()).collect()
    }

    pub async fn billed(&self, prompt: &str) -> Job {
        self.until(&format!("{prompt:?} is billed"), || !self.bills(prompt).is_empty()).await;
        self.bills(prompt).remove(0)
    }

    /// Ends the renders of every prompt that contains some text.
    pub fn finish(&self, prompt_contains: &str, outcome: Outcome) {
        let mut sandbox = self.provider.sandbox();
        let ids: Vec<_> = sandbox
            .jobs
            .values()
            .filter(|job| job.prompt.contains(prompt_contains))
            .map(|job| job.id.clone())
            .collect();
        ids.iter().for_each(|id| sandbox.end(id, outcome, self.chaos.now()));
    }

    /// Waits up to half an hour of virtual time.
    pub async fn until(&self, what: &str, holds: impl Fn() -> bool) {
        assert!(self.comes_true(holds).await, "never: {what}\nunfinished: {:#?}", self.unfinished().first());
    }

    /// The same, for a run that goes on if it does not.
    pub(crate) async fn comes_true(&self, holds: impl Fn() -> bool) -> bool {
        let began = self.chaos.now();
        while !holds() {
            let waited = self.chaos.now().since(began);
            if waited >= Duration::minutes(30) {
                return false;
            }
            sleep_ms(5 + waited.millis() / 100).await;
        }
        true
    }

    pub fn log(&self) -> String {
        self.log.text()
    }
}
