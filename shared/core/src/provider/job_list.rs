//! A provider's list of jobs.

use serde::{Deserialize, Serialize};

use crate::content::Prompt;
use crate::ids::JobId;
use crate::time::Instant;

/// A job on a provider's list. What the list does not say fits every attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub job: JobId,
    /// When it was made, by the provider's clock.
    pub at: Instant,
    pub model: Option<String>,
    #[serde(skip)]
    pub prompt: Option<Prompt>,
}

/// What a look at the provider's list came to.
#[derive(Clone, Debug, PartialEq)]
pub enum LookUp {
    Matched(JobId),
    /// Jobs that no task has and that could be this one's, oldest first.
    Candidates(Vec<Candidate>),
    /// The list could not be read this time.
    Failed,
    /// The provider has no list, or we have no credential for it.
    NoList,
}
