//! Fitting the stack to the account's Lambda quota, which is 10 copies of all functions together in a new account.

use std::collections::BTreeMap;

use anyhow::Context;

use super::Options;

/// The template's defaults are for this.
const USUAL_QUOTA: u64 = 1000;
/// The parameter in which the stack remembers what it was last fitted to.
const FITTED_TO: &str = "LambdaQuota";
const WORKERS: &str = "WorkerConcurrency";

/// The three queues' workers take three fifths at most, which leaves the rest to clients, callbacks and the sweep.
/// The gateway then turns a flood away with 429, before Lambda does with an error.
fn settings(quota: u64) -> [(&'static str, u64); 3] {
    [
        (WORKERS, (quota / 5).clamp(2, 100)),
        ("RequestsPerSecond", (2 * quota).clamp(10, 200)),
        ("RequestBurst", (5 * quota).clamp(10, 1000)),
    ]
}

impl Options {
    /// The parameters to set. One that the operator has set, now or earlier, is left alone.
    pub(super) fn fit_to_quota(&self, deployed: &BTreeMap<String, String>) -> anyhow::Result<BTreeMap<String, String>> {
        let account = self.aws(&["lambda", "get-account-settings"])?.unwrap_or_default();
        let quota =
            account["AccountLimit"]["UnreservedConcurrentExecutions"].as_u64().context("AWS gave no Lambda quota")?;
        let earlier = |name: &str| deployed.get(name)?.parse::<u64>().ok();
        let chosen_then = settings(earlier(FITTED_TO).unwrap_or(USUAL_QUOTA));
        let mut parameters = BTreeMap::from([(FITTED_TO.to_owned(), quota.to_string())]);
        for ((name, now), (_, then)) in settings(quota).into_iter().zip(chosen_then) {
            let given =
                self.parameters.iter().rfind(|(given, _)| given == name).and_then(|(_, value)| value.parse().ok());
            let value = given.or(earlier(name).filter(|value| *value != then)).unwrap_or(now);
            if name == WORKERS && 3 * value >= quota {
                eprintln!(
                    "warning: with {WORKERS}={value}, the workers can take all {quota} of the account's Lambda quota"
                );
            }
            parameters.insert(name.to_owned(), value.to_string());
        }
        if settings(quota) != settings(USUAL_QUOTA) {
            eprintln!(
                "This account may run {quota} Lambda functions at once, so {WORKERS} is {}. For real traffic, ask for more \
                 and deploy again:\n  aws service-quotas request-service-quota-increase --service-code lambda \
                 --quota-code L-B99A9384 --desired-value 1001{}",
                parameters[WORKERS],
                self.region_flag()
            );
        }
        Ok(parameters)
    }
}
