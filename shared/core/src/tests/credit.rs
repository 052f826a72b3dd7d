//! Prepaid credit: its grants, its debits and its lots.

use std::collections::BTreeMap;

use super::*;
use crate::internal::{Booking, Intent, LotId, LotPart, Lots};
use crate::money::LotTotals;

fn after(seconds: u64) -> Instant {
    START + Duration::seconds(seconds)
}

fn booking(amount: &str, at: Instant) -> Booking<'static> {
    Booking { amount: money(amount), reference: "inv", operator: "ann", at }
}

impl Bench {
    fn grant(&mut self, amount: &str, expires_at: Option<Instant>) -> Option<LotId> {
        self.commit(Change::of_grant(self.account.clone(), booking(amount, self.now), expires_at).unwrap());
        self.change().ledger[0].lot
    }

    /// The debit's amount, its shortfall, and how much of it is a debt.
    fn take_back(&mut self, amount: &str, lot: Option<LotId>, as_debt: bool) -> [String; 3] {
        self.commit(Change::of_taking_back(self.account.clone(), booking(amount, self.now), lot, as_debt).unwrap());
        let row = &self.change().ledger[0];
        [row.hold.amount, row.shortfall, row.debt].map(String::from)
    }

    /// What is free of each lot, soonest first.
    fn lots(&self) -> Vec<String> {
        self.account.credit_at(self.now).lots.live.iter().map(|lot| lot.available().into()).collect()
    }
}

#[test]
fn credits_and_debts_may_add_up_to_the_largest_amount_and_no_more() {
    let largest = Money::LARGEST.to_string();
    let mut bench = Bench::new("0");
    bench.grant(&largest, None);
    assert_eq!((bench.ledger[0].reference.as_deref(), bench.account.tenant.lots.is_unused()), (Some("inv"), true));
    bench.take_back(&largest, None, true);
    assert!(Change::of_grant(bench.account.clone(), booking("0.01", START), None).is_err());
    assert!(Change::of_taking_back(bench.account.clone(), booking("0.01", START), None, true).is_err());
}

#[test]
fn a_tenant_has_at_most_twenty_lots_and_none_that_has_expired_at_its_grant() {
    let mut bench = Bench::new("0");
    assert!(Change::of_grant(bench.account.clone(), booking("1", START), Some(START)).is_err());
    let numbers = Vec::from_iter((0..20).map(|_| bench.grant("1", Some(after(60))).unwrap().number));
    assert_eq!((numbers, bench.account.tenant.lots.is_unused()), (Vec::from_iter(1..=20), false));
    assert!(Change::of_grant(bench.account.clone(), booking("1", START), Some(after(60))).is_err());
}

#[test]
fn an_order_takes_the_period_first_and_then_the_credit_that_expires_soonest() {
    let mut bench = Bench::new("0.1");
    bench.grant("5", None);
    bench.grant("1", Some(after(90)));
    bench.grant("0.3", Some(after(60)));
    bench.grant("2", Some(after(100)));
    bench.admit(json!({})).unwrap();
    assert_eq!(bench.lots(), ["0.00", "0.90", "2.00"]);
    assert_eq!(Vec::from_iter(bench.tasks[0].lots.iter().map(|part| part.lot.number)), [2, 1]);
    let Balance { limit, held, spent, available } = bench.account.whole_balance(START);
    assert_eq!([limit, held, spent, available].map(String::from), ["8.40", "0.50", "0.00", "7.90"]);

    bench.step(0, |draft| draft.cancel(false)).unwrap();
    assert_eq!(bench.lots(), ["0.30", "1.00", "2.00"]);
}

#[test]
fn other_orders_may_take_no_more_meanwhile_than_is_left_of_the_lots_that_this_one_takes_from() {
    let mut bench = Bench::new("0");
    bench.grant("5", None);
    let lot = bench.grant("1", Some(after(60))).unwrap();
    bench.grant("0.2", Some(after(90)));
    assert_eq!(bench.account.credit_to_spare(&[&LotPart { lot, amount: money("0.5") }], START), money("1"));
    assert_eq!(bench.account.credit_to_spare(&[], START), money("6.2"));
}

#[test]
fn a_debit_takes_what_is_free_or_its_own_lot_and_only_a_debt_takes_more() {
    let mut bench = Bench::new("0");
    bench.grant("1", None);
    let lot = bench.grant("2", Some(after(60)));
    bench.grant("4", Some(after(90)));
    assert_eq!(bench.take_back("0.5", None, false), ["0.50", "0.00", "0.00"]);
    // An order that has held the same credit since the read must make it fail.
    assert_eq!(bench.change().tenant_edit, TenantEdit::Whole);
    assert_eq!(bench.take_back("3", lot, false), ["2.00", "1.00", "0.00"]);
    assert_eq!(bench.take_back("1.5", None, false), ["1.50", "0.00", "0.00"]);
    assert_eq!((bench.lots(), bench.change().ledger[0].lots.len()), (vec!["0.00".into(), "3.00".into()], 1));
    assert_eq!(bench.take_back("5", None, true), ["5.00", "0.00", "2.00"]);
    assert_eq!(bench.account.credit_at(START).debt, money("2"));
}

#[test]
fn an_expiry_is_booked_once_with_its_lot_and_what_comes_back_later_expires_too() {
    let mut bench = Bench::new("0");
    let lot = bench.grant("2", Some(after(60)));
    let tenant = bench.account.tenant.id.clone();
    let due = |cause: String| Some(Intent::BookExpiries { tenant: tenant.clone(), at: after(60), cause });
    assert_eq!(bench.change().coming_expiry(), due("1".to_owned()));
    bench.admit(json!({})).unwrap();
    assert_eq!(Change::of_expiries(bench.account.clone(), after(59)), None);

    bench.pass(60);
    bench.commit(Change::of_expiries(bench.account.clone(), bench.now).unwrap());
    let row = bench.ledger.last().unwrap();
    assert_eq!((row.kind, row.hold.amount, row.lot), (LedgerKind::Expiry, money("1.5"), lot));
    assert_eq!(bench.change().tenant_edit, TenantEdit::Whole);
    assert_eq!(bench.change().coming_expiry(), None);
    assert_eq!(Change::of_expiries(bench.account.clone(), bench.now), None);

    bench.step(0, |draft| draft.cancel(false)).unwrap();
    assert_eq!(bench.change().coming_expiry(), due(bench.tasks[0].id.to_string()));
    bench.commit(Change::of_expiries(bench.account.clone(), bench.now).unwrap());
    assert_eq!((bench.ledger.last().unwrap().hold.amount, bench.account.credit()), (money("0.5"), Balance::default()));
}

#[test]
fn a_recount_keeps_the_live_lots_and_expires_what_a_lost_task_seemed_to_hold() {
    let id = |number| Some(LotId { number, expires_at: after(60) });
    let live = LotTotals { id: id(1), granted: money("3"), lost: money("1"), ..LotTotals::default() };
    for (lost, expected) in [("2", vec!["2.00"]), ("1.5", vec!["0.50", "2.00"])] {
        let gone = LotTotals { id: id(2), has_expired: true, granted: money("2"), lost: money(lost), ..live };
        let mut lots = Lots::default();
        lots.recount(&BTreeMap::from([(1, live), (2, gone)]), money(lost), START);
        assert_eq!(Vec::from_iter(lots.live.iter().map(|lot| lot.available().to_string())), expected);
    }
}
