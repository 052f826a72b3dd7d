//! Source images. reelq only ever hands out links to its own storage; it never fetches a client's URL.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectStoreExt};
use reelq_core::{
    Caller, Content, Duration, ImageType, Instant, Pool, Refusal, Ring, Role, Source, Target, Task, TenantId, Upload,
    UploadId, UserId, UserLimits,
};
use reelq_providers::abilities;
use url::Url;

use crate::retry::{Patience, persist};
use crate::{Engine, Error};

const UPLOAD_WITHIN: Duration = Duration::minutes(10);
/// A provider may queue a job before it fetches the image.
const PROVIDER_LINK_LIFE: Duration = Duration::hours(1);

pub(crate) fn path(owner: &str, id: &UploadId) -> Path {
    Path::from(format!("uploads/{owner}/{id}"))
}

impl Engine {
    /// Records an upload, and gives the link at which its file can be put once, and that link's expiry.
    pub async fn create_upload(
        &self,
        caller: &Caller,
        user: Option<&UserId>,
        (content_type, size): (ImageType, u64),
        holds_rights: bool,
    ) -> Result<(Upload, Url, Instant), Error> {
        let (policy, tenant) = futures::try_join!(self.current_policy(), self.tenant(&caller.tenant))?;
        let (user, now) = (caller.acting_for(user)?, self.now());
        let (id, owner) = (UploadId::new(self.random().bytes()), Upload::owner(&tenant.id, user.as_ref()));
        let upload = Upload {
            id,
            owner,
            content_type,
            size,
            holds_rights,
            created_at: now,
            keep_until: now + policy.keep_results,
        };
        upload.require_acceptable()?;
        tenant.require_not_suspended()?;
        if let (Some(limits), Some(user)) = (&policy.plan(&tenant.plan)?.user, &user) {
            persist!(self, Patience::REQUEST, self.count_upload(&tenant.id, user, limits).await)?;
        }
        persist!(self, Patience::REQUEST, self.store().save_upload(&upload).await)?;
        // A file that came after its record had gone would never be deleted.
        let life = UPLOAD_WITHIN.min(policy.keep_results);
        let link = self.ports.files.upload_link(&path(&upload.owner, &upload.id), &upload, life).await?;
        Ok((upload, link, now + life))
    }

    async fn count_upload(&self, tenant: &TenantId, user: &UserId, limits: &UserLimits) -> Result<(), Error> {
        let (Some(_), now) = (limits.max_requests_per_minute, self.now()) else { return Ok(()) };
        limits.require_request(self.store().usage(tenant, user, now).await?)?;
        Ok(self.store().count_request(tenant, user, now, *limits).await?)
    }

    /// Checks each image's owner, statement, size and type. Returns until when all of them are kept.
    pub(crate) async fn check_sources(&self, owner: &str, sources: &[Source]) -> Result<Option<Instant>, Error> {
        let mut until = Vec::new();
        for Source { upload: id, .. } in sources {
            let unknown = || Refusal::Invalid(format!("This tenant and user have no upload `{id}`."));
            let upload = self.store().upload(owner, id).await?.ok_or_else(unknown)?;
            let file = self.read_upload(owner, id, Some((0..Upload::SIGNATURE_BYTES).into())).await?;
            upload.require_usable(file.as_ref().map(|(size, start)| (*size, &start[..])), self.now())?;
            until.push(upload.keep_until);
        }
        Ok(until.into_iter().min())
    }

    /// Short-lived links for the provider, or the images themselves if it cannot open our links.
    pub(crate) async fn source_images(
        &self,
        task: &Task,
        content: &Content,
        pool: &Pool,
    ) -> Result<Vec<(Role, Url)>, Error> {
        let (owner, mut links) = (Upload::owner(&task.tenant, task.user.as_ref()), Vec::new());
        for Source { role, upload } in &content.sources {
            let inline =
                if abilities(pool.provider).needs_inline_images { self.data_url(&owner, upload).await? } else { None };
            // An image that is gone gets a dead link, so that the provider refuses this task and no other waits for it.
            let link = match inline {
                Some(link) => link,
                None => self.ports.files.link(&path(&owner, upload), PROVIDER_LINK_LIFE).await?,
            };
            links.push((*role, link));
        }
        Ok(links)
    }

    async fn data_url(&self, owner: &str, id: &UploadId) -> Result<Option<Url>, Error> {
        let (upload, file) = (self.store().upload(owner, id).await?, self.read_upload(owner, id, None).await?);
        let Some((upload, (_, bytes))) = upload.zip(file) else { return Ok(None) };
        Ok(format!("data:{};base64,{}", upload.content_type.mime(), BASE64_STANDARD.encode(bytes)).parse().ok())
    }

    /// The file's size, and the bytes in `range`. `None` if it is not there.
    async fn read_upload(
        &self,
        owner: &str,
        id: &UploadId,
        range: Option<GetRange>,
    ) -> Result<Option<(u64, Bytes)>, Error> {
        let read = async {
            let options = GetOptions { range, ..GetOptions::default() };
            let file = self.ports.files.objects().get_opts(&path(owner, id), options).await?;
            Ok((file.meta.size, file.bytes().await?))
        };
        match read.await {
            Ok(file) => Ok(Some(file)),
            // Without the right to list the bucket, S3 answers 403 for a missing key.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(Error::Unavailable(format!("an upload could not be read: {error}"))),
        }
    }

    /// Makes an upload unusable at once, and has the archiver delete it.
    pub(crate) async fn erase_upload(&self, upload: Upload) -> Result<(), Error> {
        let (upload, target) = (
            Upload { keep_until: Instant::default(), ..upload.clone() },
            Target::Upload { owner: upload.owner, id: upload.id },
        );
        persist!(self, Patience::REQUEST, self.store().save_upload(&upload).await)?;
        self.ring(vec![Ring { target, at: None }]).await;
        Ok(())
    }

    /// Deletes an upload's file if its time has come. The record outlasts the upload link, so that a file put late
    /// is deleted by a later sweep.
    pub(crate) async fn drop_upload(&self, owner: &str, id: &UploadId) -> Result<(), Error> {
        let Some(upload) = self.store().upload(owner, id).await?.filter(|upload| upload.keep_until <= self.now())
        else {
            return Ok(());
        };
        let link_has_expired = self.now() > upload.created_at + UPLOAD_WITHIN + UPLOAD_WITHIN;
        self.delete_file(&path(owner, id)).await?;
        if link_has_expired {
            self.store().delete_upload(owner, id).await?;
        }
        Ok(())
    }

    pub(crate) async fn delete_file(&self, path: &Path) -> Result<(), Error> {
        match self.ports.files.objects().delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(Error::Unavailable(format!("a file could not be deleted: {error}"))),
        }
    }
}
