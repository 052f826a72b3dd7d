//! A request of many writes is cut off at each of its steps in turn. It must come to nothing, or be finished.

use std::sync::Arc;

use futures::StreamExt;
use object_store::ObjectStore;
use reelq_core::{State, Task};
use reelq_tests::{Client, PNG, World, simulate, sleep_ms};
use serde_json::{Value, json};

const POLICY: &str = "plans.pro.max_active = 4";

/// Gives each step a tenant of its own, with an endpoint, an upload and three waiting tasks on two models.
/// `has_happened` sees that tenant after the sweeps, and asserts that all or nothing was done.
fn at_every_step(
    request: impl AsyncFn(&Arc<World>, &Client, &str, u64) -> bool,
    has_happened: impl AsyncFn(&Arc<World>, &Client, &str, Vec<Task>) -> bool,
) {
    simulate(1, &[0], POLICY, async |world| {
        for pool in ["polled", "hooked"] {
            world.admin().call("POST", &format!("/admin/v1/pools/{pool}/pause"), Value::Null).await;
        }
        world.lambda.configure(|settings| settings.sweeps_stopped = true);
        let mut tenants = Vec::new();
        for step in 1.. {
            let name = format!("cut-{step}");
            let client = world.tenant(&name).await;
            world.user(&name, "ann", json!({})).upload(PNG).await;
            let mut ids = Vec::new();
            for (prompt, model) in [("a", "polled"), ("b", "hooked"), ("c", "polled")] {
                ids.push(client.create_with(prompt, json!({ "model": model, "user": "ann", "batch": "b" })).await);
            }
            let was_cut_off = request(&world, &client, &name, step).await;
            tenants.push((name, client, ids));
            if !was_cut_off {
                break;
            }
        }
        world.lambda.configure(|settings| settings.sweeps_stopped = false);
        sleep_ms(200_000).await;
        let mut outcomes = Vec::new();
        for (name, client, ids) in &tenants {
            outcomes.push(has_happened(&world, client, name, ids.iter().map(|id| world.stored(id)).collect()).await);
        }
        assert!(outcomes.is_sorted() && !outcomes[0] && outcomes[outcomes.len() - 2], "{outcomes:?}");
        let is_left = |item: &String| item.contains("INTENT#") || item.contains("CLOSING#");
        assert_eq!(world.table.dump().into_iter().find(is_left), None);
        assert_eq!(world.admin().audit().await, [Value::Null; 0]);
    });
}

/// What all of them say.
fn unanimous(name: &str, signs: impl IntoIterator<Item = bool>) -> bool {
    let signs = Vec::from_iter(signs);
    assert!(signs.iter().all(|sign| *sign == signs[0]), "{name} is half done: {signs:?}");
    signs[0]
}

fn is_cancelled(task: &Task) -> bool {
    task.state() == State::Cancelled
}

async fn upload_is_gone(world: &World, task: &Task) -> bool {
    let owner = reelq_core::Upload::owner(&task.tenant, task.user.as_ref());
    world.videos.list(Some(&format!("uploads/{owner}").into())).count().await == 0
}

async fn as_operator(world: &Arc<World>, step: u64, path: String) -> bool {
    world.admin().hang_up_at(step, "POST", &path, json!({ "note": "why" })).await
}

#[test]
fn a_closing() {
    at_every_step(
        async |world, client, name, step| {
            client.call("PUT", "/v1/webhook", json!({ "url": "https://tenant.test/hook" })).await;
            as_operator(world, step, format!("/admin/v1/tenants/{name}/close")).await
        },
        async |world, client, name, tasks| {
            let id = name.parse().unwrap();
            let signs = [
                world.engine().tenant(&id).await.unwrap().closed_at.is_some(),
                client.call("GET", "/v1/tasks", Value::Null).await.status == 401,
                world.store().endpoint(&id).await.unwrap().is_none(),
                upload_is_gone(world, &tasks[0]).await,
            ];
            unanimous(name, signs.into_iter().chain(tasks.iter().map(|task| task.erased && is_cancelled(task))))
        },
    );
}

#[test]
fn a_suspension() {
    at_every_step(
        async |world, _, name, step| as_operator(world, step, format!("/admin/v1/tenants/{name}/suspend")).await,
        async |world, _, name, tasks| {
            let is_suspended = world.engine().tenant(&tasks[0].tenant).await.unwrap().is_suspended();
            unanimous(name, tasks.iter().map(is_cancelled).chain([is_suspended]))
        },
    );
}

#[test]
fn the_erasure_of_a_user_which_spares_what_they_order_afterwards() {
    at_every_step(
        async |_, client, _, step| {
            let was_cut_off = client.hang_up_at(step, "DELETE", "/v1/content?user=ann", Value::Null).await;
            client.create_with("later", json!({ "user": "ann" })).await;
            was_cut_off
        },
        async |world, client, name, tasks| {
            assert_eq!(client.get("/v1/tasks?user=ann").await["data"][0]["state"], "queued");
            unanimous(name, tasks.iter().map(|task| task.erased).chain([upload_is_gone(world, &tasks[0]).await]))
        },
    );
}

#[test]
fn the_erasure_of_a_user_while_the_clock_is_wrong() {
    for error_ms in [-3_600_000, 400 * 86_400_000] {
        at_every_step(
            async |world, client, _, step| {
                world.chaos.set_clocks(error_ms);
                let was_cut_off = client.hang_up_at(step, "DELETE", "/v1/content?user=ann", Value::Null).await;
                world.chaos.set_clocks(0);
                was_cut_off
            },
            async |world, _, name, tasks| {
                if name == "cut-1" {
                    // The sweep follows a step of the clock for ten minutes.
                    sleep_ms(1_800_000).await;
                }
                unanimous(name, tasks.iter().map(|task| task.erased).chain([upload_is_gone(world, &tasks[0]).await]))
            },
        );
    }
}

#[test]
fn the_cancel_of_a_batch_which_spares_what_joins_it_afterwards() {
    at_every_step(
        async |_, client, _, step| {
            let was_cut_off = client.hang_up_at(step, "POST", "/v1/batches/b/cancel", Value::Null).await;
            client.create_with("later", json!({ "batch": "b" })).await;
            was_cut_off
        },
        async |_, client, name, tasks| {
            assert_eq!(client.get("/v1/tasks?batch=b").await["data"][0]["state"], "queued");
            unanimous(name, tasks.iter().map(is_cancelled))
        },
    );
}

#[test]
fn setting_an_endpoint() {
    at_every_step(
        async |_, client, _, step| {
            client.hang_up_at(step, "PUT", "/v1/webhook", json!({ "url": "https://tenant.test/hook" })).await
        },
        async |world, client, name, _| {
            let is_shown = client.call("GET", "/v1/webhook", Value::Null).await.status == 200;
            unanimous(name, [is_shown, world.stored(&client.create("later").await).notify])
        },
    );
}

#[test]
fn a_move_unless_the_policy_has_changed_since() {
    for is_rolled_back in [false, true] {
        simulate(1, &[0], POLICY, async |world| {
            world.admin().call("POST", "/admin/v1/pools/polled/pause", Value::Null).await;
            let acme = world.tenant("acme").await;
            acme.post_batch("b", &Vec::from_iter((0..30).map(|row| format!("row {row}"))), &json!({})).await;
            world.apply(&format!("{POLICY}\nversion = 'v2'\nmodels.polled.provider_model = 'successor'")).await;
            let moved = || world.unfinished().iter().filter(|task| task.moved_to.is_some()).count();
            let admin = world.admin();
            tokio::select! {
                _ = admin.call("POST", "/admin/v1/models/polled/move", json!({ "note": "retired" })) => {}
                () = world.until("some are moved", || moved() > 0) => {}
            }
            sleep_ms(1000).await;
            let by_the_request = moved();
            assert!(by_the_request < 30);
            if is_rolled_back {
                world.apply(POLICY).await;
            }
            sleep_ms(130_000).await;
            assert_eq!(moved(), if is_rolled_back { by_the_request } else { 30 });
        });
    }
}

#[test]
fn the_audit_finds_a_closing_that_an_earlier_release_left_half_done() {
    simulate(1, &[0], "", async |world| {
        let acme = world.tenant("acme").await;
        let by = reelq_core::Suspension { at: world.chaos.now(), operator: "admin".into(), note: "left".into() };
        let closed = world.engine().tenant(&"acme".parse().unwrap()).await.unwrap().closed(by).unwrap();
        world.store().commit(&reelq_core::Change::of_tenant(closed)).await.unwrap();
        assert_eq!(world.admin().audit().await[0]["check"], "closing");
        world.admin().call("POST", "/admin/v1/tenants/acme/close", json!({ "note": "again" })).await;
        assert_eq!(
            (acme.call("GET", "/v1/tasks", Value::Null).await.status, world.admin().audit().await),
            (401, vec![])
        );
    });
}
