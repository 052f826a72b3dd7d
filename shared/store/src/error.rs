//! What can go wrong with the table, sorted by what the caller should do next.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// A condition failed or a transaction collided. Nothing was written: load and decide again.
    #[error("lost a race")]
    Raced,
    #[error("the slot is taken")]
    SlotTaken,
    #[error("the provider job belongs to another task")]
    JobTaken,
    /// Throttled, timed out or unreachable. A write may have been applied.
    #[error("DynamoDB is unavailable: {0}")]
    Unavailable(String),
    /// Trying again cannot help: a missing permission or table, or an item that cannot be read.
    #[error("{0}")]
    Broken(String),
}

impl StoreError {
    const ITEM: &str = "the item ";

    pub(crate) fn about_item(pk: &str, sk: &str, cause: &str) -> Self {
        Self::Broken(format!("{}{pk} / {sk} {cause}", Self::ITEM))
    }

    /// Whether one item is damaged or too new, and the table is otherwise sound.
    pub fn is_about_one_item(&self) -> bool {
        matches!(self, Self::Broken(text) if text.starts_with(Self::ITEM))
    }

    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Raced | Self::Unavailable(_))
    }
}

/// An alarm counts these lines.
pub(crate) fn report_damage(error: &StoreError) {
    tracing::error!(%error, "unreadable item");
}

/// For work on many items: one that cannot be read is reported and left out, so that it stops nothing else.
pub fn skip_unreadable<T>(read: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match read {
        Err(error) if error.is_about_one_item() => {
            report_damage(&error);
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Keeps the error's code only, since its message may quote an item.
impl<E: ProvideErrorMetadata, R> From<SdkError<E, R>> for StoreError {
    fn from(error: SdkError<E, R>) -> Self {
        match error.code() {
            Some("ConditionalCheckFailedException" | "TransactionConflictException") => Self::Raced,
            Some(code @ ("ValidationException" | "AccessDeniedException" | "ResourceNotFoundException")) => {
                Self::Broken(format!("DynamoDB refused the request: {code}"))
            }
            Some(code) => Self::Unavailable(code.to_owned()),
            None => Self::Unavailable(error.to_string()),
        }
    }
}
