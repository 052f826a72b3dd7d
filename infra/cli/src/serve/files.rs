//! The folder of videos and uploads, and signed links into it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hmac::{Hmac, KeyInit, Mac};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use reelq_api::Problem;
use reelq_core::{Duration, Upload};
use reelq_engine::{Clock, Error, Files, Paced, Random, SystemClock};
use serde::Deserialize;
use sha2::Sha256;
use tokio::io::AsyncWriteExt;
use tower::ServiceExt;
use tower_http::services::ServeFile;
use url::Url;

use super::folder::Folder;

pub struct LocalFiles {
    root: PathBuf,
    objects: Arc<dyn ObjectStore>,
    public_url: Url,
    key: Hmac<Sha256>,
}

#[derive(Deserialize)]
struct Grant {
    expires: i64,
    signature: String,
    /// For an upload: its size.
    size: Option<usize>,
}

impl LocalFiles {
    pub fn new(folder: &Folder, public_url: Url, random: &Random) -> anyhow::Result<Self> {
        // The key is kept so that links outlive a restart. Deleting it withdraws them all.
        let stored = std::fs::read(folder.link_key()).ok().filter(|key| key.len() == 32);
        let key = stored.unwrap_or_else(|| random.bytes::<32>().into());
        std::fs::write(folder.link_key(), &key).context("cannot save the link key")?;
        remove_partial_copies(&folder.files()).context("cannot tidy the folder of videos")?;
        // A video is on the disk before its task is `ready`.
        let objects = Arc::new(LocalFileSystem::new_with_prefix(folder.files())?.with_fsync(true));
        Ok(Self { root: folder.files(), objects, public_url, key: Hmac::new_from_slice(&key)? })
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().route("/files/{*path}", get(download).put(upload)).with_state(self)
    }

    fn mac(&self, path: &str, expires: i64, size: Option<usize>) -> Hmac<Sha256> {
        let action = size.map_or("GET".to_owned(), |size| format!("PUT {size}"));
        self.key.clone().chain_update(format!("{action} {expires} {path}"))
    }

    fn sign(&self, path: &Path, life: Duration, size: Option<usize>) -> Url {
        let expires = (SystemClock.now() + life).millis();
        let signature = hex::encode(self.mac(path.as_ref(), expires, size).finalize().into_bytes());
        let mut url = self.public_url.clone();
        let size = size.map(|size| format!("&size={size}")).unwrap_or_default();
        url.set_path(&format!("{}/files/{path}", self.public_url.path().trim_end_matches('/')));
        url.set_query(Some(&format!("expires={expires}{size}&signature={signature}")));
        url
    }

    /// The path that a request's link grants, and for an upload its size, if the link is ours and has not expired.
    fn granted(&self, request: &Request) -> Option<(String, Option<usize>)> {
        let path = request.uri().path().strip_prefix("/files/")?;
        let Query::<Grant>(grant) = Query::try_from_uri(request.uri()).ok()?;
        self.mac(path, grant.expires, grant.size).verify_slice(&hex::decode(grant.signature).ok()?).ok()?;
        (SystemClock.now().millis() < grant.expires).then(|| (path.to_owned(), grant.size))
    }
}

#[async_trait]
impl Files for LocalFiles {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        self.objects.clone()
    }

    fn keeps_types(&self) -> bool {
        false
    }

    async fn link(&self, path: &Path, life: Duration) -> Result<Url, Error> {
        Ok(self.sign(path, life, None))
    }

    async fn upload_link(&self, path: &Path, upload: &Upload, life: Duration) -> Result<Url, Error> {
        Ok(self.sign(path, life, Some(upload.size as usize)))
    }
}

fn wrong_link() -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forbidden", "This link is wrong or has expired; ask for a new one.")
}

async fn download(State(files): State<Arc<LocalFiles>>, request: Request) -> Result<Response, Problem> {
    let Some((path, None)) = files.granted(&request) else { return Err(wrong_link()) };
    Ok(ServeFile::new(files.root.join(path)).oneshot(request).await.into_response())
}

/// The file goes to the disk as it comes, and gets its name only once it is whole.
async fn upload(State(files): State<Arc<LocalFiles>>, request: Request) -> Result<(), Problem> {
    let Some((path, Some(size))) = files.granted(&request) else { return Err(wrong_link()) };
    let wrong_size =
        || Problem::new(StatusCode::FORBIDDEN, "forbidden", format!("This link is for a file of {size} bytes."));
    let target = files.root.join(path);
    let folder = target.parent().unwrap_or(&files.root);
    tokio::fs::create_dir_all(folder).await.map_err(unstored)?;
    let (file, partial) = tempfile::Builder::new().prefix("#").tempfile_in(folder).map_err(unstored)?.into_parts();
    let mut file = tokio::fs::File::from_std(file);
    let mut body = Paced::new(request.into_body().into_data_stream());
    let mut received = 0;
    while let Some(chunk) = body.next().await? {
        let chunk = chunk.ok().filter(|chunk| received + chunk.len() <= size).ok_or_else(wrong_size)?;
        received += chunk.len();
        file.write_all(&chunk).await.map_err(unstored)?;
    }
    if received != size {
        return Err(wrong_size());
    }
    file.flush().await.map_err(unstored)?;
    file.sync_all().await.map_err(unstored)?;
    partial.persist_noclobber(&target).map_err(|failed| match failed.error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Problem::new(StatusCode::PRECONDITION_FAILED, "conflict", "This upload has its file already.")
        }
        _ => unstored(failed.error),
    })?;
    tokio::fs::File::open(folder).await.map_err(unstored)?.sync_all().await.map_err(unstored)
}

fn unstored(error: std::io::Error) -> Problem {
    Error::Unavailable(format!("an upload could not be stored: {error}")).into()
}

/// `object_store` writes to `name#1` and then renames it, so a crash leaves such files behind.
fn remove_partial_copies(folder: &std::path::Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_partial_copies(&entry.path())?;
        } else if entry.file_name().to_string_lossy().contains('#') {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
