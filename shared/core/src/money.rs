//! Amounts, budgets and the ledger.

mod amount;
mod budget;
mod ledger;

pub use amount::Money;
pub use budget::{Balance, Budget, Fund, Hold, Period, PeriodKind, Settlements};
pub use ledger::{LedgerKind, LedgerRow};
