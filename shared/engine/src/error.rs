use reelq_core::{PolicyError, Refusal};
use reelq_providers::Forged;
use reelq_store::StoreError;

/// Why a use case did not finish. No variant's text holds anything private.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Forged(#[from] Forged),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A secret, a queue or the video store could not be reached.
    #[error("{0}")]
    Unavailable(String),
}

/// For work on many things: one whose item cannot be read is reported and left out.
pub(crate) fn skip_unreadable<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(Error::Store(error)) => Ok(reelq_store::skip_unreadable(Err(error))?),
        other => other.map(Some),
    }
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        Refusal::Invalid(error.to_string()).into()
    }
}
