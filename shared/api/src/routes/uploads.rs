//! Source files.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use reelq_core::{MediaType, UploadId, UserId};
use reelq_engine::{BegunUpload, Engine, NewUpload, upload_headers};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Problem;
use crate::auth::Client;
use crate::extract::Body;
use crate::openapi::Routes;

pub fn router() -> Routes {
    Routes::new().routes(routes!(create_upload))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewUpload)]
pub struct Declaration {
    content_type: MediaType,
    /// At most 10 MB for an image, 20 for audio and 100 for a video.
    #[schema(minimum = 12, maximum = 100_000_000)]
    size_bytes: u64,
    /// Your statement that you hold the rights to use this file. It must be true.
    holds_rights: bool,
    user: Option<UserId>,
    /// Your own name for the file, such as a digest of it. The same key gives the same upload.
    #[schema(min_length = 1, max_length = 255)]
    key: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Upload)]
pub struct UploadView {
    id: UploadId,
    /// PUT the file here, once, with `headers` and no credential.
    url: String,
    headers: BTreeMap<String, String>,
    url_expires_at: String,
    kept_until: String,
    /// Whether the file is there already, from an earlier call with the same `key`.
    has_file: bool,
}

/// Get a link to upload a file to
#[utoipa::path(post, path = "/v1/uploads", request_body = Declaration, responses((status = 201, description = "The upload", body = UploadView)))]
async fn create_upload(
    State(engine): State<Engine>,
    Client(caller): Client,
    Body(new): Body<Declaration>,
) -> Result<(StatusCode, Json<UploadView>), Problem> {
    if new.key.as_ref().is_some_and(|key| !(1..=255).contains(&key.chars().count())) {
        return Err(Problem::invalid("`key` must have 1 to 255 characters."));
    }
    let new = NewUpload {
        user: new.user.as_ref(),
        content_type: new.content_type,
        size: new.size_bytes,
        holds_rights: new.holds_rights,
        key: new.key.as_deref(),
    };
    let BegunUpload { upload, link: url, link_expires_at, has_file } = engine.begin_upload(&caller, &new).await?;
    let headers = upload_headers(&upload).map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let url_expires_at = link_expires_at.to_string();
    let kept_until = upload.keep_until.to_string();
    Ok((
        StatusCode::CREATED,
        Json(UploadView { id: upload.id, url: url.into(), headers, url_expires_at, kept_until, has_file }),
    ))
}
