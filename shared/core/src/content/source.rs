//! A file as an order names it, and the role that it plays there.

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::media::MediaKind;
use crate::ids::{TaskId, UploadId, is_input_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Role {
    FirstFrame,
    LastFrame,
    /// One that a model declares among its `media`.
    Named(RoleName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoleName(ArrayString<32>);

/// A finished task's video stands in for an upload, under [an id that is the task's own](UploadId::of_task).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "SourceFields", into = "SourceFields")]
pub struct Source {
    pub role: Role,
    pub upload: UploadId,
}

/// A file for the model: an upload, or a finished task's video.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Source)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceFields {
    /// `first_frame`, `last_frame`, or another of the model's `media`.
    #[schema(value_type = String)]
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    upload: Option<UploadId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<TaskId>,
}

/// What is known of a source's file, once it has been found.
#[derive(Clone, Copy, Debug)]
pub struct SourceFile {
    pub kind: MediaKind,
    pub size: u64,
}

impl Role {
    pub const FRAMES: [Self; 2] = [Self::FirstFrame, Self::LastFrame];

    pub fn as_str(&self) -> &str {
        match self {
            Self::FirstFrame => "first_frame",
            Self::LastFrame => "last_frame",
            Self::Named(RoleName(name)) => name,
        }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

impl TryFrom<String> for Role {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let named =
            ArrayString::from(&text).ok().filter(|_| is_input_name(&text)).map(|name| Self::Named(RoleName(name)));
        let frame = Self::FRAMES.into_iter().find(|frame| frame.as_str() == text);
        frame.or(named).ok_or("a role is 1 to 32 lower-case letters, digits or '_'")
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}

impl TryFrom<SourceFields> for Source {
    type Error = &'static str;

    fn try_from(SourceFields { role, upload, task }: SourceFields) -> Result<Self, &'static str> {
        match (upload, task) {
            (Some(upload), None) => Ok(Self { role, upload }),
            (None, Some(task)) => Ok(Self { role, upload: UploadId::of_task(&task) }),
            (Some(_), Some(_)) | (None, None) => Err("give either `upload` or `task`"),
        }
    }
}

impl From<Source> for SourceFields {
    fn from(Source { role, upload }: Source) -> Self {
        let task = upload.task();
        Self { role, upload: task.is_none().then_some(upload), task }
    }
}
