//! Old and new functions side by side.

use reelq_store::NEWEST_FORMAT;
use reelq_tests::{PNG, Trouble, World, sleep_ms};
use serde_json::{Value, json};

use crate::scenario;

fn task_key(id: &str) -> Value {
    json!({ "pk": { "S": format!("TASKS#{}", &id[14..30]) }, "sk": { "S": id } })
}

/// Does to a task what a write by another release would.
fn rewrite_in_format(world: &World, id: &str, format: u32) {
    let mut item = world.table.directly("GetItem", json!({ "Key": task_key(id) }))["Item"].take();
    let mut task: Value = serde_json::from_str(item["doc"]["S"].as_str().unwrap()).unwrap();
    task["rev"] = json!(task["rev"].as_u64().unwrap() + 1);
    item["rev"]["N"] = task["rev"].to_string().into();
    item["doc"]["S"] = task.to_string().into();
    item["v"]["N"] = format.to_string().into();
    world.table.directly("PutItem", json!({ "Item": item }));
}

fn formats(world: &World) -> Vec<(String, String)> {
    let items = world.table.dump().into_iter().map(|item| serde_json::from_str::<Value>(&item).unwrap());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let kind = |item: &Value| text(&item["pk"]["S"]).split('#').next().unwrap().to_owned();
    // No function of format 1 reads the log of what operators did.
    items.filter(|item| kind(item) != "ACTIVITY").map(|item| (kind(&item), text(&item["v"]["N"]))).collect()
}

#[test]
fn what_uses_nothing_new_stays_in_format_1_and_what_does_leaves_it() {
    scenario("models.polled.inputs = ['text', 'image']", async |world| {
        let acme = world.tenant("acme").await;
        world.provider.trouble("POST https://gateway.test/v1/video", Trouble::SlowReply(3000));
        let id = acme.create("cat").await;
        world.billed("cat").await;
        acme.cancel(&id).await;
        assert!(formats(world).iter().all(|(_, format)| format == "1"), "an old dispatcher could not save its job id");
        acme.wait(&id, "ready").await;
        assert!(formats(world).iter().all(|(_, format)| format == "1"));

        acme.upload(PNG).await;
        assert!(formats(world).contains(&("UPLOADS".to_owned(), "2".to_owned())));
    });
}

#[test]
fn a_job_id_outlives_a_dispatcher_that_can_no_longer_read_its_task() {
    scenario("", async |world| {
        world.chaos.expect_damage();
        let acme = world.tenant("acme").await;
        world.provider.trouble("POST https://gateway.test/v1/video", Trouble::SlowReply(3000));
        let id = acme.create("cat").await;
        world.billed("cat").await;
        rewrite_in_format(world, &id, NEWEST_FORMAT + 1);
        let newer = world.table.directly("GetItem", json!({ "Key": task_key(&id) }));
        sleep_ms(5000).await;
        assert!(world.log().contains("needs a newer release"));
        assert_eq!(world.table.directly("GetItem", json!({ "Key": task_key(&id) })), newer);

        // From here on, the functions are ones that can read it.
        rewrite_in_format(world, &id, NEWEST_FORMAT);
        world.until("the job is found", || world.stored(&id).job().is_some()).await;
        acme.wait(&id, "ready").await;
        assert_eq!(world.bills("cat").len(), 1);
    });
}
