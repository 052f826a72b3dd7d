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
