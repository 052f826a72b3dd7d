//! What a release stored must open, whole, in every later one. `tests/fixtures` has a data folder from each format,
//! with what its release answered. Never change one: a new format gets a new folder.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use reelq_core::Duration;
use reelq_sandbox::CLIP;
use reelq_tests::{ADMIN_KEY, PNG, PROVIDER_KEY, Server, sleep_ms};
use serde_json::{Value, json};

/// No deadline passes for ten years, so each task stays in its state.
const POLICY: &str = r#"
    keep_results = "3650d"
    keep_tasks = "3650d"
    classes.standard = { start_within = "3650d", finish_within = "3650d", inputs = ["text", "image"] }
    plans.pro = { max_active = 2, user = { max_unfinished = 9 } }
    pools.polled = { poll_every = "100ms", longest_render = "3650d", give_up_after = "3650d" }
    models.polled.inputs = ["text", "image"]
"#;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn copy_folder(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

/// Every field that was there must be there still. A poll moves `updated_at`, and words for people may improve.
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "updated_at" | "message"));
            kept.for_each(|(name, then)| assert_keeps(&now[name], then, &format!("{path}/{name}")));
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, then)| assert_keeps(&now[index], then, &format!("{path}/{index}")));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

async fn read(server: &Server, key: &str, path: &str) -> Value {
    server.get(path, if path.starts_with("/admin") { ADMIN_KEY } else { key }).await
}

#[tokio::test]
async fn each_released_data_folder_opens_whole_and_works() {
    let folders = Vec::from_iter(fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(!folders.is_empty());
    for fixture in folders {
        // The folder's own provider is gone. Without its key, nothing calls it.
        let later =
            "version = 'later'\nplans.pro.max_active = 2\npools.polled.secret = 'later'\npools.hooked.secret = 'later'";
        let server = Server::new(later, Duration::default()).await;
        copy_folder(&fixture.join("data"), &server.folder.path().join("reelq-data"));
        let mut command = server.command();
        command.env_remove("MOCK_API_KEY").env("LATER_API_KEY", PROVIDER_KEY);
        let _process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let then: Value = serde_json::from_slice(&std::fs::read(fixture.join("answers.json")).unwrap()).unwrap();
        let key = then["key"].as_str().unwrap();
        for (path, answer) in then["answers"].as_object().unwrap() {
            assert_keeps(&read(&server, key, path).await, answer, path);
        }

        let tasks = then["answers"]["/v1/tasks"]["data"].as_array().unwrap();
        for (id, state) in tasks.iter().map(|task| (task["id"].as_str().unwrap(), task["state"].as_str().unwrap())) {
            let (path, token, body) = match state {
                "accepted" | "queued" => (format!("/v1/tasks/{id}/cancel"), key, Value::Null),
                "checking" => {
                    (format!("/admin/v1/tasks/{id}/resolve"), ADMIN_KEY, json!({ "action": "release", "note": "old" }))
                }
                "ready" => {
                    assert!(
                        server.download(key, id).await.send().await.unwrap().bytes().await.unwrap().starts_with(CLIP)
                    );
                    continue;
                }
                _ => continue,
            };
            assert_eq!(server.call("POST", &path, token, "", body).await["cost"]["held"], "0.00", "{path}");
        }
        let repeated = server.create(key, "polled", "submitted [slow]").await;
        assert!(tasks.iter().any(|task| task["id"] == repeated), "an idempotency key was forgotten");
        assert_eq!(server.settled(key, &server.create(key, "polled", "new").await).await["state"], "ready");
        assert_eq!(server.get("/admin/v1/audit", ADMIN_KEY).await["ok"], true);
    }
}

/// Run it once for each new format: `cargo test --workspace --test all write_a_new_fixture -- --ignored`.
#[tokio::test]
#[ignore = "it writes tests/fixtures/new"]
async fn write_a_new_fixture() {
    let server = Server::new(POLICY, Duration::default()).await;
    let mut process = server.start().await;
    let key = &server.tenant("acme").await;
    let post = async |path: &str, token: &str, body| server.call("POST", path, token, "first", body).await;
    post("/admin/v1/tenants/acme/credits", ADMIN_KEY, json!({ "amount": "5", "reference": "invoice 1" })).await;
    let image = json!({ "content_type": "image/png", "size_bytes": PNG.len(), "holds_rights": true, "user": "ann" });
    let upload = post("/v1/uploads", key, image).await;
    server.http.put(upload["url"].as_str().unwrap()).body(PNG).send().await.unwrap().error_for_status().unwrap();
    let order = json!({
        "model": "polled", "prompt": "ready", "user": "ann", "batch": "catalogue", "metadata": { "sku": "17" },
        "inputs": [{ "role": "first_frame", "upload": upload["id"] }],
    });
    server.settled(key, post("/v1/tasks", key, order).await["id"].as_str().unwrap()).await;
    for prompt in
        ["failed [fail]", "checking [lose]", "submitted [slow]", "queued", "queued too", "accepted", "cancelled"]
    {
        let id = server.create(key, "polled", prompt).await;
        sleep_ms(1000).await;
        if prompt == "cancelled" {
            post(&format!("/v1/tasks/{id}/cancel"), key, Value::Null).await;
        }
    }
    server.call("PUT", "/v1/webhook", key, "", json!({ "url": format!("{}/hook", server.url) })).await;
    post("/admin/v1/pools/hooked/pause", ADMIN_KEY, Value::Null).await;

    let tasks = server.get("/v1/tasks", key).await["data"].as_array().unwrap().clone();
    assert_eq!(std::collections::BTreeSet::from_iter(tasks.iter().map(|task| task["state"].as_str())).len(), 7);
    let journals = tasks.iter().map(|task| format!("/v1/tasks/{}/events", task["id"].as_str().unwrap()));
    let lists = "/v1/tasks /v1/tasks?user=ann /v1/batches/catalogue /v1/budget /v1/webhook /admin/v1/review
        /admin/v1/tenants/acme/ledger /admin/v1/tenants/acme/keys /admin/v1/tenants/acme/tasks";
    let mut answers = serde_json::Map::new();
    for path in lists.split_whitespace().map(str::to_owned).chain(journals) {
        answers.insert(path.clone(), read(&server, key, &path).await);
        assert!(answers[&path]["code"].is_null(), "{path}: {}", answers[&path]);
    }
    std::process::Command::new("kill").arg(process.id().unwrap().to_string()).status().unwrap();
    process.wait().await.unwrap();
    let new = fixtures().join("new");
    std::fs::create_dir_all(&new).unwrap();
    copy_folder(&server.folder.path().join("reelq-data"), &new.join("data"));
    std::fs::write(new.join("answers.json"), format!("{:#}\n", json!({ "key": key, "answers": answers }))).unwrap();
}

#[tokio::test]
async fn a_kill_at_any_point_of_the_migration_loses_nothing_and_the_first_release_then_refuses_the_table() {
    let server = Server::new("", Duration::default()).await;
    let data = server.folder.path().join("reelq-data");
    copy_folder(&fixtures().join("format-1/data"), &data);
    let table = data.join("table.sqlite");
    let count = |path: &Path, name: &str| -> u64 {
        let sql = format!("SELECT count(*) FROM {name} WHERE pk LIKE '%PADDING'");
        rusqlite::Connection::open(path).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
    };
    // Its last items are still in the log, as after a crash.
    let old = rusqlite::Connection::open(&table).unwrap();
    old.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    let pad = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO reelq (pk, sk, item_json, item_size)
        SELECT 'S:PADDING', 'S:' || i, json_object('pk', json_object('S', 'PADDING'), 'sk', json_object('S', '' || i)), 1 FROM n";
    old.execute_batch(pad).unwrap();
    drop(old);

    let mut kills_within = 0;
    for wait_ms in (0..).step_by(4) {
        let mut process = server.command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        sleep_ms(wait_ms).await;
        assert!(process.try_wait().unwrap().is_none(), "it refused what a kill had left");
        process.kill().await.unwrap();
        let is_within = data.join("table.upgrading").exists();
        kills_within += u32::from(is_within);
        if data.join("table.before-upgrade").exists() && !is_within {
            break;
        }
    }
    assert!(kills_within > 0);
    assert_eq!([count(&table, "items"), count(&data.join("table.before-upgrade"), "reelq")], [5000, 5000]);
    let first_release = dynoxide::Database::new(table.to_str().unwrap());
    assert!(!first_release.is_ok_and(|database| database.list_tables(Default::default()).is_ok()));
}
