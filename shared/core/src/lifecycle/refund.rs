//! Giving a charged task's price back.

use super::Draft;
use crate::refusal::Refusal;
use crate::task::{Ending, Reason, Stage};

impl Draft {
    /// Gives a charged task's price back, to the funds that paid it. A repeat changes nothing.
    pub fn refund(&mut self) -> Result<(), Refusal> {
        let Stage::Done { ending: Ending::Ready { refunded } | Ending::ChargedByOperator { refunded }, .. } =
            &mut self.task.stage
        else {
            return Err(Refusal::Conflict("The task has not been charged.".to_owned()));
        };
        if !std::mem::replace(refunded, true) {
            self.log(Reason::Refunded);
        }
        Ok(())
    }
}
