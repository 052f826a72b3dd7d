//! An order's files, at admission and at the submit. reelq only ever hands out links to its own storage; it never
//! fetches a client's URL.

use base64::Engine as _;
use std::collections::BTreeMap;
use std::ops::Range;

use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use object_store::GetOptions;
use object_store::path::Path;
use reelq_core::{
    Caller, Content, Duration, Instant, MediaKind, Order, Refusal, Role, Source, SourceFile, SourceFiles, Task, TaskId,
    Upload, UploadId, VideoType,
};
use url::Url;

use super::uploads::upload_path;
use super::videos::video_path_for;
use crate::engine::{Engine, INLINE_SOURCE_BYTES};
use crate::error::Error;

/// A provider may queue a job before it fetches the file.
const PROVIDER_LINK_LIFE: Duration = Duration::hours(1);

/// Files that have not been uploaded yet, for a quote.
pub type PlannedUploads = BTreeMap<UploadId, SourceFile>;

/// What a submit names its files by.
pub(crate) struct SourceLinks {
    pub links: Vec<(Role, Url)>,
    /// Held while the files themselves are among those.
    _memory: tokio::sync::OwnedSemaphorePermit,
}

/// Where a source is, and if it is still there, its type and size.
struct Stored {
    path: Path,
    about: Option<(&'static str, u64)>,
}

impl Engine {
    /// Checks each file's owner, statement, size and type. It also gives until when all of them are kept.
    pub(crate) async fn check_sources(
        &self,
        caller: &Caller,
        order: &Order,
        planned: &PlannedUploads,
    ) -> Result<(SourceFiles, Option<Instant>), Error> {
        let owner = Upload::owner(&caller.tenant, order.owner(caller)?.as_ref());
        let mut files = SourceFiles { found: Vec::new(), provider_limits: reelq_providers::file_limits };
        let mut kept_until = Vec::new();
        for Source { upload: id, .. } in order.sources()? {
            let (file, until) = match (planned.get(id), id.task()) {
                (Some(file), _) => (*file, self.now()),
                (None, Some(task)) => self.check_video(caller, &task).await?,
                (None, None) => self.check_upload(&owner, id).await?,
            };
            files.found.push(file);
            kept_until.push(until);
        }
        Ok((files, kept_until.into_iter().min()))
    }

    async fn check_upload(&self, owner: &str, id: &UploadId) -> Result<(SourceFile, Instant), Error> {
        let unknown = || Refusal::Invalid(format!("This tenant and user have no upload `{id}`."));
        let upload = self.store.upload(owner, id).await?.ok_or_else(unknown)?;
        let file = self.read_file(&upload_path(&upload), Some(0..VideoType::SIGNATURE_BYTES as u64)).await?;
        upload.require_usable(file.as_ref().map(|(size, start)| (*size, &start[..])), self.now())?;
        Ok((SourceFile { kind: upload.content_type.kind(), size: upload.size }, upload.keep_until))
    }

    async fn check_video(&self, caller: &Caller, id: &TaskId) -> Result<(SourceFile, Instant), Error> {
        let unusable = |cause: Refusal| Refusal::Invalid(format!("The task `{id}` cannot be an input. {cause}"));
        let task =
            self.store.task(id).await?.filter(|task| caller.owns(task)).ok_or(unusable(Refusal::NotFound("task")))?;
        let until = task.result_until(self.now()).map_err(unusable)?;
        let (_, size) = self.find_video(&task).await?.about.ok_or(unusable(Refusal::ResultExpired))?;
        Ok((SourceFile { kind: MediaKind::Video, size }, until))
    }

    async fn find_video(&self, task: &Task) -> Result<Stored, Error> {
        let path = video_path_for(&task.id, task.video_type);
        let file = self.read_file(&path, Some(0..1)).await?;
        Ok(Stored { path, about: file.map(|(size, _)| (task.video_type.mime(), size)) })
    }

    /// A file that has gone gets a dead link, so that the provider refuses this task and no other waits for it.
    async fn find_source(&self, owner: &str, id: &UploadId) -> Result<Stored, Error> {
        let found = match id.task() {
            Some(task) => match self.store.task(&task).await?.filter(|task| !task.erased) {
                Some(task) => Some(self.find_video(&task).await?),
                None => None,
            },
            None => self.store.upload(owner, id).await?.map(|upload| Stored {
                path: upload_path(&upload),
                about: Some((upload.content_type.mime(), upload.size)),
            }),
        };
        Ok(found.unwrap_or(Stored { path: format!("uploads/{owner}/{id}").into(), about: None }))
    }

    /// Short-lived links for the provider, or the files themselves if it cannot open our links.
    /// `None` if there is no room in memory for those now.
    pub(crate) async fn source_links(
        &self,
        task: &Task,
        content: &Content,
        inline: bool,
    ) -> Result<Option<SourceLinks>, Error> {
        let owner = Upload::owner(&task.tenant, task.user.as_ref());
        let mut stored = Vec::new();
        for source in &content.sources {
            stored.push(self.find_source(&owner, &source.upload).await?);
        }
        let bytes: u64 = stored.iter().filter_map(|file| file.about).filter(|_| inline).map(|(_, size)| size).sum();
        // A task that was moved here may have more than an order could. It then goes alone.
        let permits = bytes.min(INLINE_SOURCE_BYTES as u64) as u32;
        let Ok(memory) = self.inline_sources.clone().try_acquire_many_owned(permits) else { return Ok(None) };
        let mut links = Vec::new();
        for (source, file) in content.sources.iter().zip(stored) {
            let link = match file.about {
                Some((mime, _)) if inline && let Some(link) = self.data_url(&file.path, mime).await? => link,
                Some(_) | None => self.ports.files.link(&file.path, PROVIDER_LINK_LIFE).await?,
            };
            links.push((source.role, link));
        }
        Ok(Some(SourceLinks { links, _memory: memory }))
    }

    async fn data_url(&self, path: &Path, mime: &str) -> Result<Option<Url>, Error> {
        let Some((_, bytes)) = self.read_file(path, None).await? else { return Ok(None) };
        Ok(format!("data:{mime};base64,{}", BASE64_STANDARD.encode(bytes)).parse().ok())
    }

    /// The file's size, and the bytes in `range`. `None` if it is not there.
    pub(super) async fn read_file(
        &self,
        path: &Path,
        range: Option<Range<u64>>,
    ) -> Result<Option<(u64, Bytes)>, Error> {
        let read = async {
            let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
            let file = self.ports.files.objects().get_opts(path, options).await?;
            Ok((file.meta.size, file.bytes().await?))
        };
        match read.await {
            Ok(file) => Ok(Some(file)),
            // Without the right to list the bucket, S3 answers 403 for a missing key.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(Error::Unavailable(format!("a file could not be read: {error}"))),
        }
    }
}
