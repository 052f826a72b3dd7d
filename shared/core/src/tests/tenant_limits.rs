//! How many tasks a tenant may run: its limit, what it may borrow, and a slot that is kept for one pool.

use super::planning::{main_pool, order, queue, spare, tenant};
use super::*;

const BORROWS: (&str, &str) = ("max_active = 2", "max_active = 2\nmax_active_when_idle = 5");

fn suspended(mut state: TenantState) -> TenantState {
    state.tenant.suspension = Some(Suspension { at: START, operator: "ann".to_owned(), note: String::new() });
    state
}

#[test]
fn a_reservation_keeps_one_slot_for_its_own_pool_until_its_time_or_its_last_task() {
    let mut queue = queue(&[]);
    let mut idle = queue.tenants[&tenant(0)].clone();
    order(&mut queue, 0, json!({}));
    let mut waiting = queue.tenants[&tenant(0)].clone();
    let (other, until): (PoolName, _) = ("other".parse().unwrap(), START + Duration::seconds(60));
    waiting.run.reserved = Some((main_pool(), until));
    idle.run.reserved = waiting.run.reserved.clone();

    assert!(waiting.has_reserved(&main_pool(), START));
    assert!(!waiting.has_reserved(&other, START) && !waiting.has_reserved(&main_pool(), until));
    assert_eq!([&main_pool(), &other].map(|pool| waiting.room_to_run(2, pool, START)), [2, 1]);
    assert_eq!([waiting.room_to_run(2, &other, until), idle.room_to_run(2, &other, START)], [2, 2]);
}

#[test]
fn a_tenant_borrows_up_to_its_higher_limit_except_where_it_would_starve_its_own_task() {
    let mut queue = queue(&[BORROWS]);
    order(&mut queue, 0, json!({}));
    let mut state = queue.tenants[&tenant(0)].clone();
    let room =
        |state: &TenantState| [main_pool(), spare()].map(|pool| state.room_to_borrow(&queue.policy, &pool, START));
    state.run.active = 2;
    assert_eq!(room(&state), [3, 3]);
    assert_eq!(room(&suspended(state.clone())), [0, 0]);
    state.run.reserved = Some((main_pool(), START + Duration::seconds(60)));
    assert_eq!(room(&state), [3, 0]);
}

#[test]
fn a_tenant_is_at_every_limit_once_it_can_borrow_no_more_or_is_suspended() {
    let queue = queue(&[BORROWS]);
    let mut state = queue.tenants[&tenant(0)].clone();
    assert!(suspended(state.clone()).is_at_every_limit(&queue.policy));
    for (active, is_at_every_limit) in [(2, false), (4, false), (5, true), (6, true)] {
        state.run.active = active;
        assert_eq!(state.is_at_every_limit(&queue.policy), is_at_every_limit, "{active}");
    }
}

#[test]
fn a_tenant_starves_only_where_it_has_no_slot_while_it_also_waits_elsewhere() {
    let mut queue = queue(&[]);
    let id = order(&mut queue, 0, json!({}));
    let (entry, waits_only_here) = (queue.tasks[&id].line_entry().unwrap(), queue.tenants[&tenant(0)].clone());
    order(&mut queue, 0, json!({ "model": "other" }));
    let mut state = queue.tenants[&tenant(0)].clone();
    let slot_of = |number| [Slot { tenant: tenant(number), ..Slot::of_nobody(0) }];
    let late = START + Duration::minutes(5);

    assert!(state.starves_at(&entry, &slot_of(1), late));
    assert!(!state.starves_at(&entry, &slot_of(1), START + Duration::seconds(299)));
    assert!(!state.starves_at(&entry, &slot_of(0), late));
    assert!(!waits_only_here.starves_at(&entry, &slot_of(1), late));
    assert!(!suspended(state.clone()).starves_at(&entry, &slot_of(1), late));
    state.run.reserved = Some((spare(), late + Duration::seconds(1)));
    assert!(!state.starves_at(&entry, &slot_of(1), late));
}
