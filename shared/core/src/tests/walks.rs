//! Any inputs in any order: the books must balance after each one.

use proptest::prelude::*;

use super::*;

const INPUTS: u8 = 28;

fn apply(bench: &mut Bench, input: u8, index: usize) {
    let token = bench.token(index);
    match input {
        0 | 1 => _ = bench.admit(json!({ "seconds": 5 + 5 * input, "allow_fallback": index.is_multiple_of(2) })),
        2..=4 if bench.account.run.active < 2 => bench.claim(index, input == 2),
        2..=4 => {}
        5 | 6 => bench.answer(index, Submission::Accepted(job())),
        7 => bench.answer(index, Submission::Declined(Decline::Unreachable)),
        8 => bench.answer(index, Submission::Rejected(Cause::default())),
        9 => bench.answer(index, Submission::Unknown(Doubt::Timeout)),
        10 => bench.observe(index, JobStatus::Running { progress: None }),
        11 => bench.observe(index, JobStatus::Succeeded),
        12 => bench.observe(index, JobStatus::Failed(Cause::default())),
        13 => bench.observe(index, JobStatus::Cancelled),
        14 => bench.observe(index, JobStatus::Unreadable(Unreadable::NotFound)),
        15 => bench.step(index, |draft| draft.called_back(&token, "event", &job())),
        16 => bench.step(index, |draft| draft.stored(&job(), &Reading { status: JobStatus::Succeeded, cost: None })),
        17 => _ = bench.step(index, |draft| draft.cancel(index.is_multiple_of(2))),
        18 => _ = bench.resolve(index, Resolution::Attach(job())),
        19 => _ = bench.resolve(index, Resolution::Release),
        20 => _ = bench.resolve(index, Resolution::Charge),
        21 => _ = bench.resolve(index, Resolution::Resubmit),
        22 => _ = bench.step(index, Draft::refund),
        23 => bench.pass(20),
        24 => bench.step(index, |draft| draft.looked_up(&token, &LookUp::Matched(job()))),
        25 => bench.step(index, |draft| draft.looked_up(&token, &LookUp::NoList)),
        _ => _ = bench.step(index, |draft| draft.wake()),
    }
}

fn check_money(bench: &Bench) {
    let Bench { account, tasks, ledger, now, .. } = bench;
    for (purse, balance) in
        [(account.tenant.period_at(*now).purse, account.balance(*now)), (Fund::CREDIT, account.credit())]
    {
        let part = |task: &Task| task.hold.parts().filter(|part| part.0 == purse).map(|part| part.1).sum::<Money>();
        assert_eq!(balance.held, tasks.iter().filter(|task| !task.held().is_zero()).map(part).sum());
        assert_eq!(balance.spent, tasks.iter().filter(|task| !task.charged().is_zero()).map(part).sum());
        assert_eq!(balance.held + balance.spent + balance.available, balance.limit);
    }
    for task in tasks {
        let kinds: Vec<_> =
            ledger.iter().filter(|row| row.task.as_ref() == Some(&task.id)).map(|row| row.kind).collect();
        let expected = match task.ending() {
            None => &[LedgerKind::Hold][..],
            Some(Ending::Ready { refunded: true } | Ending::ChargedByOperator { refunded: true }) => {
                &[LedgerKind::Hold, LedgerKind::Charge, LedgerKind::Refund]
            }
            Some(Ending::Ready { .. } | Ending::ChargedByOperator { .. }) => &[LedgerKind::Hold, LedgerKind::Charge],
            Some(_) => &[LedgerKind::Hold, LedgerKind::Release],
        };
        assert_eq!(kinds, expected);
        assert_eq!(task.hold.parts().map(|part| part.1).sum::<Money>(), money("0.1").times(task.seconds));
    }
}

fn check_counts(Bench { account, tasks, policy, .. }: &Bench) {
    let count = |counts: fn(&Task) -> bool| tasks.iter().filter(|task| counts(task)).count() as u64;
    assert_eq!(account.run.active, count(|task| task.slot.is_some()));
    assert_eq!(account.waiting(), count(|task| task.waiting));
    assert_eq!(account.unfinished(&tasks[0].class), count(|task| task.ending().is_none()));
    assert!(account.waiting() <= 5 && account.unfinished(&tasks[0].class) <= 6);
    let lane = account.tenant.lanes.values().next().cloned().unwrap_or_default();
    let queued = count(|task| task.state() == State::Queued);
    assert_eq!(u64::from(lane.places), queued);
    assert!(
        count(|task| task.stage == Stage::Backlog) == 0 || (lane.backlog && queued >= 2),
        "a task is stranded in the backlog"
    );
    for task in tasks {
        assert!(task.timer(policy).is_some() || task.review.is_some(), "nothing will ever wake {task:?}");
        assert!(
            !task.waits_for_slot()
                || (task.waiting && task.slot.is_none() && task.cancel.is_none() && task.review.is_none())
        );
        assert!(task.ending().is_none() || !(task.waiting || task.slot.is_some() || task.review.is_some()));
    }
}

fn check_transitions(change: &Change, input: u8) {
    for TaskWrite { before, after, events, .. } in &change.tasks {
        let mut at = (before.as_ref().map_or(0, |task| task.event_count), before.as_ref().map(Task::state));
        for event in events {
            assert_eq!((event.seq, event.from), (at.0 + 1, at.1));
            at = (event.seq, Some(event.to));
        }
        assert_eq!(at, (after.event_count, Some(after.state())), "a transition is not journalled");
        let Some(before) = before else { continue };
        assert!(before.ending().is_none() || before.state() == after.state(), "a final state changed");
        let sent_again = !before.waits_for_slot() && after.waits_for_slot();
        assert!(
            !sent_again || input == 21 || (input == 7 && before.job().is_none()),
            "queued again without a refusal or an order"
        );
        let by_timer = input > 23 && before.ending().is_none() && after.ending().is_some();
        assert!(!by_timer || !after.attempts.iter().any(Attempt::may_bill), "a timer released a hold that may bill");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn money_counters_and_journal_agree_with_the_tasks(inputs in prop::collection::vec((0..INPUTS, 0..4_usize), 150)) {
        let mut bench = Bench::new("2.2");
        bench.account.tenant.credit_granted = money("1.5");
        bench.admit(json!({})).unwrap();
        for (input, from_end) in inputs {
            let index = bench.tasks.len().saturating_sub(1 + from_end);
            apply(&mut bench, input, index);
            bench.last.take().iter().for_each(|change| check_transitions(change, input));
            check_money(&bench);
            check_counts(&bench);
        }
    }
}
