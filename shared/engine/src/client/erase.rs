//! Deleting personal data on request. The ledger stays.

use reelq_core::internal::Intent;
use reelq_core::{Actor, Content, Draft, Duration, Instant, Task, TenantId, Upload, UserId};
use reelq_store::Scope;

use crate::deadline::Deadline;
use crate::engine::Engine;
use crate::error::Error;

const ERASE_TIME: Duration = Duration::seconds(10);
/// How many of a user's uploads are read for the latest time that one bears.
const UPLOADS_DATED: usize = 1000;

impl Engine {
    /// See [`Draft::erase`]. The archiver, which alone may delete files, does the deleting.
    pub async fn erase(&self, task: Task) -> Result<Task, Error> {
        let task = self.apply(task, Actor::Client, Draft::erase).await?;
        self.erase_sources(&task, &self.store.content(&task.id).await?).await?;
        Ok(task)
    }

    pub(crate) async fn erase_sources(&self, task: &Task, content: &Content) -> Result<(), Error> {
        for source in &content.sources {
            if let Some(upload) =
                self.store.upload(&Upload::owner(&task.tenant, task.user.as_ref()), &source.upload).await?
            {
                self.storage().erase_upload(upload).await?;
            }
        }
        Ok(())
    }

    /// Spares any that were made well after `asked_at`. False if time ran out.
    pub(crate) async fn erase_uploads(
        &self,
        owner: &str,
        asked_at: Option<Instant>,
        until: Deadline,
    ) -> Result<bool, Error> {
        let is_later = |upload: &Upload| {
            asked_at.is_some_and(|at| upload.created_at.is_ahead_of(at)) && !upload.created_at.is_ahead_of(self.now())
        };
        let mut after = None;
        loop {
            let page = self.store.uploads_page(owner, after.as_deref(), 100).await?;
            for upload in page.rows.into_iter().filter(|upload| !upload.is_erased() && !is_later(upload)) {
                self.storage().erase_upload(upload).await?;
                if until.has_passed() {
                    return Ok(false);
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(true);
            }
        }
    }

    /// Erases a user's tasks and uploads. Returns false if time ran out; the sweep then does the rest.
    pub async fn erase_user(&self, tenant: &TenantId, user: &UserId) -> Result<bool, Error> {
        let after = self.intents().top_of_list(tenant, Scope::User(user)).await?;
        // Our clock may have been set back since they were made.
        let uploads = self.store.uploads_page(&Upload::owner(tenant, Some(user)), None, UPLOADS_DATED).await?;
        let asked_at = uploads.rows.iter().map(|upload| upload.created_at).fold(self.now(), Instant::max);
        let intent =
            Intent::EraseUser { tenant: tenant.clone(), user: user.clone(), uploads_before: Some(asked_at), after };
        Ok(self.intents().carry_out(intent, Deadline::after(ERASE_TIME)).await?.is_none())
    }

    /// Carries an [`Intent::EraseUser`] on, and gives what is left of it.
    pub(crate) async fn go_on_erasing(
        &self,
        (tenant, user): (&TenantId, &UserId),
        uploads_before: Option<Instant>,
        mut after: Option<String>,
        until: Deadline,
    ) -> Result<Option<Intent>, Error> {
        let left = |uploads_before, after| {
            Some(Intent::EraseUser { tenant: tenant.clone(), user: user.clone(), uploads_before, after })
        };
        if uploads_before.is_some()
            && !self.erase_uploads(&Upload::owner(tenant, Some(user)), uploads_before, until).await?
        {
            return Ok(left(uploads_before, after));
        }
        while after.is_some() {
            if until.has_passed() {
                return Ok(left(None, after));
            }
            let page = self.store.tasks_of(tenant, Scope::User(user), after.as_deref(), 100).await?;
            for task in page.rows.into_iter().filter(|task| !task.erased) {
                let erased = self.erase(task).await?;
                if until.has_passed() {
                    return Ok(left(None, Some(erased.id.to_string())));
                }
            }
            after = page.next;
        }
        Ok(None)
    }
}
