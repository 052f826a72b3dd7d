//! Which routes a waiting task has, and how they are weighed against each other.

use super::planning::{order, plan_under, queue, spare};
use super::*;
use crate::internal::{Hindrance, Judgement, Outlet, Refusals, RouteId, Survey};
use crate::schedule::Waiting;

pub(super) const SPILL: (&str, &str) = ("on_overdue", "spill_after = '50s'\non_overdue");
const NEXT_VERSION: (&str, &str) = ("v1", "v2");
const OTHER_MODEL: (&str, &str) = ("acme/video", "acme/successor");
const IN_SPARE: (&str, &str) = ("pool = \"main\"", "pool = 'spare'");
const NO_FALLBACK: (&str, &str) = ("fallback = \"other\"", "");

/// `video` costs 0.20 in `main`, and `cost` in `spare`. It falls back to `other`, in `spare`.
pub(super) fn two_sellers(cost: &str, changes: &[(&str, &str)]) -> InMemoryQueue {
    let seller = format!("pool = 'spare', provider_model = 'resold', sizes = [{{ size = '720p', cost = '{cost}' }}]");
    let routes = format!("routes = [{{ {seller} }}]\nfallback =");
    let sellers = [("\"0.1\" }]", "'0.1', cost = '0.2' }]"), ("fallback =", routes.as_str())];
    queue(&[&sellers, changes].concat())
}

pub(super) fn entry(queue: &mut InMemoryQueue, fields: Value) -> LineEntry {
    let id = order(queue, 0, fields);
    queue.tasks[&id].line_entry().unwrap()
}

/// Each route as `version pool provider's model`.
fn routes(entry: &LineEntry, own: &InMemoryQueue, current: &InMemoryQueue) -> Vec<String> {
    let routes = Waiting { entry, own: &own.policy, current: &current.policy }.routes();
    routes.iter().map(|route| format!("{} {} {}", route.policy.version, route.pool, route.provider_model)).collect()
}

pub(super) fn judge(queue: &InMemoryQueue, entry: &LineEntry) -> Judgement {
    let mut survey = Survey::new(queue.policy.clone(), queue.now);
    queue.pools.iter().for_each(|(name, state)| survey.learn(Fact::Pool(name.clone(), state.clone())));
    survey.judge(entry, false).unwrap()
}

pub(super) fn hindrances(judgement: &Judgement) -> Vec<&'static str> {
    let accounts = judgement.routes.iter().flat_map(|route| &route.accounts);
    accounts.map(|account| account.hindrance.as_ref().map_or("none", Hindrance::code)).collect()
}

pub(super) fn outlet(queue: &InMemoryQueue, pool: &str, model: &str) -> Outlet {
    Outlet { account: queue.policy.pools[pool].own_account().name(), model: model.to_owned() }
}

pub(super) fn fill(queue: &mut InMemoryQueue, pool: &str) {
    queue.pools.get_mut(pool).unwrap().busy = (0..9).map(Slot::of_nobody).collect();
}

#[test]
fn the_cheapest_route_comes_first_and_the_fallback_last() {
    let mut queue = two_sellers("0.1", &[]);
    let (mut plain, willing) = (entry(&mut queue, json!({})), entry(&mut queue, json!({ "allow_fallback": true })));
    assert_eq!(routes(&plain, &queue, &queue), ["v1 spare resold", "v1 main acme/video"]);
    assert_eq!(routes(&willing, &queue, &queue), ["v1 spare resold", "v1 main acme/video", "v1 spare other"]);

    for (number, left) in [(0, "v1 spare resold"), (1, "v1 main acme/video")] {
        let misfit = RouteId { policy: plain.policy.clone(), model: "video".parse().unwrap(), number };
        plain.needs.as_mut().unwrap().setbacks.misfits = vec![misfit];
        assert_eq!(routes(&plain, &queue, &queue), [left]);
    }
}

#[test]
fn a_task_has_todays_routes_unless_its_model_has_become_another() {
    let mut own = queue(&[]);
    let entry = entry(&mut own, json!({}));
    assert_eq!(routes(&entry, &own, &two_sellers("0.3", &[NEXT_VERSION])), ["v2 main acme/video", "v2 spare resold"]);
    assert_eq!(routes(&entry, &own, &queue(&[NEXT_VERSION, OTHER_MODEL])), ["v1 main acme/video"]);
}

#[test]
fn a_route_whose_pool_does_not_read_the_tasks_line_is_not_its_own() {
    let mut own = two_sellers("0.1", &[]);
    let entry = entry(&mut own, json!({}));
    // `spare` still reads that line for the tasks that may fall back, which this one may not.
    assert_eq!(routes(&entry, &own, &queue(&[NEXT_VERSION, OTHER_MODEL])), ["v1 main acme/video"]);
}

#[test]
fn an_entry_of_an_earlier_format_has_only_the_first_route_of_its_own_model() {
    let mut queue = two_sellers("0.1", &[("[models.other]", "[models.z-other]"), ("\"other\"", "'z-other'")]);
    let mut old = LineEntry { needs: None, ..entry(&mut queue, json!({ "model": "z-other" })) };
    assert_eq!(routes(&old, &queue, &queue), ["v1 spare other"]);
    old.model = None;
    assert_eq!(routes(&old, &queue, &queue), ["v1 spare other"]);
}

#[test]
fn a_task_changes_its_line_only_for_a_pool_that_can_make_it_and_never_with_a_bill_in_doubt() {
    let mut own = queue(&[]);
    let mut entry = entry(&mut own, json!({ "seconds": 10 }));
    let follows = |entry: &LineEntry, changes: &[(&str, &str)]| {
        let current = queue(&[&[NEXT_VERSION, NO_FALLBACK], changes].concat()).policy;
        Waiting { entry, own: &own.policy, current: &current }.follows_to_another_line()
    };
    assert!(follows(&entry, &[IN_SPARE]));
    assert!(!follows(&entry, &[]));
    assert!(!follows(&entry, &[IN_SPARE, OTHER_MODEL]));
    assert!(!follows(&entry, &[IN_SPARE, ("seconds = [5, 10]", "seconds = [5]")]));
    entry.needs.as_mut().unwrap().may_bill = true;
    assert!(!follows(&entry, &[IN_SPARE]));
}

#[test]
fn only_a_task_that_has_fallen_back_and_cannot_be_billed_there_returns() {
    let mut entry = entry(&mut queue(&[]), json!({}));
    for (ordered, may_bill, returns) in
        [(None, false, false), (Some("video"), false, true), (Some("video"), true, false)]
    {
        let needs = entry.needs.as_mut().unwrap();
        (needs.ordered, needs.may_bill) = (ordered.map(|name| name.parse().unwrap()), may_bill);
        assert_eq!(entry.can_return(), returns);
    }
}

#[test]
fn an_attempt_names_its_route_unless_that_is_the_first_and_unchanged() {
    let mut own = two_sellers("0.3", &[]);
    let id = order(&mut own, 0, json!({}));
    let names_its_route = |changes: &[(&str, &str)]| {
        !plan_under(Planner::with_routes, &two_sellers("0.3", changes).policy, &own, true).0.routings[&id].is_usual
    };
    assert!(!names_its_route(&[]));
    assert!(!names_its_route(&[NEXT_VERSION]));
    assert!(names_its_route(&[NEXT_VERSION, ("cost = '0.2'", "cost = '0.25'")]));
    assert!(names_its_route(&[NEXT_VERSION, ("longest_render = \"60s", "longest_render = \"70s")]));

    let mut resold = two_sellers("0.1", &[]);
    let id = order(&mut resold, 0, json!({}));
    assert!(!resold.plan(&spare()).routings[&id].is_usual);
}

#[test]
fn a_task_waits_only_for_a_route_of_its_own_model_that_is_cheaper_and_merely_full() {
    for (cost, expected) in [("0.3", "cheaper_route_awaited"), ("0.2", "none")] {
        let mut queue = two_sellers(cost, &[SPILL]);
        let entry = entry(&mut queue, json!({}));
        assert_eq!(hindrances(&judge(&queue, &entry)), ["none", "none"]);
        fill(&mut queue, "main");
        assert_eq!(hindrances(&judge(&queue, &entry)), ["pool_full", expected]);
        queue.now = START + Duration::seconds(50);
        assert_eq!(hindrances(&judge(&queue, &entry)), ["pool_full", "none"]);
    }
}

#[test]
fn a_fallback_opens_after_three_refusals_and_then_waits_for_no_cheaper_route() {
    let mut queue = queue(&[SPILL, ("\"0.1\" }]", "'0.1', cost = '0.2' }]")]);
    let mut entry = entry(&mut queue, json!({ "allow_fallback": true }));
    fill(&mut queue, "main");
    assert_eq!(hindrances(&judge(&queue, &entry)), ["pool_full", "fallback_not_needed"]);
    entry.attempts = 3;
    assert_eq!(hindrances(&judge(&queue, &entry)), ["pool_full", "none"]);
}

#[test]
fn an_account_that_has_struck_a_task_out_is_asked_again_only_if_every_other_has_too() {
    let mut queue = two_sellers("0.3", &[]);
    let mut entry = entry(&mut queue, json!({}));
    for (pool, model, expected) in [("main", "acme/video", ["struck_out", "none"]), ("spare", "resold", ["none"; 2])] {
        let outlet = outlet(&queue, pool, model);
        let refusals: &mut Refusals = entry.needs.as_mut().unwrap().setbacks.at_mut(&outlet);
        refusals.strikes = 4;
        assert_eq!(hindrances(&judge(&queue, &entry)), expected);
    }
}

#[test]
fn what_hinders_both_routes_tells_whether_a_task_is_stuck_capped_or_in_an_outage() {
    use Hindrance::*;
    let pause = Pause { reason: PauseReason::Outage, since: START, until: START, round: 5 };
    let (down, by_hand) = (Some(AccountPaused(pause)), Some(PausedByHand("ann".to_owned())));
    // The two routes' hindrances, whether their accounts are down, and what follows.
    let cases = [
        ([None, Some(CapReached)], false, ""),
        ([Some(PoolFull), Some(CapReached)], false, ""),
        ([Some(BackingOff { until: START }), Some(CheaperIsAwaited { until: START })], false, ""),
        ([Some(BackingOff { until: START }), Some(CapReached)], false, "stuck"),
        ([Some(StruckOut), Some(StruckOut)], false, "stuck"),
        ([Some(KeyMissing), Some(WaitsForStorage)], false, "stuck outage"),
        ([down.clone(), down.clone()], true, "stuck outage"),
        ([down.clone(), by_hand], true, "stuck"),
        ([down.clone(), Some(CapReached)], true, "stuck capped"),
        ([down, Some(ClassCapReached)], true, "stuck capped"),
    ];
    let mut queue = two_sellers("0.3", &[]);
    let entry = entry(&mut queue, json!({}));
    for (hindrances, is_down, expected) in cases {
        let mut judgement = judge(&queue, &entry);
        for (route, hindrance) in judgement.routes.iter_mut().zip(hindrances.clone()) {
            (route.accounts[0].hindrance, route.accounts[0].is_down) = (hindrance, is_down);
        }
        let answers = [
            (judgement.is_stuck(), "stuck"),
            (judgement.waits_for_cap(), "capped"),
            (judgement.meets_outage(), "outage"),
        ];
        let found = Vec::from_iter(answers.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word));
        assert_eq!(found.join(" "), expected, "{hindrances:?}");
    }
    assert!(!Judgement::default().meets_outage(), "a task whose version cannot be read is no provider's fault");
}
