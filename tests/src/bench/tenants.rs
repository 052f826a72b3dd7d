//! What the number of tenants does to the sweep and to the console.

use std::collections::BTreeMap;

use reelq_core::{Budget, Change, Duration, Money, PeriodKind, Tenant};

use super::measure;

/// What each of the console's pages reads.
const PAGES: [(&str, &[&str]); 11] = [
    ("overview", &["pools?limit=100", "waits?limit=100&intervals=true&last=1h", "review/count", "policy"]),
    ("review", &["review?limit=100"]),
    ("search", &["search?text=TENANT-5"]),
    ("tasks", &["tasks?limit=25"]),
    ("tasks of a user", &["tasks?limit=25&user=ann"]),
    ("tenants", &["tenants?limit=50&name="]),
    (
        "tenant",
        &[
            "tenants/tenant-0",
            "tenants/tenant-0/tasks?limit=10",
            "tenants/tenant-0/keys",
            "margins?by=model&days=30&tenant=tenant-0",
        ],
    ),
    ("ledger", &["tenants/tenant-0/ledger?newest_first=true&limit=50"]),
    ("margin", &["margins?by=model&days=30", "margins/tenants?days=30&limit=25"]),
    ("activity", &["activity?limit=50"]),
    ("keys and policy", &["keys", "policy/history?limit=25"]),
];

/// Read units for each page and for a sweep. Ten of the tenants have a hundred tasks each; the others are idle.
pub fn read_units(tenants: usize) -> BTreeMap<&'static str, f64> {
    measure(1, "", async |world| {
        world.renders_take(3_000_000, 3_000_000);
        world.fill(10, 100, world.chaos.now()).await;
        let budget = Budget { limit: Money::ZERO, period: PeriodKind::Month };
        for number in 10..tenants {
            let id = format!("user-{number}").parse().expect("a tenant id");
            let tenant = Tenant::new(id, "pro".parse().expect("a plan"), budget, world.chaos.now());
            let change = Change::of_terms(tenant.clone(), tenant.plan, budget, world.chaos.now());
            world.store().commit(&change).await.expect("calm");
        }
        // The first search of all completes the list of names.
        world.admin().get("/admin/v1/search?text=a").await;
        let mut units = BTreeMap::new();
        for (page, paths) in PAGES {
            let before = world.table.usage().read_units;
            for path in paths {
                world.admin().get(&format!("/admin/v1/{path}")).await;
            }
            units.insert(page, world.table.usage().read_units - before);
        }
        let before = world.table.usage().read_units;
        let engine = world.engine();
        engine.reconcile(engine.now() + Duration::seconds(50)).await.expect("calm");
        engine.metrics().await;
        units.insert("sweep", world.table.usage().read_units - before);
        units
    })
}
