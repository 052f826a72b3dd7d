//! Checks the promises against what clients and the provider saw. `mirror.rs` watches limits as they are used.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectStoreExt;
use reelq_core::{Duration, LedgerKind, Money, Stage, State, Task};
use reelq_engine::video_path;
use reelq_sandbox::{Job, Outcome, Script};
use serde_json::Value;

use crate::chaos::lock;
use crate::lambda::ARCHIVE_TIMEOUT;
use crate::lasting::SECOND_KEY;
use crate::{ADMIN_KEY, Faults, JWT_SECRET, PROVIDER_KEY, WEBHOOK_SECRET, World, sleep_ms};

impl World {
    /// The calm phase: faults stop, an operator clears the review list, and everything must end.
    pub(crate) async fn calm_down(self: &Arc<Self>) {
        *self.chaos.faults() = Faults::default();
        self.provider.keep_refusing(&[]);
        self.lambda.configure(|settings| *settings = Default::default());
        self.provider.script_all(|_| Script::renders_in(Duration::seconds(3)));
        self.finish("[slow]", Outcome::Succeeded);
        let until = self.chaos.now() + Duration::hours(3);
        while self.unfinished_count() > 0 && self.chaos.now() < until && self.chaos.violations().is_empty() {
            sleep_ms(10_000).await;
            self.work_the_review_list(false).await;
        }
        for task in self.unfinished() {
            let told = self.admin().get(&format!("/admin/v1/tasks/{}", task.id)).await;
            self.chaos.require(false, || format!("never settled: {} {task:?}", told["routes"]));
        }
        while self.has_unfinished_work().await && self.chaos.now() < until {
            sleep_ms(30_000).await;
        }
        self.chaos.require(self.chaos.now() < until, || "the sweep never finished its work".to_owned());
    }

    /// The calm phase, and then the audit.
    pub async fn settle(self: &Arc<Self>) {
        self.calm_down().await;
        self.audit_notices().await;
        self.audit_tasks().await;
        self.audit_tenants().await;
        let mut audit = self.admin().audit().await;
        // A user's and a batch's counts are not mended.
        let is_of_a_group =
            |finding: &Value| ["USAGE#", "batch "].iter().any(|start| finding["subject"].to_string().contains(start));
        audit.retain(|finding| !(self.chaos.has_torn() && is_of_a_group(finding)));
        self.chaos.require(audit.is_empty(), || format!("reelq's own audit found {audit:?}"));
        self.audit_log();
    }

    /// Settles each task whose jobs have ended, as a careful operator would; or, if `rash`, in any of the four ways.
    pub(crate) async fn work_the_review_list(self: &Arc<Self>, rash: bool) {
        if self.unfinished().iter().all(|task| task.review.is_none()) {
            return;
        }
        for listed in self.admin().list("/admin/v1/review").await {
            let id = listed["id"].as_str().unwrap_or("");
            let Some(prompt) = lock(&self.receipts).tasks.get(id).cloned() else { continue };
            let bills = self.bills(&prompt);
            if bills.iter().any(|job| job.ends > self.chaos.now()) {
                continue;
            }
            let task = self.stored(id);
            let account = task.attempt().and_then(|attempt| attempt.account.as_ref());
            let is_on_second = account.is_some_and(|account| account.secret.as_str() == "second");
            let is_there = |job: &&Job| {
                job.provider == self.provider_of(&task) && self.provider.is_on_second_account(&job.id) == is_on_second
            };
            let job = bills.last().filter(is_there).map(|job| job.id.as_str());
            let action = if rash { self.chaos.choose(&["attach", "release", "charge", "resubmit"]) } else { "attach" };
            let action = if action == "attach" && job.is_none() { "release" } else { action };
            self.admin().resolve(id, action, job.filter(|_| action == "attach")).await;
        }
    }

    fn provider_of(&self, task: &Task) -> reelq_core::ProviderKind {
        lock(&self.table.mirror).policy().expect("a policy").pools[&task.pool].provider
    }

    /// Whether some version has sold the model that a task shows under the name that a job was made by.
    fn is_of_its_model(&self, task: &Task, job: &Job) -> bool {
        let mirror = lock(&self.table.mirror);
        let models = mirror.versions.values().filter_map(|policy| policy.models.get(task.rendering_model()));
        job.provider == mirror.policy().expect("a policy").pools[&task.pool].provider
            && models
                .into_iter()
                .any(|model| serde_json::json!(model).to_string().contains(&format!("{}\"", job.model)))
    }

    async fn audit_tasks(&self) {
        let chaos = &self.chaos;
        let receipts = std::mem::take(&mut *lock(&self.receipts));
        let mut bills = BTreeMap::<String, Vec<Job>>::new();
        self.provider
            .sandbox()
            .jobs
            .values()
            .for_each(|job| bills.entry(job.prompt.clone()).or_default().push(job.clone()));
        let stored = {
            let mirror = lock(&self.table.mirror);
            Vec::from_iter(mirror.unfinished.keys().chain(mirror.finished.keys()).map(ToString::to_string))
        };
        for id in stored.iter().filter(|id| !receipts.tasks.contains_key(*id)) {
            chaos.require(false, || format!("{id} is stored, and no client was told of it"));
        }
        for id in &receipts.confirmed_cancels {
            chaos.require(self.state(id) == "cancelled", || {
                format!("{id} was reported cancelled, and is {}", self.state(id))
            });
        }
        for (id, prompt) in &receipts.tasks {
            let task = self.stored(id);
            let jobs = bills.remove(prompt).unwrap_or_default();
            let ordered = |action: &str| {
                receipts.decisions.get(id).map_or(0, |all| all.iter().filter(|one| *one == action).count())
            };
            chaos.require(jobs.len() <= 1 + ordered("resubmit"), || format!("{id} was billed {} times", jobs.len()));
            let is_own = |its: &reelq_core::JobId| {
                jobs.iter().any(|job| job.id == its.as_str())
                    || receipts.attached.contains(&(id.clone(), its.to_string()))
            };
            let is_matched_rightly = task.attempts.iter().filter_map(|attempt| attempt.job.as_ref()).all(is_own);
            chaos.require(is_matched_rightly, || format!("{id} was given another task's job"));
            let is_sent = |job: &Job| {
                let sent = job.request.get("input").unwrap_or(&job.request);
                let has_audio = task.extras.options.0.get("audio").is_some_and(|audio| *audio == true);
                // A form's values are all text.
                let text = |value: &serde_json::Value| value.to_string().trim_matches('"').to_owned();
                let length = sent.get("duration").unwrap_or(&sent["seconds"]);
                text(length).parse() == Ok(task.seconds) && (text(&sent["audio"]) == "true") == has_audio
            };
            chaos.require(jobs.iter().all(is_sent), || {
                format!("{id} was sent with another length or audio than was priced")
            });
            if task.state() == State::Ready {
                let is_shown = jobs.last().is_some_and(|job| self.is_of_its_model(&task, job));
                chaos.require(is_shown, || format!("{id} was made by another model than it shows"));
                self.audit_video(&task, &jobs).await;
            } else if ordered("resubmit") + ordered("release") + ordered("charge") == 0 {
                chaos.require(task.charged().is_zero(), || format!("{id} is charged without a video"));
                let paid_for = jobs.iter().any(|job| job.outcome == Outcome::Succeeded);
                chaos.require(!paid_for, || format!("{id} is {:?}, though its job made a video", task.state()));
                let truly_cancelled = jobs.iter().all(|job| job.outcome == Outcome::Cancelled);
                chaos.require(task.state() != State::Cancelled || truly_cancelled, || {
                    format!("{id} is cancelled, but its job was not")
                });
            }
        }
        chaos.require(bills.is_empty(), || format!("billed without a task: {:?}", bills.keys()));
    }

    /// Each ending must reach the tenant's endpoint, and each erased task must lose its content.
    async fn audit_notices(&self) {
        let tasks: Vec<Task> = lock(&self.table.mirror).finished.values().cloned().collect();
        let torn = self.chaos.torn().map(|torn| torn.tasks).unwrap_or_default();
        for task in
            tasks.iter().filter(|task| (task.notify || task.notify_operator) && !torn.contains(task.id.as_str()))
        {
            let is_told = |hook: &reelq_sandbox::Callback| {
                let payload: Value = serde_json::from_slice(&hook.body).unwrap_or_default();
                payload["data"]["task"] == task.id.as_str()
                    && payload["type"] == format!("task.{}", task.state().name())
            };
            let has_heard = self.comes_true(|| self.provider.webhooks().iter().any(is_told)).await;
            self.chaos.require(has_heard, || format!("nobody has heard of {}", task.id));
        }
        for task in tasks.iter().filter(|task| task.erased) {
            let is_dropped = || matches!(self.stored(task.id.as_str()).stage, Stage::Done { retention, .. } if retention.content_until.is_none());
            let is_dropped = self.comes_true(is_dropped).await;
            self.chaos.require(is_dropped, || format!("{} was erased, and its content was never dropped", task.id));
            if self.videos.head(&video_path(&task.id)).await.is_ok() {
                // A second copier that died after storing the video deletes it when its message comes back.
                sleep_ms(7 * ARCHIVE_TIMEOUT.millis()).await;
            }
            let content = self.store().content(&task.id).await.expect("calm");
            let is_gone =
                content == reelq_core::Content::default() && self.videos.head(&video_path(&task.id)).await.is_err();
            self.chaos.require(is_gone, || format!("{} was erased, and still has content", task.id));
        }
    }

    async fn audit_video(&self, task: &Task, jobs: &[Job]) {
        if task.result_until(self.chaos.now() + Duration::minutes(1)).is_ok() {
            let stored = async { self.videos.get(&video_path(&task.id)).await.ok()?.bytes().await.ok() }.await;
            let is_own = jobs.iter().any(|job| job.outcome == Outcome::Succeeded && stored == Some(job.video()));
            self.chaos.require(is_own, || format!("{} is ready without its own whole video", task.id));
            let (recorded, bytes) = (task.delivered.map(|file| file.bytes), stored.map(|file| file.len() as u64));
            self.chaos.require(recorded == bytes, || format!("{} says that its video has {recorded:?} bytes", task.id));
        }
    }

    async fn audit_tenants(self: &Arc<Self>) {
        let chaos = &self.chaos;
        let store = self.store();
        let tenants = lock(&self.tenants).clone();
        let tasks: Vec<Task> = lock(&self.table.mirror).finished.values().cloned().collect();
        for name in tenants.keys() {
            let id = name.parse().expect("a tenant id");
            let account = store.whole_tenant_state(&id).await.expect("calm").expect("a tenant");
            let mine: Vec<&Task> = tasks.iter().filter(|task| task.tenant == id).collect();
            let unfinished: u64 = account.tenant.admitted.keys().map(|class| account.unfinished(class)).sum();
            let left = (
                account.run.active,
                account.waiting(),
                unfinished,
                account.tenant.lanes.values().filter(|lane| !lane.is_idle()).count(),
            );
            chaos.require(left == (0, 0, 0, 0), || {
                format!("{name} is left with active, waiting, unfinished, lanes: {left:?}")
            });
            let held = account.balance(chaos.now()).held + account.credit().held;
            chaos.require(held.is_zero(), || format!("{name} still has {held} held"));
            let spent: Money = account.books.values().map(|books| books.charged.less(books.refunded)).sum();
            let charged: Money = mine.iter().map(|task| task.charged()).sum();
            chaos.require(spent == charged, || format!("{name} has spent {spent} on tasks that cost {charged}"));

            let ledger = store.ledger(&id, None, usize::MAX - 1).await.expect("calm").rows;
            for task in &mine {
                let mut kinds: Vec<_> =
                    ledger.iter().filter(|row| row.task.as_ref() == Some(&task.id)).map(|row| row.kind).collect();
                kinds.sort();
                let is_right = match kinds[..] {
                    [LedgerKind::Hold, LedgerKind::Charge] => task.charged() == task.hold.amount,
                    [LedgerKind::Hold, LedgerKind::Release]
                    | [LedgerKind::Hold, LedgerKind::Charge, LedgerKind::Refund] => task.charged().is_zero(),
                    _ => false,
                };
                chaos.require(is_right, || format!("{} has the ledger rows {kinds:?}", task.id));
            }
            let batches = mine.iter().filter_map(|task| task.batch.as_ref()).filter(|_| !chaos.has_torn_tenant(&id));
            for batch in std::collections::BTreeSet::from_iter(batches) {
                for (state, count) in store.batch(&id, batch).await.expect("calm").expect("a batch") {
                    let found =
                        mine.iter().filter(|task| task.batch.as_ref() == Some(batch) && task.state() == state).count();
                    chaos.require(found as u64 == count, || {
                        format!("{batch} counts {count} {state:?} tasks, and has {found}")
                    });
                }
            }
            for (task, (_, key)) in mine.iter().zip(tenants.iter().filter(|(other, _)| *other != name).take(2)) {
                let status =
                    self.client(key).call("GET", &format!("/v1/tasks/{}/result", task.id), Value::Null).await.status;
                chaos.require(status == 404, || format!("a stranger got {status} for {}", task.id));
            }
        }
        let pools: Vec<_> =
            lock(&self.table.mirror).policy().map(|policy| policy.pools.keys().cloned().collect()).unwrap_or_default();
        for pool in pools {
            let slots = store.slots(&pool).await.expect("calm");
            let line = store.line(&pool, reelq_store::LineStart::First, 1).await.expect("calm");
            chaos.require(slots.is_empty() && line.entries.is_empty(), || {
                format!("{pool} is left with {slots:?} and {:?}", line.entries)
            });
        }
    }

    fn audit_log(&self) {
        let log = self.log();
        let keys = lock(&self.tenants).values().cloned().collect::<Vec<_>>();
        let is_torn_counter = |line: &str| self.chaos.has_torn() && line.contains("has a counter");
        let damage = log.lines().find(|line| line.contains("unreadable item") && !is_torn_counter(line));
        self.chaos.require_undamaged(damage.is_some(), || format!("the log tells of damage: {damage:?}"));
        let secrets = [
            SECOND_KEY,
            PROVIDER_KEY,
            WEBHOOK_SECRET,
            ADMIN_KEY,
            JWT_SECRET,
            "private-words",
            "sandbox-link-token",
            "presigned-secret",
            "v1,",
        ];
        for private in secrets.into_iter().chain(keys.iter().map(String::as_str)) {
            self.chaos.require(!log.contains(private), || format!("the log holds {private:?}"));
        }
    }
}
