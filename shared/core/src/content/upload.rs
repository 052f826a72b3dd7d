//! Source images.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{TenantId, UploadId, UserId, digest};
use crate::refusal::Refusal;
use crate::time::Instant;

/// An image that a caller may upload once, and then name in orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    pub id: UploadId,
    /// See [`Upload::owner`].
    pub owner: String,
    pub content_type: ImageType,
    pub size: u64,
    /// The caller's statement that it holds the rights to the image.
    pub holds_rights: bool,
    pub created_at: Instant,
    pub keep_until: Instant,
    /// Whether its file's name ends as its type does. Format 1 had no endings.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_ending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub enum ImageType {
    #[serde(rename = "image/png")]
    Png,
    #[serde(rename = "image/jpeg")]
    Jpeg,
    #[serde(rename = "image/webp")]
    Webp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    FirstFrame,
    LastFrame,
}

/// An image as an order names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub role: Role,
    pub upload: UploadId,
}

impl ImageType {
    pub fn ending(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Jpeg => "jpg",
            Self::Webp => "webp",
        }
    }

    pub fn mime(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
        }
    }
}

impl Upload {
    pub const LARGEST: u64 = 10_000_000;
    /// How many of a file's first bytes tell its type.
    pub const SIGNATURE_BYTES: u64 = 12;

    /// Uploads are stored under their owner, so a task can find only those of its own tenant and user.
    pub fn owner(tenant: &TenantId, user: Option<&UserId>) -> String {
        digest(&[tenant.as_str(), user.map_or("", UserId::as_str)])
    }

    pub fn require_acceptable(&self) -> Result<(), Refusal> {
        if !self.holds_rights {
            return Err(Refusal::Invalid("`holds_rights` must be true: state that you may use this image.".to_owned()));
        }
        if !(Self::SIGNATURE_BYTES..=Self::LARGEST).contains(&self.size) {
            return Err(Refusal::Invalid(format!(
                "`size_bytes` must be from {} to {} bytes.",
                Self::SIGNATURE_BYTES,
                Self::LARGEST
            )));
        }
        Ok(())
    }

    /// Checks the stored file, given as its size and its first bytes, against what was declared.
    pub fn require_usable(&self, file: Option<(u64, &[u8])>, now: Instant) -> Result<(), Refusal> {
        self.require_acceptable()?;
        let is_of_type = |start| infer::get(start).is_some_and(|kind| kind.mime_type() == self.content_type.mime());
        let cause = match file {
            _ if now >= self.keep_until => "is no longer kept".to_owned(),
            None => "has no file yet".to_owned(),
            Some((size, _)) if size != self.size => format!("has {size} bytes, not the {} declared", self.size),
            Some((_, start)) if !is_of_type(start) => format!("is not {}", self.content_type.mime()),
            Some(_) => return Ok(()),
        };
        Err(Refusal::Invalid(format!("The upload `{}` {cause}.", self.id)))
    }
}
