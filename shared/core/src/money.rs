//! Amounts, budgets and the ledger.

mod amount;
mod budget;
mod ledger;

pub use amount::Money;
pub use budget::{Balance, Books, Budget, Hold, Period, PeriodKind, Purse};
pub use ledger::{LedgerKind, LedgerRow};
