//! Admission: the class is chosen on the server, limits are checked, and the price is held.

use std::sync::Arc;

use super::fit::SourceFiles;
use super::quote::Quote;
use super::{Caller, Order};
use crate::change::{AdmissionDelta, Change, LaneFill, TenantEdit};
use crate::content::VideoType;
use crate::ids::TaskId;
use crate::lifecycle::Draft;
use crate::policy::Policy;
use crate::refusal::Refusal;
use crate::task::{Receipt, Stage, Task, cohort};
use crate::tenant::{TenantState, Usage};
use crate::time::Instant;

/// What was loaded for an admission.
pub struct AdmissionFacts {
    pub account: TenantState,
    /// Needed only if the plan has limits for users.
    pub usage: Usage,
    /// Until when the order's files, which have been checked, are kept.
    pub sources_until: Option<Instant>,
}

impl From<TenantState> for AdmissionFacts {
    fn from(account: TenantState) -> Self {
        Self { account, usage: Usage::default(), sources_until: None }
    }
}

/// Decides a request whose idempotency key is unused. `random` becomes the end of the task's id.
pub fn admit(
    caller: &Caller,
    order: &Order,
    key: &str,
    standing: impl Into<AdmissionFacts>,
    policy: &Arc<Policy>,
    now: Instant,
    random: u32,
) -> Result<Change, Refusal> {
    let facts = standing.into();
    Quote::of(caller, order, &facts.account.tenant, policy, &SourceFiles::default())?.admit(key, facts, now, random)
}

impl Quote<'_> {
    /// Holds the price, if the tenant's and the user's limits leave room for it.
    pub fn admit(self, key: &str, facts: AdmissionFacts, now: Instant, random: u32) -> Result<Change, Refusal> {
        let Self { order, caller, policy, plan, class: class_name, content, .. } = self;
        let AdmissionFacts { mut account, usage, sources_until } = facts;
        let user = order.owner(caller)?;
        let class = &policy.classes[class_name];
        let price = self.amounts.price;
        let user_limits = plan.user.as_ref().filter(|_| user.is_some());
        user_limits.map_or(Ok(()), |limits| limits.require_order(usage, price))?;
        account.require_room_to_wait(plan.max_waiting)?;
        if account.unfinished(class_name) >= class.max_unfinished {
            return Err(Refusal::TooManyUnfinished(class_name.clone(), class.max_unfinished));
        }
        let room = (plan.max_waiting - account.waiting()).min(class.max_unfinished - account.unfinished(class_name));
        let period = account.tenant.period;
        let credit_taken = account.tenant.credit_taken;
        let hold = account.hold(price, now)?;
        let dropped_cohorts = drop_drained_cohorts(&mut account, policy);
        let only_counts = dropped_cohorts.is_empty() && hold.period == period.purse;
        let intake = AdmissionDelta {
            class: class_name.clone(),
            cohort: cohort(&policy.version, class_name),
            hold,
            most_rev: account.tenant.rev.saturating_add(room - 1),
            most_taken: period.taken + account.balance(now).available,
            most_credit_taken: credit_taken + account.credit().available,
        };

        let mut tenant = account.tenant;
        *tenant.admitted.entry(class_name.clone()).or_default() += 1;
        tenant.last_id_micros = (now.millis() * 1000).max(tenant.last_id_micros + 1);
        let task = Task {
            id: TaskId::new(tenant.last_id_micros, &tenant.id, random),
            rev: 0,
            tenant: tenant.id.clone(),
            user,
            key_digest: order.key_digest(caller, key)?,
            policy: policy.version.clone(),
            moved_to: None,
            feature: self.feature,
            class: class_name.clone(),
            model: self.model.clone(),
            pool: policy.models[self.model].pool.clone(),
            seconds: self.seconds,
            size: self.size.size.clone(),
            extras: self.extras,
            hold,
            expected_cost: self.amounts.cost,
            has_metadata: !content.metadata.is_empty(),
            batch: order.batch.clone(),
            metered: user_limits.is_some(),
            notify: tenant.has_webhook,
            notify_operator: self.notify_operator,
            erased: false,
            fallback: self.fallback,
            created_at: now,
            updated_at: now,
            start_by: sources_until.into_iter().fold(now + class.start_within, Instant::min),
            stage: Stage::Backlog,
            waiting: true,
            slot: None,
            cancel: None,
            review: None,
            attempts: Vec::new(),
            strikes: None,
            video_type: VideoType::default(),
            event_count: 0,
        };
        let lane = task.lane();
        let receipt = Receipt { task: task.id.clone(), fingerprint: order.fingerprint() };
        let draft = Draft::admitted(task, policy.clone(), now);
        let mut change = Change::of_lane(&lane, vec![draft], LaneFill::new(tenant, plan.max_active));
        change.tenant_edit = if only_counts { TenantEdit::Intake(intake) } else { TenantEdit::Whole };
        change.tally.dropped_cohorts = dropped_cohorts;
        change.tally.users.values_mut().for_each(|usage| usage.limits = user_limits.copied().unwrap_or_default());
        change.admission = Some((content, receipt));
        Ok(change)
    }
}

/// Keeps the tenant's items from growing with every policy version.
fn drop_drained_cohorts(account: &mut TenantState, policy: &Policy) -> Vec<String> {
    let current = format!("{}/", policy.version);
    let drained = account.cohorts().filter(|(cohort, waiting)| *waiting == 0 && !cohort.starts_with(&current));
    let drained: Vec<String> = drained.map(|(cohort, _)| cohort.clone()).collect();
    account.tenant.began_waiting.retain(|cohort, _| !drained.contains(cohort));
    drained
}
