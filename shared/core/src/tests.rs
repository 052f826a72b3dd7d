//! Tests of the rules alone, on a bench that applies changes to plain values.

mod caps;
mod counters;
mod credit;
mod dealing;
mod fallbacks;
mod matching;
mod money;
mod planning;
mod policy;
mod pricing;
mod routes;
mod sellers;
mod tenant_limits;
mod transitions;
mod walks;

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::*;

const POLICY: &str = r#"version = "v1"
keep_results = "1h"
keep_tasks = "2h"
[classes.standard]
owner = "tests"
max_unfinished = 6
start_within = "100s"
finish_within = "25s"
on_overdue = "review"
[plans.pro]
max_active = 2
max_waiting = 5
features = { generate = "standard" }
[pools.main]
provider = "replicate"
base_url = "https://provider.test"
secret = "main"
slots = 9
submit_timeout = "10s"
longest_render = "60s"
give_up_after = "200s"
[pools.spare]
provider = "russiaapi"
base_url = "https://spare.test"
secret = "spare"
slots = 9
[models.video]
pool = "main"
provider_model = "acme/video"
seconds = [5, 10]
sizes = [{ size = "720p", price_per_second = "0.1" }]
fallback = "other"
[models.other]
pool = "spare"
provider_model = "other"
seconds = [5, 10]
sizes = [{ size = "720p", price_per_second = "0.1" }]
"#;

/// 2027-01-31T23:58:00Z.
const START: Instant = Instant::from_millis(1_801_439_880_000);

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn money(text: &str) -> Money {
    text.parse().unwrap()
}

struct Bench {
    policy: Arc<Policy>,
    now: Instant,
    account: TenantState,
    tasks: Vec<Task>,
    ledger: Vec<LedgerRow>,
    /// The latest change.
    last: Option<Change>,
}

impl Bench {
    fn new(limit: &str) -> Self {
        let budget = Budget { limit: money(limit), period: PeriodKind::Day };
        let tenant = Tenant::new("acme".parse().unwrap(), "pro".parse().unwrap(), budget, START);
        let account = TenantState::new(tenant);
        Self {
            policy: Arc::new(Policy::parse(POLICY).unwrap()),
            now: START,
            account,
            tasks: Vec::new(),
            ledger: Vec::new(),
            last: None,
        }
    }

    fn admit(&mut self, mut fields: Value) -> Result<(), Refusal> {
        fields["model"] = json!("video");
        fields["prompt"] = json!("a cat");
        let caller = Caller { tenant: self.account.tenant.id.clone(), user: None, features: None };
        let change = admit(
            &caller,
            &serde_json::from_value(fields).unwrap(),
            "key",
            self.account.clone(),
            &self.policy,
            self.now,
            0,
        )?;
        self.commit(change);
        Ok(())
    }

    fn step<T>(&mut self, index: usize, step: impl FnOnce(&mut Draft) -> T) -> T {
        let draft = |task: &Task| Draft::new(task.clone(), self.policy.clone(), Actor::Dispatcher, self.now);
        let mut drafts = vec![draft(&self.tasks[index])];
        let result = step(&mut drafts[0]);
        let lane = self.tasks[index].lane();
        let change = if drafts[0].needs_tenant() {
            let mut seating = LaneFill::new(self.account.tenant.clone(), 2);
            if let Some(need) = seating.need(&lane, &drafts) {
                let heads =
                    self.tasks.iter().filter(|task| task.stage == Stage::Backlog).take(need.count).map(draft).collect();
                seating.give(Backlog { need, heads });
            }
            Change::of_lane(&lane, drafts, seating)
        } else {
            Change::of_task(drafts.remove(0))
        };
        self.commit(change);
        result
    }

    fn claim(&mut self, index: usize, callback: bool) {
        let token = AttemptToken::new(u128::from(self.tasks[index].rev).to_be_bytes());
        self.step(index, |draft| {
            draft.claim(token, 0, Score { guaranteed: false, base: 0.0, aging: 0.0 }, 2, callback)
        });
    }

    fn token(&self, index: usize) -> AttemptToken {
        self.tasks[index].attempt().map_or(AttemptToken::new([9; 16]), |attempt| attempt.token.clone())
    }

    fn answer(&mut self, index: usize, submission: Submission) {
        let token = self.token(index);
        self.step(index, |draft| draft.answer(&token, &submission, 0));
    }

    fn observe(&mut self, index: usize, status: JobStatus) {
        self.step(index, |draft| draft.observe(&job(), &Reading { status, cost: Some(money("0.2")) }, true));
    }

    fn resolve(&mut self, index: usize, resolution: Resolution) -> Result<(), Refusal> {
        let account = self.account.clone();
        let policy = self.policy.clone();
        self.step(index, |draft| draft.resolve(&resolution, &account, &policy))
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::seconds(seconds);
    }

    fn commit(&mut self, change: Change) {
        assert!(change.tenant.as_ref().is_none_or(|tenant| tenant.rev == self.account.tenant.rev + 1));
        let lane_rev = |key| self.account.tenant.lanes.get(key).map_or(0, |lane: &Lane| lane.rev);
        assert!(change.lane.as_ref().is_none_or(|write| write.after.rev == lane_rev(&write.key) + 1));
        self.account.apply(&change);
        for TaskWrite { before, after, .. } in &change.tasks {
            assert_eq!(after.rev, before.as_ref().map_or(0, |task| task.rev) + 1);
            assert_eq!(serde_json::from_value::<Task>(json!(after)).unwrap(), *after);
            match self.tasks.iter_mut().find(|task| task.id == after.id) {
                Some(task) => *task = after.clone(),
                None => self.tasks.push(after.clone()),
            }
        }
        self.ledger.extend(change.ledger.iter().cloned());
        self.last = Some(change);
    }
}

fn job() -> JobId {
    "job-1".parse().unwrap()
}
