//! After a storm: each tenant's statements against its balance, and the providers' own bills against the books.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use reelq_core::internal::{Bill, BillCheck, Compared};
use reelq_core::{Attempt, Money, Pool, PoolName, Task};
use reelq_sandbox::Outcome;
use serde_json::{Value, json};

use crate::chaos::lock;
use crate::{World, sleep_ms};

/// What the providers bill for each video that they have made, in millionths.
const BILLED: i128 = 150_000;

/// In millionths.
fn amount(text: &Value) -> i128 {
    (text.as_str().and_then(|text| text.parse::<f64>().ok()).expect("an amount") * 1e6).round() as i128
}

fn tasks(world: &World) -> Vec<Task> {
    lock(&world.table.mirror).finished.values().cloned().collect()
}

/// A storm begins two minutes before a month ends.
pub async fn audit_statements(world: &Arc<World>) {
    let (chaos, admin, tasks) = (&world.chaos, world.admin(), tasks(world));
    let names = Vec::from_iter(lock(&world.tenants).keys().cloned());
    for name in names {
        let path = format!("/admin/v1/tenants/{name}");
        let statement = async |month: &str| admin.get(&format!("{path}/statement?month={month}")).await;
        let months = [statement("2027-01").await, statement("2027-02").await];
        let sum = |field: &str| months.iter().map(|month| amount(&month[field])).sum::<i128>();
        let credit = &admin.get(&path).await["budget"]["credit"];
        let charged: Money = tasks.iter().filter(|task| task.tenant.as_str() == name).map(Task::charged).sum();
        let moved =
            sum("credited") + sum("refunded_to_credit") - sum("debited") - sum("expired") - sum("charged_to_credit");
        let closing = amount(&months[1]["closing_balance"]);
        let adds_up = sum("charged") - sum("refunded") == i128::from(charged.millionths())
            && months[0]["closing_balance"] == months[1]["opening_balance"]
            && closing == moved
            && closing == amount(&credit["available"]) - amount(&credit["debt"])
            && amount(&months[1]["held"]) == 0;
        chaos.require(adds_up, || {
            format!("{name} has {credit}, was charged {charged}, and has the statements {months:?}")
        });
        if sum("expired") > 0 {
            chaos.reach("credit expired");
        }
    }
}

pub async fn audit_bills(world: &Arc<World>, applies: bool) {
    let policy = lock(&world.table.mirror).policy().expect("a policy").clone();
    for (name, pool) in &policy.pools {
        let sandbox_jobs = Vec::from_iter(world.provider.sandbox().jobs.values().cloned());
        let made =
            sandbox_jobs.into_iter().filter(|job| job.provider == pool.provider && job.outcome == Outcome::Succeeded);
        let made = BTreeSet::from_iter(made.map(|job| job.id));
        let found = check(world, (name, pool), &made).await;
        compare(world, name, &made, &found);
        if applies {
            apply(world, &found).await;
            let again = check(world, (name, pool), &made).await;
            let is_settled = again.unrecorded().count() == 0 && again.unknown.len() == found.unknown.len();
            world.chaos.require(is_settled, || format!("the bill of {name} still differs after it was applied"));
        }
    }
}

async fn check(world: &Arc<World>, pool: (&PoolName, &Pool), made: &BTreeSet<String>) -> BillCheck {
    let (mut bill, mut attempts, mut after) = (Bill::default(), Vec::new(), String::new());
    made.iter().for_each(|job| bill.add(job.clone(), BILLED, None));
    loop {
        let path = format!("/admin/v1/export?by=attempt&from=2027-01-01&to=2027-03-01{after}");
        let page = world.admin().call("GET", &path, Value::Null).await;
        let rows = page.body.as_str().expect("CSV");
        attempts.extend(reelq::bill::attempts_on_page(rows, pool, None, world.chaos.now()).expect("an export"));
        let Some(next) = page.headers.get("reelq-next") else { return bill.check(attempts, pool.1.submit_timeout) };
        after = format!("&after={}", String::from_iter(url::form_urlencoded::byte_serialize(next.as_bytes())));
    }
}

/// Against what the auditor knows from the table's writes.
fn compare(world: &World, pool: &PoolName, made: &BTreeSet<String>, found: &BillCheck) {
    let tasks = tasks(world);
    let attempts = tasks.iter().flat_map(|task| task.attempts.iter().map(move |attempt| (task, attempt)));
    let attempts: BTreeMap<_, &Attempt> = attempts
        .filter(|(_, attempt)| attempt.pool == *pool && attempt.may_bill())
        .map(|(task, attempt)| ((&task.id, attempt.number), attempt))
        .collect();
    let owned = BTreeSet::from_iter(attempts.values().filter_map(|attempt| Some(attempt.job.as_ref()?.as_str())));
    let unowned = BTreeSet::from_iter(made.iter().filter(|job| !owned.contains(job.as_str())));
    let unknown = BTreeSet::from_iter(found.unknown.iter().map(|one| &one.job));
    world.chaos.require(unknown == unowned, || format!("the bill's check found {unknown:?}, and not {unowned:?}"));

    // An operator may give a task's earlier job to its latest attempt too. The bill has it once.
    let mut rows = made.clone();
    let mut is_on_the_bill = |attempt: &Attempt| attempt.job.as_ref().is_some_and(|job| rows.remove(job.as_str()));
    let unbilled = BTreeSet::from_iter(attempts.iter().filter(|(_, one)| !is_on_the_bill(one)).map(|(key, _)| *key));
    // One that is free in the books too agrees.
    let free = found.agreed.iter().filter(|one| one.billed.is_zero());
    let listed = BTreeSet::from_iter(free.chain(&found.unbilled).map(|one| (&one.attempt.task, one.attempt.number)));
    world
        .chaos
        .require(listed == unbilled, || format!("the bill's check left {listed:?} unbilled, and not {unbilled:?}"));
    for (branch, is_empty) in
        [("a billed job was unknown", unknown.is_empty()), ("an attempt was unbilled", found.unbilled.is_empty())]
    {
        if !is_empty {
            world.chaos.reach(branch);
        }
    }
}

async fn apply(world: &Arc<World>, found: &BillCheck) {
    let entry = |Compared { attempt, billed, .. }: &Compared| json!({ "task": attempt.task, "attempt": attempt.number, "provider_job_id": attempt.job, "amount": billed });
    let bill = json!({ "note": "operator-words", "attempts": Vec::from_iter(found.unrecorded().map(entry)) });
    world.admin().call("POST", "/admin/v1/bills", bill).await;
    sleep_ms(1000).await;
}
