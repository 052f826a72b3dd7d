//! Telling a video from anything else that a link may give.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VideoType {
    #[default]
    Mp4,
    Mov,
    Webm,
    Mkv,
    Avi,
}

impl VideoType {
    pub const ALL: [Self; 5] = [Self::Mp4, Self::Mov, Self::Webm, Self::Mkv, Self::Avi];
    /// How many of a file's first bytes tell its type.
    pub const SIGNATURE_BYTES: usize = 512;

    /// Judges a file by its first bytes, since hosts label error pages as videos and videos as anything.
    pub fn of(start: &[u8]) -> Option<Self> {
        match infer::get(start).map(|kind| kind.extension()) {
            Some("mp4" | "m4v") => Some(Self::Mp4),
            Some(ending) => Self::ALL.into_iter().find(|kind| kind.ending() == ending),
            // Encoders keep making up brands of MP4, and a paid video must not be refused for its brand.
            None => (start.get(4..8) == Some(b"ftyp")).then_some(Self::Mp4),
        }
    }

    pub fn ending(self) -> &'static str {
        match self {
            Self::Mp4 => "mp4",
            Self::Mov => "mov",
            Self::Webm => "webm",
            Self::Mkv => "mkv",
            Self::Avi => "avi",
        }
    }

    pub fn mime(self) -> &'static str {
        match self {
            Self::Mp4 => "video/mp4",
            Self::Mov => "video/quicktime",
            Self::Webm => "video/webm",
            Self::Mkv => "video/x-matroska",
            Self::Avi => "video/x-msvideo",
        }
    }
}
