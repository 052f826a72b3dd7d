//! Each transition's exact result, with the times at which it applies.

use super::*;

impl Bench {
    fn sending(fields: Value, callback: bool) -> Self {
        let mut bench = Self::new("10");
        bench.admit(fields).unwrap();
        bench.claim(0, callback);
        bench
    }

    fn rendering() -> Self {
        let mut bench = Self::sending(json!({}), true);
        bench.answer(0, Submission::Accepted(job()));
        bench
    }

    /// The first task's state, its review reason, whether it has a slot, and in how many seconds it is due.
    fn standing(&self) -> (State, Option<ReviewReason>, bool, Option<u64>) {
        let task = &self.tasks[0];
        (
            task.state(),
            task.review,
            task.slot.is_some(),
            task.timer(&self.policy).map(|(_, at)| at.since(self.now).millis() / 1000),
        )
    }

    fn wake_after(&mut self, seconds: u64) -> Option<Duty> {
        self.pass(seconds);
        self.step(0, |draft| draft.wake())
    }

    pub(super) fn change(&self) -> &Change {
        self.last.as_ref().unwrap()
    }

    fn reasons(&self) -> Vec<Reason> {
        self.change().tasks.iter().flat_map(|write| &write.events).map(|event| event.reason).collect()
    }
}

const RUNNING: JobStatus = JobStatus::Running { progress: Some(40) };
const STORED: Reading = Reading { status: JobStatus::Succeeded, cost: Some(Money::from_millionths(7)) };

#[test]
fn a_lease_expires_into_checking_and_the_slot_goes_after_longest_render() {
    for (callback, review) in [(true, None), (false, Some(ReviewReason::OutcomeUnknown))] {
        let mut bench = Bench::sending(json!({}), callback);
        bench.wake_after(14);
        assert_eq!(bench.standing(), (State::Submitted, None, true, Some(1)));
        bench.wake_after(1);
        assert_eq!(bench.standing(), (State::Checking, review, true, Some(10)));
        bench.pass(10);
        let token = bench.token(0);
        bench.step(0, |draft| draft.looked_up(&token, &LookUp::NoList));
        assert_eq!(bench.standing(), (State::Checking, review, true, Some(35)));
        bench.wake_after(35);
        assert_eq!(bench.standing(), (State::Checking, Some(ReviewReason::OutcomeUnknown), false, None));
        assert_eq!(bench.change().rings, [Ring::pool("main".parse().unwrap())]);
        bench.answer(0, Submission::Accepted(job()));
        assert_eq!((bench.tasks[0].review, bench.change().tasks[0].new_jobs.len()), (None, 1));
    }
}

#[test]
fn a_refusal_backs_off_longer_each_time_and_keeps_the_tasks_age() {
    let mut bench = Bench::sending(json!({}), true);
    for (retry_after, wait) in [(None, 2), (None, 4), (None, 8), (Some(Duration::seconds(30)), 30)] {
        bench.answer(0, Submission::Declined(Decline::Busy { retry_after }));
        let not_before = bench.now + Duration::seconds(wait);
        assert_eq!(bench.tasks[0].stage, Stage::InLine { since: START, not_before: Some(not_before) });
        assert_eq!(bench.change().rings.last(), Some(&Ring::pool_at("main".parse().unwrap(), not_before)));
        bench.pass(wait - 1);
        bench.claim(0, true);
        assert!(bench.change().is_empty());
        bench.pass(1);
        bench.claim(0, true);
        assert!(!bench.change().is_empty());
    }
    assert_eq!(bench.tasks[0].attempts.iter().map(|attempt| attempt.number).collect::<Vec<_>>(), [5]);
}

#[test]
fn only_a_task_in_line_falls_back_and_only_where_it_is_allowed() {
    let busy = Submission::Declined(Decline::Account);
    for (allowed, submission, pool) in
        [(true, &busy, "spare"), (false, &busy, "main"), (true, &Submission::Unknown(Doubt::Timeout), "main")]
    {
        let mut bench = Bench::sending(json!({ "allow_fallback": allowed }), false);
        bench.answer(0, submission.clone());
        bench.step(0, Draft::fall_back);
        assert_eq!(
            (bench.tasks[0].pool.as_str(), bench.reasons().contains(&Reason::FellBack)),
            (pool, pool == "spare")
        );
        if bench.resolve(0, Resolution::Resubmit).is_ok() {
            assert_eq!(bench.tasks[0].fallback, Fallback::Forbidden);
        }
    }
}

#[test]
fn the_start_deadline_stops_a_claim_and_ends_the_wait() {
    let mut bench = Bench::new("10");
    bench.admit(json!({})).unwrap();
    bench.pass(100);
    bench.claim(0, true);
    bench.wake_after(0);
    assert_eq!(bench.tasks[0].ending(), Some(&Ending::Expired));
    assert_eq!((bench.wake_after(3599), bench.wake_after(1)), (None, Some(Duty::DropContent)));
    bench.step(0, Draft::content_dropped);
    assert_eq!((bench.wake_after(3599), bench.wake_after(1)), (None, Some(Duty::DropTask)));
}

#[test]
fn polls_go_on_past_the_finish_deadline_until_they_are_given_up() {
    let mut bench = Bench::rendering();
    assert_eq!(bench.wake_after(1), Some(Duty::Poll { job: job(), cancel: false }));
    bench.observe(0, RUNNING);
    assert_eq!(
        (bench.standing(), bench.tasks[0].attempts[0].cost_usd),
        ((State::Submitted, None, true, Some(10)), Some(money("0.2")))
    );
    let target = Target::Task { id: bench.tasks[0].id.clone(), rev: Some(bench.tasks[0].rev), queue: Queue::Dispatch };
    assert_eq!(bench.change().rings, [Ring { target, at: Some(bench.now + Duration::seconds(10)) }]);
    bench.pass(23);
    bench.observe(0, JobStatus::Unreadable(Unreadable::Unavailable { retry_after: Some(Duration::seconds(50)) }));
    assert_eq!((bench.standing().0, bench.wake_after(1)), (State::Submitted, None));
    assert_eq!(bench.standing(), (State::Checking, Some(ReviewReason::Overdue), true, Some(49)));
    bench.pass(174);
    bench.observe(0, RUNNING);
    assert_eq!(bench.standing().3, Some(1));
    bench.pass(1);
    bench.observe(0, RUNNING);
    assert_eq!(
        (bench.standing(), bench.reasons()),
        ((State::Checking, Some(ReviewReason::GaveUp), true, None), vec![Reason::GaveUp])
    );
    bench.observe(0, JobStatus::Succeeded);
    assert_eq!((bench.standing(), bench.reasons()), ((State::Submitted, None, false, Some(0)), vec![Reason::Rendered]));
}

#[test]
fn a_job_that_stays_unreadable_needs_a_person_until_it_is_read_again() {
    let asked_to_wait = Unreadable::Unavailable { retry_after: Some(Duration::hours(1)) };
    for why in [Unreadable::NotFound, Unreadable::Denied, Unreadable::UnknownWord, asked_to_wait] {
        let mut bench = Bench::rendering();
        for (seconds, review, slot) in
            [(0, None, true), (59, Some(ReviewReason::Overdue), true), (1, Some(ReviewReason::JobUnreadable), false)]
        {
            bench.pass(seconds);
            bench.observe(0, JobStatus::Unreadable(why));
            assert_eq!((bench.tasks[0].review, bench.tasks[0].slot.is_some()), (review, slot));
            assert!(!slot || bench.standing().3 <= Some(60), "it must be read again by longest_render");
        }
        bench.observe(0, RUNNING);
        assert_eq!(bench.tasks[0].review, Some(ReviewReason::Overdue));
    }
}

#[test]
fn an_overtaken_read_counts_only_if_it_is_final_and_of_the_tasks_own_job() {
    let mut bench = Bench::rendering();
    let failed = JobStatus::Failed(Cause::default());
    let other = "job-2".parse().unwrap();
    for (job, status, changes) in [(job(), RUNNING, false), (other, failed.clone(), false), (job(), failed, true)] {
        bench.step(0, |draft| draft.observe(&job, &Reading { status, cost: None }, false));
        assert_eq!(!bench.change().is_empty(), changes);
    }
}

#[test]
fn a_callback_asks_for_a_poll_once_for_each_event_of_its_own_attempt_and_job() {
    let mut bench = Bench::rendering();
    let own = bench.token(0);
    let stranger = AttemptToken::new([7; 16]);
    let other = "job-2".parse().unwrap();
    for (token, event, job, polls) in [
        (&stranger, "a", job(), false),
        (&own, "a", other, false),
        (&own, "a", job(), true),
        (&own, "a", job(), false),
        (&own, "b", job(), true),
    ] {
        bench.observe(0, RUNNING);
        bench.step(0, |draft| draft.called_back(token, event, &job));
        assert_eq!(bench.standing().3 == Some(0), polls);
    }
}

#[test]
fn a_cancel_is_done_only_when_it_is_true() {
    for (can, asked, state, status, end) in [
        (true, Cancel::Checking, State::Checking, JobStatus::Cancelled, (State::Cancelled, Cancel::Done)),
        (false, Cancel::Unsupported, State::Submitted, JobStatus::Succeeded, (State::Submitted, Cancel::TooLate)),
        (
            true,
            Cancel::Checking,
            State::Checking,
            JobStatus::Failed(Cause::default()),
            (State::Failed, Cancel::TooLate),
        ),
    ] {
        let mut bench = Bench::rendering();
        bench.step(0, |draft| draft.cancel(can)).unwrap();
        assert_eq!((bench.tasks[0].cancel, bench.tasks[0].state()), (Some(asked), state));
        assert_eq!(bench.wake_after(0), can.then(|| Duty::Poll { job: job(), cancel: true }));
        bench.observe(0, status);
        assert_eq!((bench.tasks[0].state(), bench.tasks[0].cancel.unwrap()), end);
        assert_eq!(bench.step(0, |draft| draft.cancel(can)).is_err(), end.0 == State::Failed);
    }
    let mut unasked = Bench::rendering();
    unasked.observe(0, JobStatus::Cancelled);
    assert_eq!(unasked.tasks[0].ending(), Some(&Ending::Failed(Failure::CancelledByProvider)));
}

#[test]
fn a_copy_is_tried_ten_times_and_only_its_own_job_makes_the_task_ready() {
    let mut bench = Bench::rendering();
    bench.step(0, |draft| draft.stored(&job(), &STORED));
    assert!(bench.change().is_empty());
    bench.observe(0, JobStatus::Succeeded);
    assert_eq!((bench.wake_after(0), bench.change().rings.len()), (Some(Duty::Copy { job: job(), due: START }), 0));
    let later = |seconds| START + Duration::seconds(seconds);
    bench.step(0, |draft| [(START, 4), (START, 9)].map(|(due, until)| draft.extend_copy(due, later(until))));
    assert_eq!(bench.standing().3, Some(4));
    for failures in 0..10 {
        assert_eq!(bench.tasks[0].review, None);
        (0..2).for_each(|_| bench.step(0, |draft| draft.copy_failed(&job(), failures, Duration::default(), 0)));
        assert_eq!(bench.standing().3, (failures < 9).then_some((2 << failures).min(300)));
    }
    assert_eq!(bench.tasks[0].review, Some(ReviewReason::CopyFailed));
    bench.step(0, |draft| [&"job-2".parse().unwrap(), &job()].map(|job| draft.stored(job, &STORED)));
    assert_eq!((bench.reasons(), bench.tasks[0].attempts[0].cost_usd), (vec![Reason::Stored], STORED.cost));
    assert_eq!(bench.tasks[0].result_until(later(3599)), Ok(later(3600)));
    assert_eq!(bench.tasks[0].result_until(later(3600)), Err(Refusal::ResultExpired));
}

#[test]
fn only_a_task_under_review_is_resolved_and_only_a_charged_one_refunded() {
    let mut bench = Bench::sending(json!({}), false);
    assert!(bench.resolve(0, Resolution::Charge).is_err() && bench.step(0, Draft::refund).is_err());
    bench.answer(0, Submission::Unknown(Doubt::Timeout));
    bench.resolve(0, Resolution::Charge).unwrap();
    assert_eq!((bench.tasks[0].state(), bench.tasks[0].charged()), (State::Failed, money("0.5")));
    for reasons in [vec![Reason::Refunded], vec![]] {
        bench.step(0, Draft::refund).unwrap();
        assert_eq!((bench.reasons(), bench.tasks[0].charged()), (reasons, Money::ZERO));
    }
}

#[test]
fn a_contended_answer_is_counted_at_the_first_poll_and_a_suspension_spares_running_tasks() {
    let mut bench = Bench::sending(json!({}), true);
    let token = bench.token(0);
    bench.step(0, |draft| (draft.answer(&token, &Submission::Accepted(job()), 0), draft.postpone_count()));
    assert_eq!(bench.change().tally, CounterDeltas::default());
    bench.observe(0, RUNNING);
    assert_eq!(bench.account.waiting(), 0);
    bench.admit(json!({})).unwrap();
    (0..2).for_each(|index| bench.step(index, Draft::cancel_for_suspension));
    assert_eq!([bench.tasks[0].ending(), bench.tasks[1].ending()], [None, Some(&Ending::Suspended)]);
}

#[test]
fn a_job_that_is_read_between_two_outages_keeps_its_slot() {
    let mut bench = Bench::rendering();
    let unreadable = JobStatus::Unreadable(Unreadable::Unavailable { retry_after: None });
    for status in [unreadable.clone(), RUNNING, unreadable] {
        bench.observe(0, status);
        bench.pass(60);
    }
    assert!(bench.tasks[0].slot.is_some());
}

#[test]
fn a_job_that_an_operator_replaces_stays_on_record() {
    let mut bench = Bench::rendering();
    for (attached, attempts) in [("job-1", vec![(1, "job-1")]), ("job-2", vec![(1, "job-1"), (2, "job-2")])] {
        bench.pass(30);
        bench.observe(0, RUNNING);
        bench.resolve(0, Resolution::Attach(attached.parse().unwrap())).unwrap();
        let jobs =
            bench.tasks[0].attempts.iter().map(|attempt| (attempt.number, attempt.job.as_ref().unwrap().as_str()));
        assert_eq!(jobs.collect::<Vec<_>>(), attempts);
    }
}

#[test]
fn a_job_that_an_operator_goes_back_to_costs_once() {
    let mut bench = Bench::rendering();
    for attached in ["job-2", "job-1"] {
        bench.pass(30);
        let running = bench.tasks[0].job().unwrap().clone();
        bench.step(0, |draft| draft.observe(&running, &Reading { status: RUNNING, cost: Some(money("0.2")) }, true));
        bench.resolve(0, Resolution::Attach(attached.parse().unwrap())).unwrap();
    }
    bench.observe(0, JobStatus::Succeeded);
    let task = &bench.tasks[0];
    let costs = task.attempts.iter().map(|attempt| task.cost_of(attempt, "USD").unwrap().0.to_string());
    assert_eq!(Vec::from_iter(costs), ["0.20", "0.20", "0.00"]);
}

#[test]
fn a_cause_keeps_no_host_and_no_part_of_the_prompt() {
    let cause = |text| Cause::new(text).without(&["my secret plan,\nin two lines"]);
    assert_eq!(cause("api.reseller.example:443 said no. Sorry").as_str(), "[removed] said no. Sorry");
    assert_eq!(cause(r#"refused {"prompt": "my secret plan,\nin t..."#).as_str(), "");
}

#[test]
fn a_claim_on_a_tenant_read_before_the_lane_existed_is_conditional_on_that_read() {
    let mut bench = Bench::new("10");
    let stale = bench.account.tenant.clone();
    bench.admit(json!({})).unwrap();
    bench.account.tenant = stale;
    bench.claim(0, true);
    assert_eq!(bench.change().lane.as_ref().map(|write| (write.after.rev, write.shift)), Some((1, None)));
}

#[test]
fn a_mistyped_attach_comes_back_for_review_at_its_first_poll() {
    let mut bench = Bench::sending(json!({}), false);
    bench.answer(0, Submission::Unknown(Doubt::Timeout));
    bench.resolve(0, Resolution::Attach(job())).unwrap();
    bench.observe(0, JobStatus::Unreadable(Unreadable::NotFound));
    assert_eq!(bench.tasks[0].review, Some(ReviewReason::JobUnreadable));
}

#[test]
fn only_a_freed_slot_rings_every_pool_that_the_tenant_waits_in_and_a_swap_spares_the_lane() {
    let mut bench = Bench::rendering();
    (0..4).for_each(|number| bench.admit(json!({ "allow_fallback": number < 2 })).unwrap());
    let rings_spare = |bench: &Bench| bench.change().rings.contains(&Ring::pool("spare".parse().unwrap()));
    bench.claim(1, true);
    assert_eq!((rings_spare(&bench), &bench.change().lane, bench.tasks[3].state()), (false, &None, State::Queued));
    bench.observe(0, JobStatus::Succeeded);
    assert!(rings_spare(&bench));
}

#[test]
fn a_poll_does_not_load_the_tenant_and_a_freed_slot_does() {
    let mut bench = Bench::rendering();
    bench.admit(json!({})).unwrap();
    assert!(!bench.step(1, |draft| draft.needs_tenant()));
    for (status, needs) in [(RUNNING, false), (JobStatus::Succeeded, true)] {
        let reading = Reading { status, cost: None };
        let needs_tenant = bench.step(0, |draft| {
            draft.observe(&job(), &reading, true);
            draft.needs_tenant()
        });
        assert_eq!(needs_tenant, needs);
    }
}

#[test]
fn the_sweeps_index_moves_once_in_six_polls_and_is_never_early() {
    let mut bench = Bench::rendering();
    let mut backstops = Vec::new();
    for _ in 0..8 {
        bench.pass(10);
        bench.observe(0, RUNNING);
        backstops.push(bench.change().tasks[0].backstop.unwrap().1.since(START).millis() / 1000);
    }
    assert_eq!(backstops, [60, 60, 60, 60, 60, 120, 120, 120]);
}

#[test]
fn an_ending_rings_the_archiver_only_while_erased_content_remains() {
    let rings_archiver = |bench: &Bench| bench.change().rings.iter().any(|ring| ring.queue() == Queue::Archive);
    let mut bench = Bench::rendering();
    bench.observe(0, JobStatus::Failed(Cause::new("about the prompt")));
    assert!(!rings_archiver(&bench));
    bench.step(0, Draft::erase);
    assert!(rings_archiver(&bench));
    assert_eq!(bench.tasks[0].ending(), Some(&Ending::Failed(Failure::Render(Cause::default()))));
    assert_eq!(bench.step(0, Draft::wake), Some(Duty::DropContent));
    bench.step(0, Draft::content_dropped);
    assert!(!rings_archiver(&bench));
}

#[test]
fn a_job_that_replaces_another_starts_with_a_clean_record() {
    let mut bench = Bench::rendering();
    let token = bench.token(0);
    bench.step(0, |draft| draft.called_back(&token, "event", &job()));
    bench.observe(0, JobStatus::Succeeded);
    (0..10).for_each(|failures| bench.step(0, |draft| draft.copy_failed(&job(), failures, Duration::default(), 0)));
    bench.resolve(0, Resolution::Attach("job-2".parse().unwrap())).unwrap();
    let record = |attempt: &Attempt| (attempt.ended_at.is_some(), attempt.cost_usd.is_some(), attempt.seen.len());
    assert_eq!(Vec::from_iter(bench.tasks[0].attempts.iter().map(record)), [(true, true, 1), (false, false, 0)]);
}

#[test]
fn a_resubmit_gets_a_new_deadline_and_needs_room_only_if_it_has_stopped_waiting() {
    let fill = |bench: &mut Bench| while bench.admit(json!({})).is_ok() {};
    let mut lost = Bench::sending(json!({}), false);
    lost.answer(0, Submission::Unknown(Doubt::Timeout));
    fill(&mut lost);
    lost.pass(7);
    lost.resolve(0, Resolution::Resubmit).unwrap();
    assert_eq!(lost.tasks[0].start_by, START + Duration::seconds(107));

    let mut overdue = Bench::rendering();
    fill(&mut overdue);
    overdue.pass(30);
    overdue.observe(0, RUNNING);
    assert_eq!(overdue.resolve(0, Resolution::Resubmit), Err(Refusal::TooManyWaiting(5)));
}

#[test]
fn a_job_that_is_readable_again_in_time_leaves_the_review_list() {
    let mut bench = Bench::sending(json!({}), false);
    bench.answer(0, Submission::Unknown(Doubt::Timeout));
    bench.resolve(0, Resolution::Attach(job())).unwrap();
    bench.observe(0, JobStatus::Unreadable(Unreadable::Denied));
    bench.observe(0, RUNNING);
    assert_eq!((bench.tasks[0].review, bench.reasons()), (None, vec![Reason::JobReadable]));
}

#[test]
fn nothing_is_resubmitted_where_it_could_not_start() {
    let suspend = |bench: &mut Bench| {
        bench.account.tenant.suspension = Some(Suspension { at: START, operator: "ann".into(), note: "unpaid".into() })
    };
    let drop_pools = |bench: &mut Bench| Arc::make_mut(&mut bench.policy).pools.clear();
    for (obstacle, named) in [(&suspend as &dyn Fn(&mut Bench), "suspended"), (&drop_pools, "pool")] {
        let mut bench = Bench::new("10");
        bench.admit(json!({})).unwrap();
        bench.tasks[0].review = Some(ReviewReason::OutcomeUnknown);
        obstacle(&mut bench);
        assert!(bench.resolve(0, Resolution::Resubmit).unwrap_err().to_string().contains(named));
    }
}
