//! Who did what.

use reelq_store::{Activity, Page, StoreError};

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;
use crate::paging::read_sizes;

/// Whether a request changed anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Changed,
    AlreadySo,
}

impl Effect {
    /// Passes a write's result on. One that did not lose a race may stand, so a retry that then finds its work done
    /// has done it.
    pub(crate) fn note(&mut self, written: Result<(), Error>) -> Result<(), Error> {
        if !matches!(written, Err(Error::Store(StoreError::Raced))) {
            *self = Self::Changed;
        }
        written
    }

    pub(crate) fn changed_if(changed: bool) -> Self {
        if changed { Self::Changed } else { Self::AlreadySo }
    }
}

impl Engine {
    pub async fn record_activity(&self, activity: &Activity) -> Result<(), Error> {
        retry!(self, Patience::BRIEF, self.store.save_activity(activity).await)
    }

    /// Newest first. A page can be short, or empty, and still have a `next`.
    pub async fn find_activity(
        &self,
        is_wanted: impl Fn(&Activity) -> bool,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Activity>, Error> {
        let mut page = Page { rows: Vec::new(), next: after.map(str::to_owned) };
        for size in read_sizes(limit) {
            let read = self.store.activity(page.next.as_deref(), size).await?;
            if page.fill(read, limit, &is_wanted, Activity::id) {
                break;
            }
        }
        Ok(page)
    }
}
