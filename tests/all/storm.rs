use reelq_tests::storm;

#[test]
fn a_seed_replays_exactly() {
    let first = storm::run(1);
    let second = storm::run(1);
    assert!(first.tasks > 50 && first.conflicts > 0);
    assert_eq!((first.trace, &first.violations), (second.trace, &second.violations));
    assert!(first.log.lines().count() == second.log.lines().count());
}
