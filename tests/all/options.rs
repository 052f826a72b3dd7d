//! Options and media: what is priced is exactly what is sent.

use reelq_core::{Fallback, Money};
use reelq_tests::{PNG, Trouble, simulate, sleep_ms};
use serde_json::{Value, json};

use crate::scenario;

const OFFER: &str = r#"
classes.standard.inputs = ["text", "image"]
[models.polled]
inputs = ["text", "image"]
longest_prompt = 100
sizes = [{ size = "1280x720", price = "0.02", price_per_second = "0.05", cost_per_second = "0.03" }]
options.seed = { type = "integer", min = 0, max = 1000, field = "metadata.seed" }
options.avoid = { type = "text", longest = 50 }
options.audio = { type = "flag", default = false, price_per_second = "0.03", cost_per_second = "0.01" }
options.quality = { type = "choice", default = "fine", choices = { draft = {}, fine = { price = "0.10", send_as = 2 } } }
media.reference = { type = "image", most = 3, field = "references[].uri", price = "0.01" }
media.clip = { type = "video", field = "video_url", price_per_second = "0.02" }
media.voice = { type = "audio", largest_mb = 0.001 }
"#;
const WAV: &[u8] = b"RIFF\0\0\0\0WAVEfmt and the rest";

/// The price of a request as the provider got it, worked out from [`OFFER`] by hand.
fn price_of(sent: &Value) -> Money {
    let per_second = 5 + 3 * u64::from(sent["audio"] == true) + 2 * u64::from(sent["video_url"].is_string());
    let once = 2 + 10 * u64::from(sent["quality"] == 2) + sent["references"].as_array().map_or(0, Vec::len) as u64;
    Money::from_millionths(10_000 * (once + per_second * sent["duration"].as_u64().unwrap()))
}

#[test]
fn the_quote_the_hold_and_the_request_agree_for_any_options() {
    scenario(OFFER, async |world| {
        let acme = world.tenant("acme").await;
        let image = json!({ "role": "reference", "upload": acme.upload(PNG).await });
        let clip = json!({ "role": "clip", "task": acme.wait(&acme.create("first").await, "ready").await["id"] });
        let any = |values: Value| world.chaos.choose(values.as_array().unwrap());
        let mut accepted = 0;
        for number in 0..200 {
            let options = json!({
                "seed": any(json!([null, null, 0, 7, 7, 7, 1000, 1000, 1001, 1.5])),
                "avoid": any(json!([null, "", "private-words", "private-words"])),
                "audio": any(json!([null, null, true, true, true, false, false, "yes"])),
                "quality": any(json!([null, null, "draft", "draft", "fine", "fine", "best"])),
            });
            let inputs = [
                vec![image.clone(); world.chaos.between(0, 4) as usize],
                vec![clip.clone(); world.chaos.between(0, 1) as usize],
            ]
            .concat();
            let prompt = number.to_string();
            let order = json!({ "model": "polled", "prompt": prompt, "seconds": any(json!([5, 10])), "options": options, "inputs": inputs });
            let quote = acme.call("POST", "/v1/quotes", order.clone()).await;
            let reply = acme.post(&prompt, order).await;
            if quote.status != 200 {
                assert_eq!(quote.body, reply.body);
                continue;
            }
            let sent = world.billed(&prompt).await.request;
            assert_eq!([&quote.body["price"], &reply.body["cost"]["held"]], [&json!(price_of(&sent)); 2], "{sent}");
            assert_eq!([&sent["metadata"]["seed"], &sent["avoid"]], [&options["seed"], &options["avoid"]]);
            accepted += 1;
        }
        assert!((60..140).contains(&accepted), "{accepted}");
    });
}

#[test]
fn what_a_model_cannot_take_is_refused_at_the_door_by_name() {
    scenario(OFFER, async |world| {
        let acme = world.tenant("acme").await;
        let other = world.tenant("other").await;
        let theirs = other.wait(&other.create("theirs").await, "ready").await["id"].clone();
        let unfinished = acme.create("[slow]").await;
        let image = acme.upload(PNG).await;
        let long = acme.upload(&[WAV, &[0; 1000]].concat()).await;
        for (fields, named) in [
            (json!({ "options": { "duration": 10 } }), "no option `duration`"),
            (json!({ "options": { "avoid": "x".repeat(51) } }), "`avoid` must be a text of at most 50"),
            (json!({ "inputs": [{ "role": "clip", "upload": image }] }), "`clip` must be video"),
            (json!({ "inputs": [{ "role": "voice", "upload": long }] }), "takes at most 1000"),
            (json!({ "inputs": [{ "role": "clip", "task": theirs }] }), "no such task"),
            (json!({ "inputs": [{ "role": "clip", "task": unfinished }] }), "has not finished"),
            (json!({ "inputs": [{ "role": "clip" }] }), "either `upload` or `task`"),
            (json!({ "max_price": "0.37", "options": { "audio": true } }), "0.52"),
        ] {
            let reply = acme.post("cat", fields).await;
            assert!(reply.status == 422 && reply.text("detail").contains(named), "{}", reply.body);
        }
        assert!(acme.post(&"x".repeat(101), json!({})).await.text("detail").contains("100 characters"));
        acme.create_with("cat", json!({ "inputs": [{ "role": "voice", "upload": acme.upload(WAV).await }] })).await;
    });
}

#[test]
fn options_are_part_of_the_order_until_its_prompt_goes() {
    scenario(&format!("keep_results = '1m'\n{OFFER}"), async |world| {
        let acme = world.tenant("acme").await;
        let plain = acme.create("plain").await;
        assert_eq!(acme.create_with("plain", json!({ "options": {} })).await, plain);
        assert_eq!(
            acme.post("plain", json!({ "options": { "seed": 1 } })).await.refusal(),
            (422, "idempotency_key_reused")
        );

        let id = acme.create_with("cat", json!({ "options": { "avoid": "private-words", "audio": true } })).await;
        assert_eq!(world.stored(&id).expected_cost, "0.30".parse().ok());
        let path = format!("/v1/tasks/{id}/order");
        let order = acme.get(&path).await;
        assert_eq!(order["options"], json!({ "avoid": "private-words", "audio": true, "quality": "fine" }));
        assert_eq!(acme.call("POST", "/v1/quotes", order).await.body["price"], "0.52");
        sleep_ms(200_000).await;
        assert_eq!(acme.call("GET", &path, Value::Null).await.status, 410);
        assert!(!world.table.dump().concat().contains("private-words"));
    });
}

#[test]
fn a_provider_that_quotes_a_text_option_is_not_repeated() {
    scenario(OFFER, async |world| {
        world.provider.trouble(
            "POST",
            Trouble::Reply(400, json!({ "code": "invalid", "message": "cannot avoid private-words" })),
        );
        let acme = world.tenant("acme").await;
        let id = acme.create_with("cat", json!({ "options": { "avoid": "private-words" } })).await;
        assert_eq!(acme.wait(&id, "failed").await["error"]["message"], "cannot avoid [removed]");
    });
}

#[test]
fn a_task_may_fall_back_only_to_a_model_that_takes_its_options_at_no_higher_price() {
    let policy = "models.polled.fallback = 'hooked'
        models.polled.options = { seed = { type = 'integer', min = 0, max = 9 }, audio = { type = 'flag' }, loop = { type = 'flag' } }
        models.hooked.options = { seed = { type = 'integer', min = 0, max = 5 }, audio = { type = 'flag', price = '0.01' } }";
    scenario(policy, async |world| {
        let acme = world.tenant("acme").await;
        for (options, expected) in [
            (json!({ "seed": 5, "audio": false }), Fallback::Allowed),
            (json!({ "seed": 6 }), Fallback::Forbidden),
            (json!({ "audio": true }), Fallback::Forbidden),
            (json!({ "loop": true }), Fallback::Forbidden),
        ] {
            let id =
                acme.create_with(&options.to_string(), json!({ "options": options, "allow_fallback": true })).await;
            assert_eq!(world.stored(&id).fallback, expected, "{options}");
        }
    });
}

#[test]
fn an_image_alone_goes_to_the_endpoint_and_the_field_for_images() {
    let policy = "classes.standard.inputs = ['text', 'image']
        pools.polled.provider = 'fal'
        [models.polled]
        inputs = ['text', 'image']
        provider_model = 'acme/video'
        prompt_optional = true
        with_image = { provider_model = 'acme/stills/animate', fields.first_frame = 'start', send_as.1280x720 = 'auto' }";
    scenario(policy, async |world| {
        let acme = world.tenant("acme").await;
        assert_eq!(acme.post("", json!({})).await.status, 422);
        let inputs = json!([{ "role": "first_frame", "upload": acme.upload(PNG).await }]);
        acme.wait(&acme.create_with("", json!({ "inputs": inputs })).await, "ready").await;
        let job = world.billed("").await;
        assert_eq!(
            (job.model.as_str(), &job.request["resolution"], job.request.get("prompt")),
            ("acme/stills/animate", &json!("auto"), None)
        );
        assert!(job.request["start"].is_string() && world.provider.requests("/acme/video").is_empty());
    });
}

#[test]
fn only_so_many_bytes_of_inline_files_are_on_their_way_at_once() {
    let policy = "classes.standard.inputs = ['text', 'image']\nplans.pro.max_active = 9\nmodels.polled = { inputs = ['text', 'image'], inline_images = true }";
    simulate(1, &[0], policy, async |world| {
        let acme = world.tenant("acme").await;
        let inputs =
            json!([{ "role": "first_frame", "upload": acme.upload(&[PNG, &vec![0; 9_900_000]].concat()).await }]);
        for number in 0..5 {
            world.provider.trouble("POST", Trouble::SlowReply(5000));
            acme.create_with(&number.to_string(), json!({ "inputs": inputs })).await;
        }
        sleep_ms(3000).await;
        assert_eq!(world.billed_prompts().len(), 4);
        sleep_ms(5000).await;
        assert_eq!(world.billed_prompts().len(), 5);
    });
}

#[test]
fn an_option_may_not_take_a_field_that_is_priced() {
    scenario("", async |world| {
        let refused = world.apply("version = 'v2'\nmodels.polled.options.length = { type = 'integer', min = 1, max = 99, field = 'duration' }").await;
        assert!(
            refused.text("detail").contains("the field `duration` of `length` is already in use"),
            "{}",
            refused.body
        );
    });
}
