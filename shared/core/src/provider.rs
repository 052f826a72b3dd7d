//! What a provider can tell us, in terms that do not depend on which provider it is.

mod cause;
mod job_list;
mod outcome;

pub use cause::Cause;
pub use job_list::{Candidate, LookUp};
pub use outcome::{Decline, Doubt, JobStatus, Reading, Submission, Unreadable};
