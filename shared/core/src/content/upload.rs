//! Uploaded source files.

use serde::{Deserialize, Serialize};

use super::media::{MediaKind, MediaType};
use crate::ids::{TenantId, UploadId, UserId, digest};
use crate::refusal::Refusal;
use crate::time::{Duration, Instant};

/// A file that a caller may upload once, and then name in orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    pub id: UploadId,
    /// See [`Upload::owner`].
    pub owner: String,
    pub content_type: MediaType,
    pub size: u64,
    /// The caller's statement that it holds the rights to the file.
    pub holds_rights: bool,
    pub created_at: Instant,
    pub keep_until: Instant,
    /// Whether its file's name ends as its type does. Format 1 had no endings.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_ending: bool,
}

impl Upload {
    /// For an image.
    pub const LARGEST: u64 = MediaKind::Image.largest();
    /// No file that is shorter has a type.
    pub const SIGNATURE_BYTES: u64 = 12;

    /// How long the link for its file lasts.
    #[doc(hidden)]
    pub const LINK_LIFE: Duration = Duration::minutes(10);

    /// Uploads are stored under their owner, so a task can find only those of its own tenant and user.
    pub fn owner(tenant: &TenantId, user: Option<&UserId>) -> String {
        digest(&[tenant.as_str(), user.map_or("", UserId::as_str)])
    }

    pub fn require_acceptable(&self) -> Result<(), Refusal> {
        if !self.holds_rights {
            return Err(Refusal::Invalid("`holds_rights` must be true: state that you may use this file.".to_owned()));
        }
        let largest = self.content_type.kind().largest();
        if !(Self::SIGNATURE_BYTES..=largest).contains(&self.size) {
            return Err(Refusal::Invalid(format!(
                "`size_bytes` must be from {} to {largest} bytes.",
                Self::SIGNATURE_BYTES
            )));
        }
        Ok(())
    }

    /// False once it has been erased or is past its retention, although its file may still be there.
    #[doc(hidden)]
    pub fn is_kept(&self, now: Instant) -> bool {
        now < self.keep_until
    }

    #[doc(hidden)]
    pub fn erased(self) -> Self {
        Self { keep_until: Instant::default(), ..self }
    }

    #[doc(hidden)]
    pub fn is_erased(&self) -> bool {
        self.keep_until == Instant::default()
    }

    /// Until then its record must stay, so that a file which is put late is deleted too.
    #[doc(hidden)]
    pub fn may_still_get_a_file(&self, now: Instant) -> bool {
        now <= self.created_at + Self::LINK_LIFE + Self::LINK_LIFE
    }

    /// Checks the stored file, given as its size and its first bytes, against what was declared.
    pub fn require_usable(&self, file: Option<(u64, &[u8])>, now: Instant) -> Result<(), Refusal> {
        self.require_acceptable()?;
        let cause = match file {
            _ if !self.is_kept(now) => "is no longer kept".to_owned(),
            None => "has no file yet".to_owned(),
            Some((size, _)) if size != self.size => format!("has {size} bytes, not the {} declared", self.size),
            Some((_, start)) if !self.content_type.may_start_as(start) => {
                format!("is not {}", self.content_type.mime())
            }
            Some(_) => return Ok(()),
        };
        Err(Refusal::Invalid(format!("The upload `{}` {cause}.", self.id)))
    }

    /// Checks that an upload under a known key is the same as this one, and that this one is still kept.
    pub fn require_same(&self, again: &Self, now: Instant) -> Result<(), Refusal> {
        let cause = if !self.is_kept(now) {
            "is being deleted; try again in half an hour"
        } else if (self.content_type, self.size) != (again.content_type, again.size) {
            "has another type or size"
        } else {
            return Ok(());
        };
        Err(Refusal::Conflict(format!("The upload with this `key` {cause}.")))
    }
}
