use reelq_sandbox::{Outcome, Reception};
use reelq_tests::{Trap, Trouble, sleep_ms};

use crate::{CLAIM, hooked, received, scenario};

#[test]
fn a_cancel_at_the_submit_boundary_has_one_winner() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let mut statuses = Vec::new();
        for delay in (0..160).step_by(8) {
            let prompt = format!("clip {delay}");
            let id = acme.create(&prompt).await;
            sleep_ms(delay).await;
            let status = acme.cancel(&id).await.status;
            acme.wait(&id, if status == 200 { "cancelled" } else { "ready" }).await;
            assert_eq!(world.bills(&prompt).len(), usize::from(status == 202));
            statuses.push(status);
        }
        assert!(statuses.contains(&200) && statuses.contains(&202), "{statuses:?}");
    });
}

#[test]
fn a_cancel_that_overtakes_a_claim_stops_the_submit() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.table.trap(CLAIM, Trap::Delay(1000));
        let id = acme.create("cat").await;
        sleep_ms(300).await;
        assert_eq!([acme.cancel(&id).await.status, acme.cancel(&id).await.status], [200, 200]);
        sleep_ms(5000).await;
        assert!(world.provider.requests("POST").is_empty());
    });
}

#[test]
fn cancel_during_a_refused_submit_is_kept() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        world.provider.script("cat", received(Reception::RateLimit));
        world.provider.trouble("POST", Trouble::SlowReply(3000));
        let id = acme.create("cat").await;
        acme.wait(&id, "submitted").await;
        assert_eq!(acme.cancel(&id).await.status, 202);
        assert_eq!(acme.wait(&id, "cancelled").await["cancel"], "done");
        assert_eq!(world.provider.requests("POST").len(), 1);
    });
}

#[test]
fn a_cancel_after_submit_claims_no_false_success() {
    scenario("", async |world| {
        let acme = world.tenant("acme").await;
        let cannot = acme.create("cannot [slow]").await;
        let can = acme.create_with("can [slow]", hooked()).await;
        sleep_ms(3000).await;
        world.provider.trouble("/cancel", Trouble::Unreachable);
        assert_eq!(
            [&acme.cancel(&cannot).await.body["cancel"], &acme.cancel(&can).await.body["cancel"]],
            ["unsupported", "checking"]
        );
        assert_eq!(acme.wait(&can, "cancelled").await["cancel"], "done");
        world.finish("cannot", Outcome::Succeeded);
        assert_eq!(acme.wait(&cannot, "ready").await["cancel"], "too_late");
        assert_eq!(acme.cancel(&cannot).await.refusal(), (409, "already_finished"));
        assert_eq!(acme.money().await, ["0.00", "0.25"]);
    });
}
