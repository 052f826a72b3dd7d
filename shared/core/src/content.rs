//! What users send and get: prompts, source files and videos.

mod prompt;
mod upload;
mod video;

pub use prompt::{Content, Prompt};
pub use upload::{ImageType, Role, Source, Upload};
pub use video::VideoType;
