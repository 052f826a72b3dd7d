//! What was charged for tasks, beside what they cost.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::ids::{ModelName, PoolName, SecretName};
use crate::task::{Attempt, State, Task};

/// What made a video.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Maker {
    pub model: ModelName,
    pub pool: PoolName,
    /// `None` if it is the pool's only account.
    pub account: Option<SecretName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MarginBy {
    Model,
    Pool,
    Account,
}

/// The amounts are in millionths. They are signed, so that one margin can be the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Margin {
    pub videos: i128,
    pub charged: i128,
    pub cost: i128,
    /// Attempts that may have billed, and whose cost is neither reported nor expected.
    pub uncosted: i128,
}

impl Maker {
    pub fn name(&self, by: MarginBy) -> String {
        match (by, &self.account) {
            (MarginBy::Model, _) => self.model.to_string(),
            (MarginBy::Account, Some(account)) => format!("{}/{account}", self.pool),
            (MarginBy::Pool | MarginBy::Account, _) => self.pool.to_string(),
        }
    }
}

impl Margin {
    pub fn figures(self) -> [i128; 4] {
        [self.videos, self.charged, self.cost, self.uncosted]
    }

    pub fn of_figures([videos, charged, cost, uncosted]: [i128; 4]) -> Self {
        Self { videos, charged, cost, uncosted }
    }

    pub fn negated(self) -> Self {
        Self::of_figures(self.figures().map(|figure| -figure))
    }
}

impl std::ops::AddAssign for Margin {
    fn add_assign(&mut self, other: Self) {
        self.videos += other.videos;
        self.charged += other.charged;
        self.cost += other.cost;
        self.uncosted += other.uncosted;
    }
}

impl Task {
    /// One for each attempt that may have billed. The last has the charge. A task that has not ended has none yet.
    pub fn margins(&self, currency: &str) -> Vec<(Maker, Margin)> {
        let of_attempt = |attempt: &Attempt| {
            let maker = Maker {
                model: self.rendering_model().clone(),
                pool: attempt.pool.clone(),
                account: attempt.account.as_ref().map(|account| account.secret.clone()),
            };
            let cost = self.cost_of(attempt, currency).map(|(cost, _)| cost.millionths());
            (maker, Margin { cost: cost.unwrap_or(0).into(), uncosted: cost.is_none().into(), ..Margin::default() })
        };
        let billed = self.attempts.iter().filter(|attempt| attempt.may_bill() && self.ending().is_some());
        let mut margins: Vec<_> = billed.map(of_attempt).collect();
        if let Some((_, last)) = margins.last_mut() {
            last.videos = (self.state() == State::Ready).into();
            last.charged = self.charged().millionths().into();
        }
        margins
    }
}
