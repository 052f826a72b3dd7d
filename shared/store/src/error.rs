//! What can go wrong with the table, sorted by what the caller should do next.

use std::sync::atomic::{AtomicU64, Ordering};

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
    #[error("the table is unavailable: {0}")]
    Unavailable(String),
    /// Trying again cannot help: a missing permission or table, or an item that cannot be read.
    #[error("{0}")]
    Broken(String),
}

impl StoreError {
    const ITEM: &str = "the item ";
    const MACHINE: &str = "the server cannot use its storage: ";

    /// The machine is in trouble, as with a full disk. It lasts until somebody acts, so no request waits for it.
    pub fn of_machine(cause: &str) -> Self {
        Self::Broken(format!("{}{cause}", Self::MACHINE))
    }

    /// The cause, if it is [the machine's](Self::of_machine). Anyone may be told it.
    pub fn machine_fault(&self) -> Option<&str> {
        if let Self::Broken(text) = self { text.strip_prefix(Self::MACHINE) } else { None }
    }

    pub(crate) fn about_item(pk: &str, sk: &str, cause: &str) -> Self {
        Self::Broken(format!("{}{pk} / {sk} {cause}", Self::ITEM))
    }

    pub(crate) fn too_many_writes(count: usize) -> Self {
        Self::Broken(format!("a change of {count} items is too large for one transaction"))
    }

    /// Only a decision made on current data may be told that a slot or a job is taken, so a lost race comes first.
    pub(crate) fn of_several(failures: Vec<Self>) -> Option<Self> {
        failures.iter().find(|failure| failure.is_transient()).or(failures.first()).cloned()
    }

    /// Whether one item is damaged or too new, and the table is otherwise sound.
    pub fn is_about_one_item(&self) -> bool {
        matches!(self, Self::Broken(text) if text.starts_with(Self::ITEM))
    }

    /// Whether trying again may help.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Raced | Self::Unavailable(_))
    }
}

static DAMAGE_REPORTS: AtomicU64 = AtomicU64::new(0);

/// How often this process has met something in the table that it cannot read.
pub fn damage_reports() -> u64 {
    DAMAGE_REPORTS.load(Ordering::Relaxed)
}

/// An alarm counts these lines.
pub(crate) fn report_damage(error: &StoreError) {
    DAMAGE_REPORTS.fetch_add(1, Ordering::Relaxed);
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
