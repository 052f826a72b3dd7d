//! Small runs of the simulated benchmarks. Time is virtual and seeded, so these do not depend on the machine.

use reelq_tests::bench::contention::Payer;
use reelq_tests::bench::{contention, cost, depth};

#[test]
fn a_burst_of_orders_is_answered_at_the_tables_pace_and_holds_no_claim_up() {
    for payer in [Payer::Budget, Payer::CreditAndUsers] {
        let burst = contention::burst(60, 2, payer);
        assert!(burst.last_answer_seconds < 3.0 && burst.claims_p99_seconds < 1.0, "{burst:?}");
    }
}

#[test]
fn queueing_and_following_a_thousand_tasks_costs_at_most_ten_cents() {
    let cost = cost::of_a_thousand(60);
    assert!(cost.total <= 0.10, "{cost:?}");
}

#[test]
fn polls_stay_on_time_while_a_backlog_expires() {
    let expiry = depth::expiry(300);
    assert!(expiry.longest_gap_between_polls_seconds < 11.0, "{expiry:?}");
}

#[test]
fn adaptive_polls_keep_more_slots_rendering_with_no_more_polls() {
    let [fixed, adaptive] = [false, true].map(|adaptive_polls| contention::full_pool_polled(16, adaptive_polls));
    assert!(adaptive.slots_rendering_percent > fixed.slots_rendering_percent + 3.0, "{fixed:?} {adaptive:?}");
    assert!(adaptive.status_reads_a_task <= fixed.status_reads_a_task, "{fixed:?} {adaptive:?}");
}
