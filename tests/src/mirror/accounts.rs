//! Counts each account's running jobs, submits and costs from the tasks alone.

use std::ops::RangeBounds;

use reelq_core::{
    Attempt, AttemptAccount, Duration, Instant, Money, Pool, PoolName, ProviderAccount, SecretName, Task,
};

use super::{Mirror, recent};

/// Two functions' clocks differ by up to three seconds, and a claim may land long after it was decided.
const SHORTEST_MINUTE: Duration = Duration::seconds(35);

fn is_on(attempt: &Attempt, pool: &PoolName, secret: &SecretName) -> bool {
    attempt.pool == *pool && attempt.account.as_ref().is_some_and(|account| account.secret == *secret)
}

impl Mirror {
    fn running_on(&self, pool: &PoolName, secret: &SecretName) -> u32 {
        let runs_there =
            |task: &&Task| task.slot.is_some() && task.attempt().is_some_and(|attempt| is_on(attempt, pool, secret));
        self.unfinished.values().filter(runs_there).count() as u32
    }

    fn claims_within(&self, span: Duration, pool: &PoolName, secret: &SecretName) -> u32 {
        let claims = self.claims.get(&(pool.clone(), secret.clone())).into_iter().flatten();
        claims.filter(|at| self.chaos.now().since(**at) <= span).count() as u32
    }

    /// The cost of the attempts of the days that end so. Where one has both an expected and a reported cost, `choose` picks.
    fn cost_on(
        &self,
        pool: &PoolName,
        secret: &SecretName,
        days_end: impl RangeBounds<Instant>,
        choose: fn(Money, Money) -> Money,
    ) -> Money {
        let attempts = self.unfinished.values().chain(self.finished.values()).flat_map(|task| &task.attempts);
        let cost = |attempt: &Attempt| {
            let share = attempt.cap_share.filter(|share| days_end.contains(&share.day_ends_at))?;
            Some(choose(share.amount, attempt.cost_usd.unwrap_or(share.amount)))
        };
        attempts.filter(|attempt| attempt.may_bill() && is_on(attempt, pool, secret)).filter_map(cost).sum()
    }

    /// Whether none of an account's own limits can be what keeps a task from it.
    pub fn has_room_on(&self, pool: &PoolName, account: &ProviderAccount, cost: Money) -> bool {
        let secret = &account.secret;
        let is_under_cap = account.max_cost_per_day.is_none_or(|cap| {
            // What was spent under a clock that was ahead counts as today's.
            let today = self.cost_on(pool, secret, self.chaos.now().next_midnight().., Money::max);
            // The sweep is what finds a new day.
            let is_new_day = (self.chaos.now() - Duration::minutes(2)).next_midnight() <= self.chaos.now();
            !is_new_day && today + cost <= cap
        });
        let is_under_rate = account
            .max_submits_per_minute
            .is_none_or(|most| self.claims_within(Duration::seconds(65), pool, secret) < most);
        is_under_cap && is_under_rate && self.running_on(pool, secret) < account.slots
    }

    /// Checks a claim against the most generous limits that its account has had lately.
    pub(super) fn check_account(&mut self, task: &Task) {
        let Some((attempt, AttemptAccount { secret, .. })) =
            task.attempt().and_then(|attempt| Some((attempt, attempt.account.as_ref()?)))
        else {
            return;
        };
        let pool = &task.pool;
        self.claims.entry((pool.clone(), secret.clone())).or_default().push(self.chaos.now());
        let pools = recent(&self.policies, &self.chaos).filter_map(|policy| policy.pools.get(pool));
        let accounts = Vec::from_iter(pools.flat_map(Pool::all_accounts).filter(|account| account.secret == *secret));
        let check = |what: &str, allows: &dyn Fn(&ProviderAccount) -> bool| {
            self.chaos.require(accounts.is_empty() || accounts.iter().any(allows), || {
                format!("{} passes the {what} of `{secret}`", task.id)
            });
        };
        let running = self.running_on(pool, secret);
        check("slots", &|account| running <= account.slots);
        // A claim that is torn may be missing from its account's sums.
        if self.chaos.has_set_clocks() || self.chaos.has_torn() {
            return;
        }
        let submits = self.claims_within(SHORTEST_MINUTE, pool, secret);
        check("submit rate", &|account| account.max_submits_per_minute.is_none_or(|most| submits <= most));
        if accounts.iter().any(|account| account.max_submits_per_minute == Some(submits)) {
            self.chaos.reach("an account reached its submit rate");
        }
        let Some(share) = attempt.cap_share else { return };
        let cost = self.cost_on(pool, secret, share.day_ends_at..=share.day_ends_at, Money::min);
        check("cap", &|account| account.max_cost_per_day.is_none_or(|cap| cost <= cap));
        if accounts.iter().any(|account| account.max_cost_per_day.is_some_and(|cap| cost + share.amount > cap)) {
            self.chaos.reach("an account reached its cap");
        }
    }
}
