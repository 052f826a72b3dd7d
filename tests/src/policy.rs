//! The policy that tests start from.

const BASE: &str = r#"
version = "v1"

[classes]
interactive = { owner = "tests", base = 50, max_unfinished = 1000000 }
standard = { owner = "tests", base = 25, max_unfinished = 1000000 }
batch = { owner = "tests", max_unfinished = 1000000 }

[plans]
free = { max_active = 1, max_waiting = 3, features = { generate = "batch" } }
pro = { max_active = 4, max_waiting = 1000000, features = { preview = "interactive", generate = "standard", bulk = "batch" } }

[pools]
polled = { provider = "russiaapi", base_url = "https://gateway.test", secret = "mock", slots = 10, submit_timeout = "10s", poll_every = "2s", retry_max = "20s", longest_render = "3m" }
hooked = { provider = "replicate", base_url = "https://replicate.test", secret = "mock", account_id = "sandbox-user", slots = 10, submit_timeout = "10s", poll_every = "2s", retry_max = "20s", longest_render = "3m" }

[models]
polled = { pool = "polled", provider_model = "kling-v1-6", seconds = [5, 10], sizes = [{ size = "1280x720", price_per_second = "0.05" }] }
hooked = { pool = "hooked", provider_model = "acme/video", seconds = [5, 10], sizes = [{ size = "1280x720", price_per_second = "0.05" }] }
"#;

/// The base policy with `changes`, which are TOML with dotted keys, laid over it. `accounts` replace a `secret`.
pub fn with(changes: &str) -> String {
    let mut policy: toml::Table = BASE.parse().expect("the base policy is TOML");
    overlay(&mut policy, changes.parse().expect("the changes are TOML"));
    for pool in policy["pools"]
        .as_table_mut()
        .into_iter()
        .flat_map(|pools| pools.iter_mut())
        .filter_map(|(_, pool)| pool.as_table_mut())
    {
        if pool.contains_key("accounts") {
            pool.remove("secret");
        }
    }
    policy.to_string()
}

fn overlay(table: &mut toml::Table, changes: toml::Table) {
    for (name, change) in changes {
        match (table.get_mut(&name), change) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(change)) => overlay(inner, change),
            (_, change) => _ = table.insert(name, change),
        }
    }
}
