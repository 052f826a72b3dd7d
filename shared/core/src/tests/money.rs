use proptest::prelude::*;

use super::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_amount_is_written_with_two_to_six_decimals_and_read_back(millionths in 0..=100_000_000_000_000_000_u64, zeros in 0..7_u32) {
        let amount = Money::from_millionths(millionths - millionths % 10_u64.pow(zeros));
        let text = String::from(amount);
        prop_assert!((2..=6).contains(&text.split_once('.').unwrap().1.len()));
        prop_assert_eq!(text.parse(), Ok(amount));
    }
}

#[test]
fn an_amount_is_never_rounded_or_guessed() {
    for text in ["", "-1", "0.0000001", "1,50", "1e3", "$5", "100000000000.01"] {
        assert!(text.parse::<Money>().is_err(), "{text}");
    }
    assert_eq!(
        (money("100000000000").millionths(), money("0.050").to_string()),
        (100_000_000_000_000_000, "0.05".into())
    );
}

#[test]
fn a_period_ends_at_midnight_utc_and_never_reopens() {
    let mut bench = Bench::new("0.5");
    bench.admit(json!({})).unwrap();
    bench.pass(119);
    assert_eq!(bench.admit(json!({})), Err(Refusal::BudgetExceeded(money("0.5"))));
    bench.pass(1);
    bench.admit(json!({})).unwrap();
    bench.now = START;
    assert_eq!((bench.tasks[1].hold.period, bench.account.balance(START).available), (Fund(2), Money::ZERO));
}

#[test]
fn another_kind_of_period_keeps_the_spending_and_moves_the_end() {
    let mut bench = Bench::new("0.5");
    bench.pass(120);
    bench.admit(json!({})).unwrap();
    for (period, end) in
        [(PeriodKind::Month, Some("2027-03-01")), (PeriodKind::Total, None), (PeriodKind::Day, Some("2027-02-02"))]
    {
        bench.account.tenant.configure("pro".parse().unwrap(), Budget { limit: money("0.1"), period }, bench.now);
        assert_eq!(bench.account.tenant.period.ends_at, end.map(|end| end.parse().unwrap()));
        assert_eq!(bench.account.balance(bench.now).held, money("0.5"));
    }
}

#[test]
fn credit_covers_only_what_the_period_cannot() {
    let mut bench = Bench::new("0.7");
    bench.account.tenant.credit_granted = money("0.3");
    (0..2).for_each(|_| bench.admit(json!({})).unwrap());
    assert_eq!([bench.tasks[0].hold.from_credit, bench.tasks[1].hold.from_credit], [Money::ZERO, money("0.3")]);
    assert!(bench.admit(json!({})).is_err());
}

#[test]
fn a_credit_and_an_operators_charge_are_in_the_ledger_with_their_time_and_name() {
    let mut bench = Bench::new("0");
    bench.commit(Change::of_credit(bench.account.tenant.clone(), money("1"), "inv-1", "ann", START).unwrap());
    assert!(Change::of_credit(bench.account.tenant.clone(), Money::LARGEST, "inv-2", "ann", START).is_err());
    bench.admit(json!({})).unwrap();
    bench.claim(0, false);
    bench.answer(0, Submission::Unknown(Doubt::Timeout));
    bench.pass(5);
    let bob = Actor::Operator { name: "bob".to_owned(), note: String::new() };
    let mut draft = Draft::new(bench.tasks[0].clone(), bench.policy.clone(), bob, bench.now);
    draft.resolve(&Resolution::Charge, &bench.account, &bench.policy).unwrap();
    bench.commit(Change::of_lane(&bench.tasks[0].lane(), vec![draft], LaneFill::new(bench.account.tenant.clone(), 2)));
    let rows: Vec<_> = bench.ledger.iter().map(|row| (row.kind, row.at, row.operator.as_deref())).collect();
    assert_eq!(
        rows,
        [
            (LedgerKind::Credit, START, Some("ann")),
            (LedgerKind::Hold, START, None),
            (LedgerKind::Charge, bench.now, Some("bob"))
        ]
    );
    assert_eq!(bench.account.credit().available, money("0.5"));
}
