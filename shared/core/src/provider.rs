//! What a provider can tell us, in terms that do not depend on which provider it is.

mod outcome;

pub use outcome::{Cause, Decline, Doubt, JobStatus, Reading, Submission, Unreadable};
