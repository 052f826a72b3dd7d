//! Waits from admission to first submit, as histograms: they add up, and their size does not grow with the tasks.

use std::collections::BTreeMap;

use crate::time::Duration;

/// Each bucket is this much wider than the last, so a reported wait is at most 5% too long.
const GROWTH: f64 = 1.05;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WaitHistogram {
    pub buckets: BTreeMap<u16, u64>,
    pub expired: u64,
}

impl WaitHistogram {
    pub fn of(wait: Duration) -> Self {
        let bucket = (wait.millis().max(1) as f64).log(GROWTH).ceil() as u16;
        Self { buckets: [(bucket, 1)].into(), expired: 0 }
    }

    pub fn merge(&mut self, other: &Self) {
        other.buckets.iter().for_each(|(bucket, count)| *self.buckets.entry(*bucket).or_default() += count);
        self.expired += other.expired;
    }

    pub fn count(&self) -> u64 {
        self.buckets.values().sum()
    }

    /// The wait that `share` of the tasks did not exceed. `None` if no task has started.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let wanted = (self.count() as f64 * share).ceil() as u64;
        let mut seen = 0;
        let (bucket, _) = self.buckets.iter().find(|(_, count)| {
            seen += **count;
            seen >= wanted
        })?;
        Some(Duration::from_millis(GROWTH.powi((*bucket).into()) as u64))
    }
}
