//! Admission: the class is chosen on the server, limits are checked, and the price is held.

mod caller;
mod catalog;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use caller::Caller;
pub use catalog::{Offer, offers};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::change::{Change, Seating};
use crate::content::{Role, Source, VideoType};
use crate::ids::{BatchName, Feature, ModelName, TaskId, UserId, digest};
use crate::lifecycle::Draft;
use crate::money::Money;
use crate::policy::{Class, Input, Model, Plan, Policy, Size};
use crate::refusal::Refusal;
use crate::task::{Fallback, Stage, Task, cohort};
use crate::tenant::{Account, Intake, TenantEdit, Usage};
use crate::time::Instant;

const LONGEST_PROMPT: usize = 10_000;
const MOST_METADATA: usize = 16;
const LONGEST_METADATA_KEY: usize = 64;
const LONGEST_METADATA_VALUE: usize = 512;

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prompt(String);

impl Prompt {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prompt(..)")
    }
}

/// A request for a video.
// Its serialized form is the fingerprint, so absent fields must stay absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub model: String,
    pub prompt: Prompt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature: Option<Feature>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_fallback: Option<bool>,
    /// Source images, one for each role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<Source>>,
    /// Refuse the order if it costs more than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_price: Option<Money>,
    /// For API keys only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchName>,
}

/// The personal part of a task. It is kept apart, so that it can be erased and is not billed on every write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// `None` once it has been deleted.
    pub prompt: Option<Prompt>,
    pub metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}

/// What was loaded for an admission.
pub struct Standing {
    pub account: Account,
    /// Needed only if the plan has limits for users.
    pub usage: Usage,
    /// Until when the order's images, which have been checked, are kept.
    pub sources_until: Option<Instant>,
}

impl From<Account> for Standing {
    fn from(account: Account) -> Self {
        Self { account, usage: Usage::default(), sources_until: None }
    }
}

/// What an idempotency key was used for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub task: TaskId,
    pub fingerprint: String,
}

impl Order {
    /// Whose task this is to be.
    pub fn owner(&self, caller: &Caller) -> Result<Option<UserId>, Refusal> {
        if caller.user.is_some() && self.batch.is_some() {
            return Err(Refusal::Forbidden("Only a tenant's API key may name a `batch`.".to_owned()));
        }
        caller.acting_for(self.user.as_ref())
    }

    /// Its images, of which each role has at most one.
    pub fn sources(&self) -> Result<&[Source], Refusal> {
        match self.inputs.as_deref().unwrap_or_default() {
            sources @ ([] | [_]) => Ok(sources),
            sources @ [a, b] if a.role != b.role => Ok(sources),
            _ => Err(Refusal::Invalid("`inputs` has a role twice.".to_owned())),
        }
    }

    /// The digest under which an idempotency key is stored. A key belongs to a tenant and user.
    pub fn key_digest(&self, caller: &Caller, key: &str) -> Result<String, Refusal> {
        let user = self.owner(caller)?;
        Ok(digest(&[caller.tenant.as_str(), user.as_ref().map_or("", UserId::as_str), key]))
    }

    /// The task that an earlier, identical request made.
    pub fn repeats(&self, receipt: Receipt) -> Result<TaskId, Refusal> {
        if receipt.fingerprint == self.fingerprint() { Ok(receipt.task) } else { Err(Refusal::KeyReused) }
    }

    fn fingerprint(&self) -> String {
        digest(&[&serde_json::to_string(self).expect("an order is plain data")])
    }

    fn content(&self) -> Result<Content, Refusal> {
        let metadata = self.metadata.clone().unwrap_or_default();
        let too_long = |text: &str, longest| text.chars().count() > longest;
        let cause = if self.prompt.0.trim().is_empty() {
            "`prompt` is empty.".to_owned()
        } else if too_long(&self.prompt.0, LONGEST_PROMPT) {
            format!("`prompt` is longer than {LONGEST_PROMPT} characters.")
        } else if metadata.len() > MOST_METADATA {
            format!("`metadata` has more than {MOST_METADATA} entries.")
        } else if metadata.keys().any(|key| too_long(key, LONGEST_METADATA_KEY)) {
            format!("A `metadata` key is longer than {LONGEST_METADATA_KEY} characters.")
        } else if metadata.values().any(|value| too_long(value, LONGEST_METADATA_VALUE)) {
            format!("A `metadata` value is longer than {LONGEST_METADATA_VALUE} characters.")
        } else {
            return Ok(Content { prompt: Some(self.prompt.clone()), metadata, sources: self.sources()?.to_vec() });
        };
        Err(Refusal::Invalid(cause))
    }

    /// Resolves every default, so that what is priced is exactly what is sent.
    fn resolve<'a>(&self, policy: &'a Policy) -> Result<(&'a ModelName, &'a Model, u32, &'a Size), Refusal> {
        let Some((name, model)) = policy.models.get_key_value(self.model.as_str()) else {
            return Err(Refusal::Invalid("`model` is not a known model; GET /v1/models lists them.".to_owned()));
        };
        let seconds = self.seconds.unwrap_or(model.seconds[0]);
        if !model.seconds.contains(&seconds) {
            return Err(Refusal::Invalid(format!("`seconds` must be one of {:?} for `{name}`.", model.seconds)));
        }
        let size = self.size.as_ref().map_or(model.sizes.first(), |size| model.size(size)).ok_or_else(|| {
            let sizes: Vec<_> = model.sizes.iter().map(|size| &size.size).collect();
            Refusal::Invalid(format!("`size` must be one of {sizes:?} for `{name}`."))
        })?;
        Ok((name, model, seconds, size))
    }

    /// A fallback needs the policy's word, the request's or else the feature's, and a price within the hold.
    fn fallback(&self, policy: &Policy, plan: &Plan, class: &Class, model: &Model, size: &Size) -> Fallback {
        let by_feature = plan.fallback_features.contains(&self.feature.clone().unwrap_or_default());
        let other = model.fallback.as_ref().filter(|name| class.allows_model(name) && plan.allows_model(name));
        let other_size = other.and_then(|name| policy.models[name].size(&size.size));
        let affordable = other_size.is_some_and(|other| other.price_per_second <= size.price_per_second);
        if affordable && self.allow_fallback.unwrap_or(by_feature) { Fallback::Allowed } else { Fallback::Forbidden }
    }
}

pub(crate) fn require_allowed(
    (plan, class): (&Plan, &Class),
    name: &ModelName,
    model: &Model,
    seconds: u32,
    roles: &[Role],
) -> Result<(), Refusal> {
    let input = if roles.is_empty() { Input::Text } else { Input::Image };
    let cause = if !plan.allows_model(name) {
        format!("This plan does not include the model `{name}`.")
    } else if !class.allows_model(name) {
        format!("This feature does not allow the model `{name}`.")
    } else if !class.allows_length(seconds) {
        format!("This feature does not allow a length of {seconds} seconds.")
    } else if !class.inputs.contains(&input)
        || !model.inputs.contains(&input)
        || !roles.iter().all(|role| model.takes(*role))
    {
        format!(
            "With this feature, `{name}` does not take {}.",
            if roles.is_empty() { "a text prompt alone" } else { "these images" }
        )
    } else {
        return Ok(());
    };
    Err(Refusal::InputNotAllowed(cause))
}

/// Decides a request whose idempotency key is unused. `random` becomes the end of the task's id.
pub fn admit(
    caller: &Caller,
    order: &Order,
    key: &str,
    standing: impl Into<Standing>,
    policy: &Arc<Policy>,
    now: Instant,
    random: u32,
) -> Result<Change, Refusal> {
    let content = order.content()?;
    let (Standing { mut account, usage, sources_until }, user) = (standing.into(), order.owner(caller)?);
    account.tenant.require_not_suspended()?;
    let plan = policy.plan(&account.tenant.plan)?;
    let feature = order.feature.clone().unwrap_or_default();
    let Some(class_name) = plan.features.get(&feature).filter(|_| caller.may_use(&feature)) else {
        return Err(Refusal::FeatureNotAllowed(feature));
    };
    let class = &policy.classes[class_name];
    let (model_name, model, seconds, size) = order.resolve(policy)?;
    let roles: Vec<Role> = content.sources.iter().map(|source| source.role).collect();
    require_allowed((plan, class), model_name, model, seconds, &roles)?;
    let price = size.price_per_second.times(seconds);
    if order.max_price.is_some_and(|most| price > most) {
        return Err(Refusal::PriceTooHigh(price));
    }
    let user_limits = plan.user.as_ref().filter(|_| user.is_some());
    user_limits.map_or(Ok(()), |limits| limits.require_order(usage, price))?;
    account.require_room_to_wait(plan.max_waiting)?;
    if account.unfinished(class_name) >= class.max_unfinished {
        return Err(Refusal::TooManyUnfinished(class_name.clone(), class.max_unfinished));
    }
    let room = (plan.max_waiting - account.waiting()).min(class.max_unfinished - account.unfinished(class_name));
    let (period, credit_taken) = (account.tenant.period, account.tenant.credit_taken);
    let hold = account.hold(price, now)?;
    let dropped_cohorts = drop_drained_cohorts(&mut account, policy);
    let only_counts = dropped_cohorts.is_empty() && hold.period == period.purse;
    let intake = Intake {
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
        feature,
        class: class_name.clone(),
        model: model_name.clone(),
        pool: model.pool.clone(),
        seconds,
        size: size.size.clone(),
        hold,
        has_metadata: !content.metadata.is_empty(),
        batch: order.batch.clone(),
        metered: user_limits.is_some(),
        notify: tenant.has_webhook,
        erased: false,
        fallback: order.fallback(policy, plan, class, model, size),
        created_at: now,
        updated_at: now,
        start_by: sources_until.into_iter().fold(now + class.start_within, Instant::min),
        stage: Stage::Backlog,
        waiting: true,
        slot: None,
        cancel: None,
        review: None,
        attempts: Vec::new(),
        video_type: VideoType::default(),
        event_count: 0,
    };
    let (lane, receipt) = (task.lane(), Receipt { task: task.id.clone(), fingerprint: order.fingerprint() });
    let draft = Draft::admitted(task, policy.clone(), now);
    let mut change = Change::of_lane(&lane, vec![draft], Seating::new(tenant, plan.max_active));
    change.tenant_edit = if only_counts { TenantEdit::Intake(intake) } else { TenantEdit::Whole };
    change.tally.dropped_cohorts = dropped_cohorts;
    change.tally.users.values_mut().for_each(|usage| usage.limits = user_limits.copied().unwrap_or_default());
    change.admission = Some((content, receipt));
    Ok(change)
}

/// Keeps the tenant's items from growing with every policy version.
fn drop_drained_cohorts(account: &mut Account, policy: &Policy) -> Vec<String> {
    let current = format!("{}/", policy.version);
    let drained = account.cohorts().filter(|(cohort, waiting)| *waiting == 0 && !cohort.starts_with(&current));
    let drained: Vec<String> = drained.map(|(cohort, _)| cohort.clone()).collect();
    account.tenant.began_waiting.retain(|cohort, _| !drained.contains(cohort));
    drained
}
