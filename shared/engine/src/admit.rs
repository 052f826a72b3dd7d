//! Taking an order.

use reelq_core::{Caller, Order, Task, TaskId, admit};

use crate::retry::{Patience, persist};
use crate::{Engine, Error};

#[derive(Debug)]
pub enum Admitted {
    New(Task),
    /// The key was used before for the same request. This is that task as it is now.
    Repeat(Task),
}

impl Engine {
    pub async fn admit(&self, caller: &Caller, order: &Order, key: &str) -> Result<Admitted, Error> {
        let mut offered = Vec::new();
        persist!(self, Patience::REQUEST, self.admit_once(caller, order, key, &mut offered).await)
    }

    /// `offered` collects the ids that this request has tried to store, one of which a lost reply may hide.
    async fn admit_once(
        &self,
        caller: &Caller,
        order: &Order,
        key: &str,
        offered: &mut Vec<TaskId>,
    ) -> Result<Admitted, Error> {
        let policy = self.current_policy().await?;
        let key_digest = order.key_digest(caller, key)?;
        let (receipt, account) = futures::join!(self.store().receipt(&key_digest), self.account(&caller.tenant));
        let receipt = match receipt? {
            Some(receipt) => receipt,
            None => match admit(caller, order, key, account?, &policy, self.now(), self.random().number() as u32) {
                Ok(mut change) => {
                    offered.push(change.tasks[0].after.id.clone());
                    self.commit(&mut change).await?;
                    return Ok(Admitted::New(change.tasks.swap_remove(0).after));
                }
                // What filled the limit may be this request's twin, admitted between the two reads.
                Err(refusal) => self.store().receipt(&key_digest).await?.ok_or(refusal)?,
            },
        };
        let task = self.task(&order.repeats(receipt)?).await?;
        Ok(if offered.contains(&task.id) { Admitted::New(task) } else { Admitted::Repeat(task) })
    }
}
