//! What a change does to its tenant's, lane's, user's and batch's counters.

use super::*;

#[test]
fn a_lane_is_restated_only_when_its_shape_changes() {
    let mut bench = Bench::new("10");
    let shift =
        |bench: &Bench| bench.change().lane.as_ref().unwrap().shift.map(|shift| (shift.places, shift.most_places));
    let mut admitted = || {
        bench.admit(json!({})).unwrap();
        shift(&bench)
    };
    // The lane is made, takes its last place, gets a backlog, and lengthens it.
    assert_eq!([admitted(), admitted(), admitted(), admitted()], [None, Some((1, 1)), None, Some((0, u32::MAX))]);
    for index in [3, 2, 1] {
        bench.step(index, Draft::cancel_if_waiting);
    }
    assert_eq!(shift(&bench), None, "the backlog is cleared");
    bench.claim(0, true);
    assert_eq!((shift(&bench), &bench.change().tenant), (Some((-1, u32::MAX)), &None));
}

#[test]
fn an_admission_leaves_room_for_exactly_what_still_fits() {
    let mut bench = Bench::new("1.2");
    bench.account.tenant.credit_granted = money("1");
    let mut intake = || {
        bench.admit(json!({})).unwrap();
        let TenantEdit::Intake(intake) = &bench.change().tenant_edit else { return None };
        Some((intake.most_rev, intake.most_taken, intake.most_credit_taken))
    };
    let room = Some((4, money("0.7"), money("1")));
    let with_credit = Some((4, money("1"), money("0.7")));
    assert_eq!([intake(), intake(), intake()], [room, room, with_credit]);
}

#[test]
fn a_users_and_a_batchs_counters_follow_their_task() {
    let mut bench = Bench::new("10");
    Arc::make_mut(&mut bench.policy).plans.get_mut("pro").unwrap().user =
        serde_json::from_value(json!({ "max_unfinished": 9 })).unwrap();
    let moved = |bench: &Bench| {
        let CounterDeltas { users, batches, .. } = &bench.change().tally;
        let user = &users["ann"];
        let states = batches["catalogue"].clone();
        (user.unfinished, user.spent.values().sum::<i128>(), user.request_at, Vec::from_iter(states))
    };
    bench.admit(json!({ "user": "ann", "batch": "catalogue" })).unwrap();
    assert_eq!(moved(&bench), (1, 500_000, Some(START), vec![(State::Queued, 1)]));
    assert_eq!(bench.change().tally.users["ann"].limits.max_unfinished, Some(9));
    bench.step(0, Draft::cancel_if_waiting);
    assert_eq!(moved(&bench), (-1, -500_000, None, vec![(State::Queued, -1), (State::Cancelled, 1)]));
    assert_eq!(bench.change().tally.users["ann"].limits, UserLimits::default(), "no limit holds an ending up");
}
