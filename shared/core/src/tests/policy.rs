use super::*;

#[test]
fn each_mistake_is_reported_with_its_line_and_cause() {
    for (right, wrong, expected) in [
        ("max_active = 2", "max_actve = 2", "line 11: plans.pro.max_actve: unknown field `max_actve`"),
        ("max_active = 2", "max_active = 0", "line 11: plans.pro.max_active: must be at least 1"),
        ("owner = \"tests\"\n", "", "line 4: classes.standard: missing field `owner`"),
        ("\"100s\"", "\"soon\"", "line 7: classes.standard.start_within: \"soon\" is not a duration"),
        (
            "generate = \"standard\"",
            "generate = \"std\"",
            "line 13: plans.pro.features.generate: there is no class `std`",
        ),
        ("provider.test", "provider.test/v1", "line 16: pools.main.base_url: must be an origin"),
        (
            "secret = \"main\"",
            "secret = \"sk-AbCdEf0123456789AbCdEf0123456789\"",
            "line 17: pools.main.secret: the name of a secret",
        ),
        (
            "\"other\"\nseconds = [5, 10]",
            "\"other\"\nseconds = [5]",
            "line 32: models.video.fallback: `other` does not take every length",
        ),
        ("slots = 9", "slots = 9 9", "line 18: "),
        (
            "fallback =",
            "options.seed = { type = 'integer', min = 0 }\nfallback =",
            "line 32: models.video.options.seed: an option of this type needs `max`",
        ),
        (
            "fallback =",
            "options.audio = { type = 'flag', default = 'no' }\nfallback =",
            "line 32: models.video.options.audio: `default` must be true or false",
        ),
        (
            "fallback =",
            "media.reference = { type = 'image', most = 2 }\nfallback =",
            "line 32: models.video.media.reference: several files need",
        ),
    ] {
        let complaint = Policy::parse(&POLICY.replacen(right, wrong, 1)).unwrap_err().to_string();
        assert!(complaint.starts_with(expected) && !complaint.contains("sk-"), "{complaint}");
    }
}

#[test]
fn a_file_saved_on_windows_means_the_same_and_survives_storage() {
    let policy = Policy::parse(POLICY).unwrap();
    assert_eq!(Policy::parse(&format!("\u{feff}{}", POLICY.replace('\n', "\r\n"))).unwrap(), policy);
    assert_eq!(serde_json::from_value::<Policy>(json!(policy)).unwrap(), policy);
}

#[test]
fn nesting_past_the_limit_is_refused_however_it_is_written() {
    let path = |parts: usize| vec!["a"; parts].join(".");
    // `models.other.extra` is three deep.
    let forms = |depth: usize| {
        [
            format!("extra.{} = 1.5", path(depth - 3)),
            format!("extra = {{ b = [1.5, 2.5], {} = {{ {} = 1 }} }}", path(6), path(depth - 9)),
            format!("extra.a = {}1{}", "[".repeat(depth - 4), "]".repeat(depth - 4)),
            format!("[models.other.extra.{}]\na = 1", path(depth - 4)),
            format!("fields.size = '{}'", path(depth)),
        ]
    };
    for form in forms(16) {
        let policy = Policy::parse(&format!("{POLICY}{form}")).unwrap();
        assert_eq!(serde_json::from_str::<Policy>(&json!(policy).to_string()).unwrap(), policy);
    }
    let abyss = format!("extra = {}1{}", format!("{{ {} = ", path(70)).repeat(70), "}".repeat(70));
    for form in forms(17).into_iter().chain([abyss]) {
        let complaint = Policy::parse(&format!("{POLICY}{form}")).unwrap_err().to_string();
        assert!(complaint.starts_with("line ") && complaint.contains("16"), "{complaint}");
    }
}
