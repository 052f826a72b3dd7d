//! Which tasks a model's fallback takes.

use super::planning::{main_pool, order, plan_under, queue, spare, token};
use super::*;

const LASTING: Pause =
    Pause { reason: PauseReason::Outage, since: START, until: Instant::from_millis(1_801_439_980_000), round: 5 };

fn health<'a>(queue: &'a mut InMemoryQueue, pool: &str) -> &'a mut PoolHealth {
    &mut queue.pools.get_mut(pool).unwrap().health
}

fn willing(queue: &mut InMemoryQueue, tenant: usize) -> TaskId {
    order(queue, tenant, json!({ "allow_fallback": true }))
}

fn would_fall_back(queue: &InMemoryQueue) -> Vec<TaskId> {
    queue.plan(&spare()).routings.into_keys().collect()
}

#[test]
fn a_willing_task_leaves_a_pool_that_is_down_or_paused_by_hand() {
    let mut queue = queue(&[]);
    let willing = [willing(&mut queue, 0)];
    order(&mut queue, 1, json!({}));
    assert_eq!(would_fall_back(&queue), []);
    health(&mut queue, "main").pause = Some(Pause { until: START + Duration::seconds(5), round: 0, ..LASTING });
    assert_eq!(would_fall_back(&queue), []);
    health(&mut queue, "main").pause = Some(LASTING);
    assert_eq!(would_fall_back(&queue), willing);
    *health(&mut queue, "main") = PoolHealth { paused_by: Some("ann".to_owned()), ..PoolHealth::default() };
    assert_eq!(queue.dispatch(&spare(), &token()), willing);
    assert_eq!(queue.tasks[&willing[0]].rendering_model().as_str(), "other");
}

#[test]
fn it_leaves_a_model_that_is_down_and_no_other() {
    let mut queue = queue(&[]);
    let willing = [willing(&mut queue, 0)];
    let account = queue.policy.pools["main"].own_account().name();
    for (model, expected) in [("acme/video", &willing[..]), ("acme/other", &[])] {
        let down =
            ModelHealth { breaker: Breaker { pause: Some(LASTING), ..Breaker::default() }, ..Default::default() };
        let models = [(model.to_owned(), down)].into();
        health(&mut queue, "main").accounts.insert(account.clone(), AccountHealth { models, ..Default::default() });
        assert_eq!(would_fall_back(&queue), expected);
    }
}

#[test]
fn a_fallback_takes_only_what_its_cap_allows_and_the_rest_stay_for_their_own_model() {
    let costs = (
        "provider_model = \"other\"\nseconds = [5, 10]\nsizes = [{",
        "provider_model = 'other'\nseconds = [5, 10]\nsizes = [{ cost = '1',",
    );
    let mut queue = queue(&[("secret = \"spare\"", "secret = 'spare'\nmax_cost_per_day = '2'"), costs]);
    (0..5).for_each(|tenant| _ = willing(&mut queue, tenant));
    health(&mut queue, "main").pause = Some(LASTING);
    let paused_by = Some("ann".to_owned());
    for closed in
        [PoolHealth { pause: Some(LASTING), ..Default::default() }, PoolHealth { paused_by, ..Default::default() }]
    {
        *health(&mut queue, "spare") = closed;
        assert_eq!(would_fall_back(&queue), []);
    }
    *health(&mut queue, "spare") = PoolHealth::default();
    assert_eq!(queue.dispatch(&spare(), &token()).len(), 2);
    *health(&mut queue, "main") = PoolHealth::default();
    assert_eq!(queue.dispatch(&main_pool(), &token()).len(), 3);
}

#[test]
fn one_task_stays_to_be_the_probe_unless_the_pool_is_paused_by_hand() {
    let mut queue = queue(&[]);
    (0..3).for_each(|tenant| _ = willing(&mut queue, tenant));
    health(&mut queue, "main").pause = Some(LASTING);
    queue.now = LASTING.until;
    assert_eq!((would_fall_back(&queue).len(), queue.plan(&main_pool()).claims.len()), (2, 1));
    health(&mut queue, "main").paused_by = Some("ann".to_owned());
    assert_eq!(would_fall_back(&queue).len(), 3);
}

#[test]
fn a_task_that_its_fallback_refuses_returns_to_its_own_model_with_its_age() {
    let mut queue = queue(&[]);
    let id = willing(&mut queue, 0);
    let before = queue.tasks[&id].line_entry().unwrap();
    health(&mut queue, "main").pause = Some(LASTING);
    queue.now = START + Duration::seconds(9);
    queue.dispatch(&spare(), &token());
    queue.step(&id, |draft| draft.answer(&token(), &Submission::Declined(Decline::Account), 0));
    let after = queue.tasks[&id].line_entry().unwrap();
    assert_eq!((after.pool, after.model, after.since), (before.pool, before.model, before.since));
    *health(&mut queue, "main") = PoolHealth::default();
    assert_eq!(queue.dispatch(&main_pool(), &token()), [id]);
}

#[test]
fn one_that_an_earlier_format_left_in_its_fallbacks_line_is_sent_back() {
    let mut queue = queue(&[]);
    let id = willing(&mut queue, 0);
    queue.step(&id, Draft::fall_back);
    let plan = queue.plan(&spare());
    assert_eq!((plan.misplaced, plan.claims.len()), (vec![id.clone()], 0));
    let policy = queue.policy.clone();
    queue.step(&id, |draft| draft.change_line(&policy));
    assert_eq!(queue.dispatch(&main_pool(), &token()), [id]);
}

#[test]
fn a_planner_that_chooses_no_routes_names_the_tasks_to_move() {
    let mut queue = queue(&[]);
    let willing = [willing(&mut queue, 0)];
    order(&mut queue, 1, json!({}));
    assert_eq!(plan_under(Planner::new, &queue.policy, &queue, true).0.claims.len(), 2);
    health(&mut queue, "main").paused_by = Some("ann".to_owned());
    assert_eq!(plan_under(Planner::new, &queue.policy, &queue, true).0.moves, willing);
}
