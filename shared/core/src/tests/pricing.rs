//! What an order is sold for, and what it is expected to cost.

use super::*;

const OFFER: &str = r#"sizes = [
    { size = "720p", price = "1", price_per_second = "0.1", cost = "0.5", cost_per_second = "0.02" },
    { size = "480p", price_per_second = "0.05", cost_per_second = "0.01" },
    { size = "360p", price = "0.2" },
]
inputs = ["text", "image"]
options.audio = { type = "flag", price = "0.3", price_per_second = "0.01", cost = "0.04" }
options.hint = { type = "text", longest = 9 }
options.quality = { type = "choice", price = "0.002", choices = { plain = {}, pro = { price = "2", cost = "0.7" } } }
media.reference = { type = "image", field = "images[]", least = 1, most = 3, price = "0.06", cost = "0.005" }"#;

fn model() -> Model {
    let usual = "sizes = [{ size = \"720p\", price_per_second = \"0.1\" }]\nfallback = \"other\"";
    Policy::parse(&POLICY.replacen(usual, OFFER, 1)).unwrap().models.remove("video").unwrap()
}

fn extras(options: Value, files: Value) -> Extras {
    serde_json::from_value(json!({ "options": options, "files": files })).unwrap()
}

#[test]
fn a_price_and_a_cost_are_the_sums_of_their_parts() {
    let model = model();
    for (size, options, files, price, cost) in [
        (0, json!({}), json!({}), "1.5", Some("0.6")),
        (1, json!({}), json!({}), "0.25", Some("0.05")),
        (2, json!({ "audio": true }), json!({}), "0.55", None),
        (0, json!({ "audio": false }), json!({}), "1.5", Some("0.6")),
        (0, json!({ "audio": true }), json!({}), "1.85", Some("0.64")),
        // With no cost of its own, the option is taken to cost its price.
        (0, json!({ "quality": "plain" }), json!({}), "1.502", Some("0.602")),
        (0, json!({ "quality": "pro" }), json!({}), "3.502", Some("1.302")),
        (0, json!({ "audio": true }), json!({ "reference": 2 }), "1.97", Some("0.65")),
    ] {
        let extras = extras(options, files);
        let expected = Amounts { price: money(price), cost: cost.map(money) };
        assert_eq!(model.amounts(&model.sizes[size], 5, &extras), expected, "{extras:?}");
    }
}

#[test]
fn the_dearest_video_is_the_longest_with_every_option_and_file() {
    // The first size for ten seconds, audio, the better quality and three references.
    assert_eq!(model().dearest_cost(), Some(money("0.7") + money("0.04") + money("0.702") + money("0.015")));
}

#[test]
fn a_model_takes_only_its_own_options_and_files_in_their_bounds() {
    let model = model();
    assert!(model.takes_extras(&extras(json!({ "audio": true }), json!({ "reference": 3, "first_frame": 1 }))));
    for (options, files) in [
        (json!({ "audio": 1 }), json!({ "reference": 1 })),
        (json!({ "seed": 1 }), json!({ "reference": 1 })),
        (json!({}), json!({})),
        (json!({}), json!({ "reference": 4 })),
        (json!({}), json!({ "reference": 1, "voice": 1 })),
    ] {
        let extras = extras(options, files);
        assert!(!model.takes_extras(&extras), "{extras:?}");
    }
}

#[test]
fn only_a_first_frame_makes_an_order_one_with_an_image() {
    assert!(extras(json!({}), json!({ "first_frame": 1 })).has_image());
    assert!(!extras(json!({}), json!({ "reference": 1 })).has_image());
}

#[test]
fn a_text_option_gets_its_value_back_from_the_content() {
    let content =
        serde_json::from_value(json!({ "prompt": "a cat", "metadata": {}, "texts": { "hint": "rain" } })).unwrap();
    let options = extras(json!({ "audio": true, "hint": "" }), json!({})).options_with(&content);
    assert_eq!(json!(options), json!({ "audio": true, "hint": "rain" }));
}
