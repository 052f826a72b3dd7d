//! What users send and get: prompts, source files and videos.

mod upload;
mod video;

pub use upload::{ImageType, Role, Source, Upload};
pub use video::VideoType;
