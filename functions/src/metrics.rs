//! A sweep's report in CloudWatch's embedded metric format.

use reelq_core::Instant;
use reelq_engine::{PoolReport, Report};
use serde_json::{Value, json};

/// One line for the stack, and one for each pool. Alarms watch the stack's, since pools come and go with the policy.
pub fn lines(report: &Report, stack: &str, now: Instant) -> Vec<Value> {
    let pools = || report.pools.values();
    let oldest = |pool: &PoolReport| pool.oldest_wait.as_seconds();
    let whole = [
        ("Sweeps", "Count", 1.0),
        ("OldestWait", "Seconds", pools().map(oldest).fold(0.0, f64::max)),
        ("UnderReview", "Count", report.under_review as f64),
        ("PausedPools", "Count", pools().filter(|pool| pool.paused).count() as f64),
        ("LateCopies", "Count", report.late_copies as f64),
    ];
    let by_pool = report.pools.iter().map(|(name, pool)| {
        let figures = [("BusySlots", "Count", pool.busy_slots as f64), ("InLine", "Count", pool.in_line as f64)];
        line(&[("Stack", stack), ("Pool", name.as_str())], &figures, now)
    });
    [line(&[("Stack", stack)], &whole, now)].into_iter().chain(by_pool).collect()
}

fn line(dimensions: &[(&str, &str)], figures: &[(&str, &str, f64)], now: Instant) -> Value {
    let names: Vec<_> = dimensions.iter().map(|(name, _)| name).collect();
    let metrics: Vec<_> = figures.iter().map(|(name, unit, _)| json!({ "Name": name, "Unit": unit })).collect();
    let directive = json!({ "Namespace": "reelq", "Dimensions": [names], "Metrics": metrics });
    let mut line = json!({ "_aws": { "Timestamp": now.millis(), "CloudWatchMetrics": [directive] } });
    dimensions.iter().for_each(|(name, value)| line[name] = json!(value));
    figures.iter().for_each(|(name, _, value)| line[name] = json!(value));
    line
}
