//! Source images. reelq only ever hands out links to its own storage; it never fetches a client's URL.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectStoreExt};
use reelq_core::{
    Caller, Content, Duration, ImageType, Instant, Refusal, Ring, Role, Source, Target, Task, TenantId, Upload,
    UploadId, UserId, UserLimits,
};
use url::Url;

use crate::engine::{Engine, Patience, retry};
use crate::error::Error;

const UPLOAD_WITHIN: Duration = Duration::minutes(10);
/// A provider may queue a job before it fetches the image.
const PROVIDER_LINK_LIFE: Duration = Duration::hours(1);

/// Providers judge an image by its link's ending.
fn path(Upload { owner, id, content_type, has_ending, .. }: &Upload) -> Path {
    let ending = if *has_ending { format!(".{}", content_type.ending()) } else { String::new() };
    Path::from(format!("uploads/{owner}/{id}{ending}"))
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
        let user = caller.acting_for(user)?;
        let now = self.now();
        let id = UploadId::new(self.random().bytes());
        let owner = Upload::owner(&tenant.id, user.as_ref());
        let upload = Upload {
            id,
            owner,
            content_type,
            size,
            holds_rights,
            created_at: now,
            keep_until: now + policy.keep_results,
            has_ending: true,
        };
        upload.require_acceptable()?;
        tenant.require_not_suspended()?;
        if let (Some(limits), Some(user)) = (&policy.plan(&tenant.plan)?.user, &user) {
            retry!(self, Patience::REQUEST, self.count_upload(&tenant.id, user, limits).await)?;
        }
        retry!(self, Patience::REQUEST, self.store.save_upload(&upload).await)?;
        // A file that came after its record had gone would never be deleted.
        let life = UPLOAD_WITHIN.min(policy.keep_results);
        let link = self.ports.files.upload_link(&path(&upload), &upload, life).await?;
        Ok((upload, link, now + life))
    }

    async fn count_upload(&self, tenant: &TenantId, user: &UserId, limits: &UserLimits) -> Result<(), Error> {
        if limits.max_requests_per_minute.is_none() {
            return Ok(());
        }
        let now = self.now();
        limits.require_request(self.store.usage(tenant, user, now).await?)?;
        Ok(self.store.count_request(tenant, user, now, *limits).await?)
    }

    /// Checks each image's owner, statement, size and type. Returns until when all of them are kept.
    pub(crate) async fn check_sources(&self, owner: &str, sources: &[Source]) -> Result<Option<Instant>, Error> {
        let mut until = Vec::new();
        for Source { upload: id, .. } in sources {
            let unknown = || Refusal::Invalid(format!("This tenant and user have no upload `{id}`."));
            let upload = self.store.upload(owner, id).await?.ok_or_else(unknown)?;
            let file = self.read_upload(&upload, Some((0..Upload::SIGNATURE_BYTES).into())).await?;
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
        inline: bool,
    ) -> Result<Vec<(Role, Url)>, Error> {
        let owner = Upload::owner(&task.tenant, task.user.as_ref());
        let mut links = Vec::new();
        for Source { role, upload: id } in &content.sources {
            let upload = self.store.upload(&owner, id).await?;
            let link = match &upload {
                Some(upload) if inline && let Some(link) = self.data_url(upload).await? => link,
                Some(upload) => self.ports.files.link(&path(upload), PROVIDER_LINK_LIFE).await?,
                // It gets a dead link, so that the provider refuses this task and no other waits for it.
                None => self.ports.files.link(&format!("uploads/{owner}/{id}").into(), PROVIDER_LINK_LIFE).await?,
            };
            links.push((*role, link));
        }
        Ok(links)
    }

    async fn data_url(&self, upload: &Upload) -> Result<Option<Url>, Error> {
        let Some((_, bytes)) = self.read_upload(upload, None).await? else { return Ok(None) };
        Ok(format!("data:{};base64,{}", upload.content_type.mime(), BASE64_STANDARD.encode(bytes)).parse().ok())
    }

    /// The file's size, and the bytes in `range`. `None` if it is not there.
    async fn read_upload(&self, upload: &Upload, range: Option<GetRange>) -> Result<Option<(u64, Bytes)>, Error> {
        let read = async {
            let options = GetOptions { range, ..GetOptions::default() };
            let file = self.ports.files.objects().get_opts(&path(upload), options).await?;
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
        let target = Target::Upload { owner: upload.owner.clone(), id: upload.id.clone() };
        let upload = Upload { keep_until: Instant::default(), ..upload };
        retry!(self, Patience::REQUEST, self.store.save_upload(&upload).await)?;
        self.ring(vec![Ring { target, at: None }]).await;
        Ok(())
    }

    /// Deletes an upload's file if its time has come. The record outlasts the upload link, so that a file put late
    /// is deleted by a later sweep.
    pub(crate) async fn drop_upload(&self, owner: &str, id: &UploadId) -> Result<(), Error> {
        let Some(upload) = self.store.upload(owner, id).await?.filter(|upload| upload.keep_until <= self.now()) else {
            return Ok(());
        };
        let link_has_expired = self.now() > upload.created_at + UPLOAD_WITHIN + UPLOAD_WITHIN;
        self.delete_file(&path(&upload)).await?;
        if link_has_expired {
            self.store.delete_upload(owner, id).await?;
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
