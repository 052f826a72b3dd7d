//! The latest restore, and the jobs that were made after its backup.

use reelq_core::{Duration, JobSinceBackup, Restore};

use crate::error::StoreError;
use crate::format::new_in_format_2;
use crate::keys::{self, key};
use crate::store::{Access, Store};
use crate::table::{Item, MOST_WRITES, Range, Write};

const JOBS_KEPT: Duration = Duration::days(400);

new_in_format_2!(Restore, JobSinceBackup);

/// The item that marks a table as restored. It must be there before any function opens the table.
pub fn restore_mark(restore: &Restore) -> Item {
    Item::document(keys::restore(), restore)
}

impl<A: Access> Store<A> {
    pub async fn restore(&self) -> Result<Option<Restore>, StoreError> {
        self.document(keys::restore()).await
    }

    /// Each account's list is read up to a thousand jobs, which bounds these.
    pub async fn jobs_since_backup(&self, restore: &Restore) -> Result<Vec<JobSinceBackup>, StoreError> {
        self.documents(Range::of(keys::jobs_since_backup(restore))).await
    }
}

impl Store {
    pub async fn save_restore(&self, restore: &Restore) -> Result<(), StoreError> {
        self.write(vec![Write::put(restore_mark(restore))]).await
    }

    pub async fn save_jobs_since_backup(&self, restore: &Restore, jobs: &[JobSinceBackup]) -> Result<(), StoreError> {
        let item = |job: &JobSinceBackup| {
            Item::document(key(keys::jobs_since_backup(restore), reelq_core::digest(&[&job.name])), job)
        };
        for some in jobs.chunks(MOST_WRITES) {
            let items = some.iter().map(|job| item(job).expiring(restore.restored_at + JOBS_KEPT));
            self.write(items.map(Write::put).collect()).await?;
        }
        Ok(())
    }
}
