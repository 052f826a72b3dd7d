//! Our own storage: source files, and copies of the videos.

mod pace;
mod uploads;
mod videos;

pub use pace::{Paced, TooSlow};
pub(crate) use videos::CopyError;
pub use videos::{video_path, video_path_for};
