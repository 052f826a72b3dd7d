//! The planner with several sellers, and with tenants that borrow.

use std::collections::BTreeSet;

use super::planning::{main_pool, order, queue, spare, tenant, token};
use super::routes::{SPILL, entry, fill, hindrances, judge, outlet, two_sellers};
use super::*;
use crate::internal::{ClassState, Survey, Wanted};

const BORROWS: (&str, &str) = ("max_active = 2", "max_active = 2\nmax_active_when_idle = 9");

/// Answers a planner for `main` from the queue, whose line is told as `entries`.
fn plan_of(planner: &mut Planner, queue: &InMemoryQueue, entries: &[LineEntry]) -> DispatchPlan {
    loop {
        let fact = match planner.plan() {
            Ok(plan) => return plan,
            Err(Need::Line(read)) => Fact::Line { read, entries: entries.to_vec(), more: false },
            Err(Need::Pool(name)) => Fact::Pool(name.clone(), queue.pools[&name].clone()),
            Err(Need::Tenants(asked)) => {
                assert_eq!(BTreeSet::from_iter(&asked).len(), asked.len(), "a tenant is read twice");
                Fact::Tenants { found: asked.iter().map(|id| queue.tenants[id].clone().into()).collect(), asked }
            }
            Err(Need::Policy(_) | Need::Key { .. }) => panic!("there is one version"),
        };
        planner.learn(fact);
    }
}

fn planner(queue: &InMemoryQueue, unfit: &[&TaskId]) -> Planner {
    Planner::with_routes(main_pool(), queue.policy.clone(), unfit.iter().copied().cloned().collect(), queue.now)
}

#[test]
fn a_tenant_borrows_all_but_the_unlent_slots_and_those_tasks_are_marked() {
    let mut queue = queue(&[BORROWS, ("slots = 9", "slots = 5\nunlent = 2")]);
    (0..2).for_each(|_| _ = order(&mut queue, 0, json!({})));
    assert!(queue.plan(&main_pool()).routings.values().all(|routing| !routing.is_borrowed));
    queue.dispatch(&main_pool(), &token());
    let borrower = entry(&mut queue, json!({}));
    order(&mut queue, 0, json!({}));
    let routings = queue.plan(&main_pool()).routings;
    assert_eq!(Vec::from_iter(routings.values().map(|routing| routing.is_borrowed)), [true]);
    assert_eq!(queue.dispatch(&main_pool(), &token()).len(), 1);

    let mut survey = Survey::new(queue.policy.clone(), queue.now);
    survey.learn(Fact::Pool(main_pool(), queue.pools["main"].clone()));
    assert_eq!(hindrances(&survey.judge(&borrower, true).unwrap()), ["slots_not_lent"]);
    assert_eq!(hindrances(&survey.judge(&borrower, false).unwrap()), ["none"]);
}

#[test]
fn only_tenants_with_nothing_to_borrow_count_towards_a_crowd() {
    let mut queue = queue(&[BORROWS]);
    let entries = [0, 1, 2].map(|number| {
        let id = order(&mut queue, number, json!({}));
        queue.tasks[&id].line_entry().unwrap()
    });
    for (number, active) in [(0, 9), (1, 9), (2, 2)] {
        queue.tenants.get_mut(&tenant(number)).unwrap().run.active = active;
    }
    let mut planner = planner(&queue, &[]);
    let plan = plan_of(&mut planner, &queue, &entries);
    assert_eq!((planner.passed_over(), Vec::from_iter(plan.routings.keys())), (2, vec![&entries[2].task]));
}

#[test]
fn a_task_that_is_unfit_or_at_its_deadline_is_not_picked_and_one_in_line_twice_is_picked_once() {
    let mut queue = queue(&[("max_active = 2", "max_active = 9")]);
    let [unfit, late, twice] = [(); 3].map(|()| entry(&mut queue, json!({})));
    let entries = [unfit.clone(), LineEntry { start_by: START, ..late }, twice.clone(), twice.clone()];
    let plan = plan_of(&mut planner(&queue, &[&unfit.task]), &queue, &entries);
    assert_eq!(Vec::from_iter(plan.claims[0].picks.iter().map(|pick| &pick.entry.task)), [&twice.task]);
}

#[test]
fn a_dearer_pool_wakes_when_a_task_has_waited_long_enough_for_the_cheaper_one() {
    let mut queue = two_sellers("0.3", &[SPILL]);
    let id = order(&mut queue, 0, json!({}));
    fill(&mut queue, "main");
    assert_eq!(queue.plan(&spare()).wake_at, Some(START + Duration::seconds(50)));
    queue.now = START + Duration::seconds(50);
    let outlets = queue.plan(&spare()).routings.remove(&id).unwrap().outlets;
    assert_eq!(Vec::from_iter(outlets.into_iter().map(|outlet| outlet.model)), ["acme/video", "resold"]);
}

#[test]
fn what_lasts_is_named_before_a_backoff_and_a_backoff_before_what_passes() {
    let mut queue = two_sellers("0.3", &[("secret = \"main\"", "secret = 'main'\nmax_submits_per_minute = 1")]);
    order(&mut queue, 1, json!({}));
    queue.dispatch(&main_pool(), &token());
    let mut entry = entry(&mut queue, json!({}));
    let outlet = outlet(&queue, "main", "acme/video");
    entry.needs.as_mut().unwrap().setbacks.at_mut(&outlet).retry_at = START + Duration::seconds(5);
    assert_eq!(hindrances(&judge(&queue, &entry)), ["backing_off", "none"]);
    queue.now = START + Duration::seconds(5);
    assert_eq!(hindrances(&judge(&queue, &entry)), ["submit_rate", "none"]);
    queue.pools.get_mut("main").unwrap().health.unstored = Some(entry.task.clone());
    assert_eq!(hindrances(&judge(&queue, &entry)), ["waits_for_storage", "none"]);
}

#[test]
fn a_plan_keeps_within_a_classs_cap() {
    let mut queue = two_sellers("0.3", &[]);
    let entries = [(); 2].map(|()| entry(&mut queue, json!({})));
    let capped = ClassState { cap: Some(money("0.35")), ..ClassState::default() };
    let mut planner = planner(&queue, &[]).with_classes([(entries[0].class.clone(), capped)].into());
    let plan = plan_of(&mut planner, &queue, &entries);
    assert_eq!(Vec::from_iter(plan.routings.values().map(|routing| routing.class_cost)), [Some(money("0.2"))]);
}

#[test]
fn a_plan_keeps_within_each_accounts_slots() {
    let accounts = "accounts = [{ secret = 'one', slots = 1 }, { secret = 'two', slots = 2 }]";
    let mut queue = queue(&[("secret = \"main\"", accounts)]);
    (0..5).for_each(|number| _ = order(&mut queue, number, json!({})));
    let picks = queue.plan(&main_pool()).claims.into_iter().flat_map(|claim| claim.picks);
    let mut placed = Vec::from_iter(picks.map(|pick| (pick.placement.account.secret.to_string(), pick.placement.slot)));
    placed.sort();
    assert_eq!(placed, [("one".into(), Some(0)), ("two".into(), Some(0)), ("two".into(), Some(1))]);
}

#[test]
fn a_lane_whose_line_no_route_takes_is_given_places_for_its_backlog() {
    let mut queue = queue(&[]);
    let ids = [(); 3].map(|()| order(&mut queue, 0, json!({})));
    let mut entries = Vec::from_iter(ids.iter().filter_map(|id| queue.tasks[id].line_entry()));
    let outlet = outlet(&queue, "main", "acme/video");
    for entry in &mut entries {
        entry.needs.as_mut().unwrap().setbacks.at_mut(&outlet).retry_at = START + Duration::seconds(5);
    }
    let blocked = plan_of(&mut planner(&queue, &[]), &queue, &entries).blocked;
    assert_eq!(Vec::from_iter(blocked.iter().map(|lane| (lane.places, lane.wanted))), [(2, Wanted::ToStart)]);
}

#[test]
fn a_probe_that_may_be_refused_for_its_own_sake_lets_the_next_task_of_its_lane_pass() {
    for is_suspect in [true, false] {
        let mut queue = queue(&[("max_active = 2", "max_active = 1")]);
        let mut entry = entry(&mut queue, json!({}));
        order(&mut queue, 0, json!({}));
        let outlet = outlet(&queue, "main", "acme/video");
        entry.needs.as_mut().unwrap().setbacks.at_mut(&outlet).suspect_at = is_suspect.then_some(START);
        let mut wanted = |pause| {
            queue.pools.get_mut("main").unwrap().health.pause = pause;
            let blocked = plan_of(&mut planner(&queue, &[]), &queue, std::slice::from_ref(&entry)).blocked;
            blocked.first().map(|lane| lane.wanted)
        };
        assert_eq!(wanted(None), None);
        let over = Pause { reason: PauseReason::Account, since: START, until: START, round: 0 };
        assert_eq!(wanted(Some(over)), is_suspect.then_some(Wanted::ToProbe));
    }
}

#[test]
fn a_probe_goes_to_the_account_that_awaits_one_and_the_next_task_to_the_other() {
    let accounts = "accounts = [{ secret = 'one', slots = 4 }, { secret = 'two', slots = 2 }]";
    let mut queue = queue(&[("secret = \"main\"", accounts)]);
    (0..2).for_each(|_| _ = order(&mut queue, 0, json!({})));
    let over = Pause { reason: PauseReason::Account, since: START, until: START, round: 0 };
    let health = AccountHealth { breaker: Breaker { pause: Some(over), ..Breaker::default() }, ..Default::default() };
    queue.pools.get_mut("main").unwrap().health.accounts.insert("two@https://provider.test/".to_owned(), health);
    let picks = queue.plan(&main_pool()).claims.remove(0).picks;
    assert_eq!(Vec::from_iter(picks.iter().map(|pick| pick.placement.account.secret.as_str())), ["two", "one"]);
}
