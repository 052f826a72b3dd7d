//! Matching lost submits with a provider's list.

use proptest::prelude::*;

use super::*;

fn sent(second: u64) -> Unanswered {
    let at = START + Duration::seconds(second);
    Unanswered {
        origin: "https://provider.test".parse().unwrap(),
        is_exclusive: true,
        window: (at - Unanswered::MARGIN, at + Duration::seconds(100)),
        model: "acme/video:v2".to_owned(),
        prompt: Some("a cat".to_owned().into()),
        candidates: Vec::new(),
    }
}

fn made(name: &str, second: u64) -> Candidate {
    let at = START + Duration::seconds(second);
    let model = Some("acme/video".to_owned());
    Candidate { job: name.parse().unwrap(), at, model, prompt: None }
}

fn sure(ours: u64, others: &[u64], jobs: &[Candidate]) -> Option<String> {
    sent(ours).sure_job(&others.iter().copied().map(sent).collect::<Vec<_>>(), jobs).map(JobId::to_string)
}

#[test]
fn a_job_is_matched_only_if_nothing_else_explains_it() {
    let a = made("a", 10);
    let b = made("b", 12);
    let c = made("c", 50);
    assert_eq!(sure(10, &[], std::slice::from_ref(&a)).unwrap(), "a");
    assert_eq!(sure(10, &[50], &[a.clone(), c.clone()]).unwrap(), "a");
    assert_eq!(sure(50, &[10, 12], &[a.clone(), b.clone(), c.clone()]).unwrap(), "c");
    assert_eq!(sure(10, &[12], &[a.clone(), b.clone()]), None, "two were sent together");
    assert_eq!(sure(50, &[10], &[c]), None, "the earlier submit may have landed late");
    assert_eq!(sure(10, &[], &[a, b]), None, "somebody else uses the account");
    assert_eq!(sure(10, &[], &[made("early", 4), made("late", 111)]), None);
}

#[test]
fn a_model_or_a_prompt_tells_jobs_apart() {
    let other_model = Candidate { model: Some("acme/other".to_owned()), ..made("b", 10) };
    let other_prompt = Candidate { prompt: Some("a dog".to_owned().into()), ..made("c", 10) };
    let ours = Candidate { prompt: Some("a cat\n".to_owned().into()), ..made("a", 10) };
    assert_eq!(sure(10, &[], &[other_model, other_prompt, ours]).unwrap(), "a");
}

#[test]
fn only_recent_candidates_of_exclusive_accounts_are_borrowed() {
    let found = |is_exclusive, job| Unanswered { is_exclusive, candidates: vec![job], ..sent(0) };
    let others =
        [found(true, made("ours", 400)), found(false, made("a-strangers", 400)), found(true, made("old", 390))];
    assert_eq!(sent(4000).borrowed_candidates(&others), [made("ours", 400)]);
    assert_eq!(sent(4000).rivals_since(), START + Duration::seconds(395 - 105));
}

#[test]
fn looks_grow_apart_and_end_with_the_search() {
    let mut bench = Bench::new("9");
    bench.admit(json!({})).unwrap();
    bench.claim(0, true);
    bench.answer(0, Submission::Unknown(Doubt::Timeout));
    let token = bench.token(0);
    let found = LookUp::Candidates(vec![made("a", 1); 30]);
    let mut looks = Vec::new();
    while let Some((_, at)) = bench.tasks[0].timer(&bench.policy) {
        bench.step(0, |draft| draft.looked_up(&AttemptToken::new([7; 16]), &LookUp::Matched(job())));
        bench.now = at;
        if bench.step(0, Draft::wake) == Some(Duty::LookUp) {
            bench.step(0, |draft| draft.looked_up(&token, &found));
            bench.step(0, |draft| draft.looked_up(&token, &LookUp::NoList));
            looks.push(at.since(START).millis() / 1000);
        }
    }
    let task = &bench.tasks[0];
    assert_eq!(looks, [10, 20, 40, 60]);
    assert_eq!(
        (task.slot, task.review, task.attempts[0].candidates.len()),
        (None, Some(ReviewReason::OutcomeUnknown), Attempt::CANDIDATES_OFFERED + 1)
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// Each attempt makes a job after any delay, or none; and the list shows only some of the jobs.
    #[test]
    fn no_attempt_is_given_anothers_job(truth in prop::collection::vec((0..400_u64, prop::option::of(0..100_u64)), 1..7)) {
        let listed = |(index, (at, delay)): (usize, &(u64, Option<u64>))| Some(made(&index.to_string(), at + (*delay)?));
        let jobs: Vec<_> = truth.iter().enumerate().filter_map(listed).collect();
        let others: Vec<_> = truth[1..].iter().map(|(at, _)| *at).collect();
        prop_assert!(sure(truth[0].0, &others, &jobs).is_none_or(|job| job == "0"));
    }
}
