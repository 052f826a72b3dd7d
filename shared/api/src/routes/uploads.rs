//! Source images.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use reelq_core::{ImageType, UploadId, UserId};
use reelq_engine::{Engine, upload_headers};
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
pub struct NewUpload {
    content_type: ImageType,
    #[schema(minimum = 12, maximum = 10_000_000)]
    size_bytes: u64,
    /// Your statement that you hold the rights to use this image. It must be true.
    holds_rights: bool,
    user: Option<UserId>,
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
}

/// Get a link to upload an image to
#[utoipa::path(post, path = "/v1/uploads", request_body = NewUpload, responses((status = 201, description = "The upload", body = UploadView)))]
async fn create_upload(
    State(engine): State<Engine>,
    Client(caller): Client,
    Body(new): Body<NewUpload>,
) -> Result<(StatusCode, Json<UploadView>), Problem> {
    let (upload, url, url_expires_at) =
        engine.create_upload(&caller, new.user.as_ref(), (new.content_type, new.size_bytes), new.holds_rights).await?;
    let headers = upload_headers(&upload).map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let url_expires_at = url_expires_at.to_string();
    let kept_until = upload.keep_until.to_string();
    Ok((StatusCode::CREATED, Json(UploadView { id: upload.id, url: url.into(), headers, url_expires_at, kept_until })))
}
