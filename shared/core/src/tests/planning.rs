//! The planner, on random queues.

use proptest::prelude::*;

use super::*;

const TENANTS: usize = 14;

#[derive(Clone, Debug)]
enum Input {
    Order { tenant: usize, feature: &'static str, count: usize },
    Finish(usize),
    Refuse(usize),
    Wait(u64),
}

fn input() -> impl Strategy<Value = Input> {
    let feature = prop::sample::select(vec!["generate", "preview"]);
    prop_oneof![
        (0..TENANTS, feature, 1..6usize).prop_map(|(tenant, feature, count)| Input::Order { tenant, feature, count }),
        any::<usize>().prop_map(Input::Finish),
        any::<usize>().prop_map(Input::Refuse),
        (1..90u64).prop_map(Input::Wait),
    ]
}

pub(super) fn queue(changes: &[(&str, &str)]) -> InMemoryQueue {
    let classes = "[classes.urgent]\nowner = 'tests'\nbase = 2\nmax_unfinished = 99\n[plans.pro]";
    let usual = [
        ("[plans.pro]", classes),
        ("max_unfinished = 6", "max_unfinished = 99"),
        ("max_waiting = 5", "max_waiting = 999"),
        ("100s", "1d"),
        ("features = {", "features = { preview = 'urgent',"),
    ];
    let policy = usual.iter().chain(changes).fold(POLICY.to_owned(), |text, (old, new)| text.replacen(old, new, 1));
    let mut queue = InMemoryQueue::new(Arc::new(Policy::parse(&policy).unwrap()), START);
    let budget = Budget { limit: money("100000"), period: PeriodKind::Total };
    for number in 0..TENANTS {
        let state = TenantState::new(Tenant::new(tenant(number), "pro".parse().unwrap(), budget, START));
        queue.tenants.insert(tenant(number), state);
    }
    queue
}

fn tenant(number: usize) -> TenantId {
    format!("t{number}").parse().unwrap()
}

pub(super) fn order(queue: &mut InMemoryQueue, number: usize, mut fields: Value) -> TaskId {
    fields["prompt"] = json!("a cat");
    fields.as_object_mut().unwrap().entry("model").or_insert(json!("video"));
    queue.admit(&tenant(number), &serde_json::from_value(fields).unwrap()).unwrap()
}

pub(super) fn main_pool() -> PoolName {
    "main".parse().unwrap()
}

pub(super) fn token() -> AttemptToken {
    AttemptToken::new([1; 16])
}

fn apply(queue: &mut InMemoryQueue, input: Input) {
    let busy = &queue.pools[&main_pool()].busy;
    let running = |index: usize| busy.get(index % busy.len().max(1)).map(|slot| slot.task.clone());
    let (id, answer) = match input {
        Input::Order { tenant, feature, count } => {
            return (0..count).for_each(|_| _ = order(queue, tenant, json!({ "feature": feature })));
        }
        Input::Wait(seconds) => return queue.now = queue.now + Duration::seconds(seconds),
        Input::Finish(index) => (running(index), Submission::Rejected(Cause::default())),
        Input::Refuse(index) => (running(index), Submission::Declined(Decline::Busy { retry_after: None })),
    };
    if let Some(id) = id {
        queue.step(&id, |draft| draft.answer(&token(), &answer, 0));
    }
}

/// Every task that could start, best first, found by looking at all of them.
fn startable(queue: &InMemoryQueue) -> Vec<LineEntry> {
    let busy = &queue.pools[&main_pool()].busy;
    let free = FreeSlots::new(&queue.policy.pools[&main_pool()], busy);
    let has_room = |entry: &LineEntry| busy.iter().filter(|slot| slot.tenant == entry.tenant).count() < 2;
    let score = |entry: &LineEntry| free.score(entry, &queue.policy.classes[&entry.class], queue.now);
    let mut entries: Vec<_> = queue.tasks.values().filter_map(Task::line_entry).collect();
    entries.retain(|entry| free.room() > 0 && entry.may_start(queue.now) && has_room(entry));
    entries.sort_by(|a, b| score(b).compare(score(a)).then((a.since, &a.task).cmp(&(b.since, &b.task))));
    entries
}

proptest! {
    #![proptest_config(Config { cases: 64, ..seeded() })]

    #[test]
    fn plans_start_the_best_task_pass_no_limit_and_leave_no_slot_idle(
        slots in 1..30usize,
        steps in prop::collection::vec(prop::collection::vec(input(), 1..12), 1..12),
    ) {
        let mut queue = queue(&[("slots = 9", &format!("slots = {slots}\nguaranteed = {{ standard = 2 }}"))]);
        for inputs in steps {
            inputs.into_iter().for_each(|input| apply(&mut queue, input));
            let best = startable(&queue).into_iter().next();
            let claimed = queue.dispatch(&main_pool(), &token());

            prop_assert!(best.is_none_or(|best| claimed.contains(&best.task)));
            prop_assert_eq!(startable(&queue), []);
            let numbers: std::collections::BTreeSet<_> = queue.tasks.values().filter_map(|task| task.slot).collect();
            prop_assert_eq!(numbers.len(), queue.pools[&main_pool()].busy.len());
            prop_assert!(numbers.len() <= slots);
            prop_assert!(queue.tenants.values().all(|state| state.run.active <= 2));
        }
    }
}

#[test]
fn a_pool_that_may_be_back_gets_one_probe_and_closes_behind_it() {
    let mut queue = queue(&[]);
    (0..5).for_each(|tenant| _ = order(&mut queue, tenant, json!({})));
    let pause = Pause { reason: PauseReason::Outage, since: START, until: START + Duration::seconds(5), round: 0 };
    queue.pools.get_mut(&main_pool()).unwrap().health.pause = Some(pause);
    assert_eq!(queue.dispatch(&main_pool(), &token()), []);

    queue.now = pause.until;
    assert_eq!(queue.plan(&main_pool()).wake_at, Some(queue.now + Duration::seconds(10)));
    assert_eq!(queue.dispatch(&main_pool(), &token()).len(), 1);
    assert_eq!(queue.dispatch(&main_pool(), &token()), []);
}
