//! Made-up customers for the demo, so that the console has something to show.

use reelq_core::{Budget, Caller, Duration, Money, PeriodKind};
use reelq_engine::Engine;
use serde_json::json;

/// Each tenant's plan, and the features that it orders.
const TENANTS: [(&str, &str, &[&str]); 5] = [
    ("ad-studio", "pro", &["generate", "generate", "preview"]),
    ("catalogue", "pro", &["bulk"]),
    ("newsroom", "pro", &["preview", "generate"]),
    ("storyboards", "pro", &["preview", "generate", "bulk"]),
    ("trial", "free", &["generate"]),
];
const PROMPTS: [&str; 4] =
    ["A paper boat in the rain", "A lighthouse at dusk", "Trainers on a turntable", "A fox in fresh snow"];

/// Orders for ever, in waves that now and then outrun the pools.
pub async fn run(engine: Engine) -> anyhow::Result<()> {
    for (number, (name, plan, _)) in (1..).zip(TENANTS) {
        let budget = Budget { limit: Money::from_millionths(500_000_000).times(number), period: PeriodKind::Day };
        engine.put_tenant(&name.parse()?, &plan.parse()?, budget).await?;
    }
    let mut random = fastrand::Rng::new();
    loop {
        let (tenant, _, features) = TENANTS[random.usize(..TENANTS.len())];
        let trouble = match random.u32(..150) {
            0 => " [lose]",
            1..6 => " [fail]",
            _ => "",
        };
        let order = serde_json::from_value(json!({
            "model": random.choice(["kling", "kling", "wan"]),
            "feature": random.choice(features),
            "prompt": format!("{}{trouble}", PROMPTS[random.usize(..PROMPTS.len())]),
        }))?;
        let caller = Caller { tenant: tenant.parse()?, user: None, features: None };
        // A refusal, such as for too many waiting tasks, is part of the show.
        _ = engine.admit(&caller, &order, &random.u128(..).to_string()).await;
        let is_rush = engine.now().seconds() % 150 < 45;
        tokio::time::sleep(Duration::from_millis(random.u64(..if is_rush { 230 } else { 700 })).std()).await;
    }
}
