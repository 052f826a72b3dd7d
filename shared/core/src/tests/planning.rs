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

pub(super) fn tenant(number: usize) -> TenantId {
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

pub(super) fn spare() -> PoolName {
    "spare".parse().unwrap()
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

#[test]
fn a_probe_is_the_task_that_was_claimed_least_of_a_tenant_that_has_room() {
    let mut queue = queue(&[("longest_render", "retry_max = '2s'\nlongest_render")]);
    let refused = order(&mut queue, 0, json!({}));
    (0..3).for_each(|_| _ = order(&mut queue, 1, json!({})));
    queue.dispatch(&main_pool(), &token());
    queue.step(&refused, |draft| draft.answer(&token(), &Submission::Declined(Decline::Unreachable), 0));
    queue.now = START + Duration::seconds(10);
    let fresh = order(&mut queue, 2, json!({}));
    let pause = Pause { reason: PauseReason::Outage, since: START, until: queue.now, round: 0 };
    queue.pools.get_mut(&main_pool()).unwrap().health.pause = Some(pause);
    let plan = queue.plan(&main_pool());
    assert!(!plan.claims[0].picks[0].placement.is_settled);
    assert_eq!(queue.dispatch(&main_pool(), &token()), [fresh]);
}

#[test]
fn a_plan_ends_at_sixteen_claims_of_one_tenant_and_asks_for_another_while_there_is_room() {
    for (slots, orders, claims, has_more) in [(30, 20, 16, true), (16, 20, 16, false), (30, 15, 15, false)] {
        let mut queue = queue(&[("max_active = 2", "max_active = 20"), ("slots = 9", &format!("slots = {slots}"))]);
        (0..orders).for_each(|_| _ = order(&mut queue, 0, json!({})));
        let plan = queue.plan(&main_pool());
        assert_eq!((plan.claims[0].picks.len(), plan.leaves_work(false, false)), (claims, has_more));
        assert!(plan.claims[0].picks[0].placement.is_settled);
        assert!(plan.leaves_work(true, false), "a claim that missed leaves its slot free");
        assert_eq!(plan.leaves_work(false, true), slots > claims);
    }
}

#[test]
fn a_tenant_that_fills_its_limit_in_another_pool_gets_a_slot_kept_here_after_five_minutes() {
    let mut queue = queue(&[]);
    (0..3).for_each(|_| _ = order(&mut queue, 0, json!({ "model": "other" })));
    queue.dispatch(&spare(), &token());
    order(&mut queue, 0, json!({}));
    assert_eq!(queue.plan(&main_pool()).reservations, []);
    queue.now = START + Duration::minutes(5);
    assert_eq!(queue.plan(&main_pool()).reservations, [(tenant(0), queue.now + Duration::seconds(60))]);
}

/// Plans under `current` for the queue's tasks, which are told as the first page of a longer line. It also gives
/// whether the planner asked for more of that line.
pub(super) fn plan_under(
    new: fn(PoolName, Arc<Policy>, std::collections::BTreeSet<TaskId>, Instant) -> Planner,
    current: &Arc<Policy>,
    queue: &InMemoryQueue,
    has_keys: bool,
) -> (DispatchPlan, bool) {
    let mut planner = new(main_pool(), current.clone(), Default::default(), queue.now);
    let mut read_on = false;
    loop {
        let need = match planner.plan() {
            Ok(plan) => return (plan, read_on),
            Err(need) => need,
        };
        planner.learn(match need {
            Need::Line(read) if read.from == LinePosition::First => {
                Fact::Line { read, entries: queue.tasks.values().filter_map(Task::line_entry).collect(), more: true }
            }
            Need::Line(read) => {
                read_on |= matches!(read.from, LinePosition::WithinLineAfter(_));
                Fact::Line { read, entries: Vec::new(), more: false }
            }
            Need::Pool(name) => Fact::Pool(name.clone(), queue.pools[&name].clone()),
            Need::Policy(version) => Fact::Policy(version, Some(queue.policy.clone())),
            Need::Key(secret) => Fact::Key { secret, is_set: has_keys },
            Need::Tenants(asked) => {
                Fact::Tenants { found: asked.iter().map(|id| queue.tenants[id].clone().into()).collect(), asked }
            }
        });
    }
}

#[test]
fn a_task_follows_a_new_account_unless_its_model_has_changed_too() {
    let changes = [("v1", "v2"), ("secret = \"main\"", "secret = 'new'"), ("acme/video", "acme/successor")];
    let (same_model, later) = (queue(&changes[..2]).policy, queue(&changes).policy);
    let mut queue = queue(&[]);
    order(&mut queue, 0, json!({}));
    let (plan, _) = plan_under(Planner::with_routes, &same_model, &queue, false);
    assert_eq!(plan.claims[0].picks[0].placement.account.secret.as_str(), "new");
    let (plan, _) = plan_under(Planner::with_routes, &later, &queue, true);
    assert_eq!(plan.claims[0].picks[0].placement.account.secret.as_str(), "main");
    assert!(plan_under(Planner::with_routes, &later, &queue, false).0.claims.is_empty());
}

#[test]
fn a_line_is_not_read_while_every_model_of_its_pool_is_paused() {
    let mut queue = queue(&[]);
    order(&mut queue, 0, json!({}));
    assert!(plan_under(Planner::with_routes, &queue.policy, &queue, true).1);
    let pause = Pause { reason: PauseReason::Model, since: START, until: START + Duration::seconds(5), round: 0 };
    let model = ModelHealth { breaker: Breaker { pause: Some(pause), ..Breaker::default() }, ..Default::default() };
    let account = AccountHealth { models: [("acme/video".to_owned(), model)].into(), ..Default::default() };
    let name = queue.policy.pools["main"].own_account().name();
    queue.pools.get_mut(&main_pool()).unwrap().health.accounts.insert(name, account);
    assert!(!plan_under(Planner::with_routes, &queue.policy, &queue, true).1);
}
