//! Histograms of waits, by the minute and by the hour. They are statistics, written outside any transaction.

use reelq_core::{Duration, Instant, WaitHistogram};

use crate::error::StoreError;
use crate::keys::{self, key};
use crate::store::{Access, Store};
use crate::table::{Item, Range, Write};
use crate::writes::expire_after;

const BUCKET: &str = "b";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grain {
    Minute,
    Hour,
}

impl Grain {
    /// The longest window that it is kept for.
    pub const fn longest_window(self) -> Duration {
        match self {
            Self::Minute => Duration::hours(3),
            Self::Hour => Duration::days(31),
        }
    }

    /// Its partition, and the start of the interval that holds `at`.
    fn locate(self, at: Instant) -> (&'static str, Instant) {
        let (partition, millis) = match self {
            Self::Minute => (keys::WAITS_BY_MINUTE, 60_000),
            Self::Hour => (keys::WAITS_BY_HOUR, 3_600_000),
        };
        (partition, Instant::from_millis(at.millis() / millis * millis))
    }
}

impl<A: Access> Store<A> {
    /// Each interval since the one that holds `from`: its start, its cohort and its waits.
    pub async fn waits(
        &self,
        grain: Grain,
        from: Instant,
    ) -> Result<Vec<(Instant, String, WaitHistogram)>, StoreError> {
        let (partition, start) = grain.locate(from);
        let items = self.query(Range::of(partition).between(keys::time(start), "~".to_owned()), usize::MAX).await?;
        let read = |item: Item| {
            let (start, cohort) = item.key.sk.split_once('#')?;
            let buckets =
                item.counts(BUCKET).filter_map(|(bucket, count)| Some((bucket.parse().ok()?, count))).collect();
            Some((
                Instant::from_millis(start.parse().ok()?),
                cohort.to_owned(),
                WaitHistogram { buckets, expired: item.count("expired") },
            ))
        };
        Ok(items.rows.into_iter().filter_map(read).collect())
    }
}

impl Store {
    pub async fn add_waits(
        &self,
        grain: Grain,
        cohort: &str,
        at: Instant,
        waits: &WaitHistogram,
    ) -> Result<(), StoreError> {
        let (partition, start) = grain.locate(at);
        let counts = waits.buckets.iter().map(|(bucket, count)| (format!("{BUCKET}{bucket}"), i128::from(*count)));
        let counts = counts.chain([("expired".to_owned(), waits.expired.into())]);
        let expiry = expire_after(start + grain.longest_window() + Duration::days(1));
        let write = Write::add(key(partition, format!("{}#{cohort}", keys::time(start))), counts, [expiry]);
        self.write(Vec::from_iter(write)).await
    }
}
