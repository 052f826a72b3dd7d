//! What the planner asks to have read, and what it has been told.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::lines::Lines;
use super::{LineRead, PoolHealth, Slot};
use crate::ids::{PolicyVersion, SecretName, TenantId};
use crate::policy::Policy;
use crate::task::LineEntry;
use crate::tenant::TenantState;

/// What the planner must know before it can go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Line(LineRead),
    /// The pool's health and its busy slots.
    Pool,
    Policy(PolicyVersion),
    /// Whether this account's API key is set.
    Key(SecretName),
    Tenants(Vec<TenantId>),
}

impl From<LineRead> for Need {
    fn from(read: LineRead) -> Self {
        Self::Line(read)
    }
}

/// The answer to a [`Need`]. What cannot be read is `None` or left out, and its tasks are passed over.
pub enum Fact {
    Line { read: LineRead, entries: Vec<LineEntry>, more: bool },
    Pool(PoolState),
    Policy(PolicyVersion, Option<Arc<Policy>>),
    Key { secret: SecretName, is_set: bool },
    Tenants { asked: Vec<TenantId>, found: Vec<TenantState> },
}

#[derive(Clone, Debug, Default)]
pub struct PoolState {
    pub health: PoolHealth,
    pub busy: Vec<Slot>,
}

pub(super) struct Facts {
    pub lines: Lines,
    pub pool: Option<PoolState>,
    pub policies: BTreeMap<PolicyVersion, Option<Arc<Policy>>>,
    pub keys: BTreeMap<SecretName, bool>,
    pub tenants: BTreeMap<TenantId, Option<TenantState>>,
}

impl Facts {
    pub fn new(current: &Arc<Policy>) -> Self {
        Self {
            lines: Lines::unread(),
            pool: None,
            policies: [(current.version.clone(), Some(current.clone()))].into(),
            keys: BTreeMap::new(),
            tenants: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Line { read, entries, more } => self.lines.add(&read, entries, more),
            Fact::Pool(state) => self.pool = Some(state),
            Fact::Policy(version, policy) => _ = self.policies.insert(version, policy),
            Fact::Key { secret, is_set } => _ = self.keys.insert(secret, is_set),
            Fact::Tenants { asked, found } => {
                self.tenants.extend(asked.into_iter().map(|id| (id, None)));
                self.tenants.extend(found.into_iter().map(|state| (state.tenant.id.clone(), Some(state))));
            }
        }
    }

    pub fn pool(&self) -> Result<&PoolState, Need> {
        self.pool.as_ref().ok_or(Need::Pool)
    }

    pub fn policy(&self, version: &PolicyVersion) -> Result<Option<&Arc<Policy>>, Need> {
        self.policies.get(version).map(Option::as_ref).ok_or_else(|| Need::Policy(version.clone()))
    }

    pub fn has_key(&self, secret: &SecretName) -> Result<bool, Need> {
        self.keys.get(secret).copied().ok_or_else(|| Need::Key(secret.clone()))
    }
}
