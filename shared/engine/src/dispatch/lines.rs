//! A pool's lines, read only as far as a pass needs them, so that a dispatch costs the same at any depth.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use reelq_core::{Account, Floor, LineEntry, Policy, Pool, PoolName, Score, Slot, TaskId, TenantId};
use reelq_store::{LinePage, LineStart};

use crate::engine::Engine;
use crate::error::{Error, skip_unreadable};

/// About one read unit.
pub(super) const FIRST_PAGE: usize = 10;
const LARGEST_PAGE: usize = 320;

/// The entries of one class and policy version, oldest first.
struct Line {
    policy: Arc<Policy>,
    entries: VecDeque<LineEntry>,
    /// The last entry read, if more may follow it.
    read_to: Option<LineEntry>,
    page_size: usize,
}

pub(super) struct Lines<'a> {
    engine: &'a Engine,
    pool: &'a PoolName,
    lines: Vec<Line>,
    /// The tenants met so far, and how many more tasks each may start.
    tenants: BTreeMap<TenantId, (Account, u64)>,
    /// The first entry of each tenant that was passed over for its limit.
    passed_over: BTreeMap<TenantId, LineEntry>,
    /// Tasks that were chosen earlier in the pass, and could not be made ready to send.
    pub unfit: BTreeSet<TaskId>,
    unreadable: BTreeSet<TenantId>,
}

/// A task that the scheduler chose.
pub(super) struct Pick {
    pub entry: LineEntry,
    pub score: Score,
    pub slot: u32,
}

impl<'a> Lines<'a> {
    /// Finds every line that has entries, skipping over the rest of each long one.
    pub async fn open(engine: &'a Engine, pool: &'a PoolName, mut page: LinePage) -> Result<Self, Error> {
        let mut lines: Vec<Line> = Vec::new();
        loop {
            for entries in page.entries.chunk_by(|a, b| (&a.class, &a.policy) == (&b.class, &b.policy)) {
                let Some(policy) = skip_unreadable(engine.policy(&entries[0].policy).await)? else { continue };
                lines.push(Line { policy, entries: entries.to_vec().into(), read_to: None, page_size: FIRST_PAGE });
            }
            let Some(last) = page.entries.pop().filter(|_| page.more) else {
                return Ok(Self {
                    engine,
                    pool,
                    lines,
                    tenants: BTreeMap::new(),
                    passed_over: BTreeMap::new(),
                    unfit: BTreeSet::new(),
                    unreadable: BTreeSet::new(),
                });
            };
            if let Some(line) = lines.last_mut().filter(|line| line.entries.back() == Some(&last)) {
                line.read_to = Some(last.clone());
            }
            page = engine.store().line(pool, LineStart::AfterLineOf(&last), FIRST_PAGE).await?;
        }
    }

    /// The best task that may start now, with its slot.
    pub async fn pick(&mut self, floor: &mut Floor) -> Result<Option<Pick>, Error> {
        if floor.room() == 0 {
            return Ok(None);
        }
        for index in 0..self.lines.len() {
            self.skip_to_eligible(index, floor.room()).await?;
        }
        let heads = self.lines.iter().enumerate().filter_map(|(index, line)| {
            line.entries.front().map(|entry| (index, entry, &line.policy.classes[&entry.class]))
        });
        let Some((index, score, slot)) = floor.pick(heads, self.engine.now()) else { return Ok(None) };
        let Some(entry) = self.lines[index].entries.pop_front() else { return Ok(None) };
        self.tenants.entry(entry.tenant.clone()).and_modify(|(_, room)| *room -= 1);
        Ok(Some(Pick { entry, score, slot }))
    }

    /// The tenants that were passed over, and should have their next turn kept for this pool.
    pub fn starving(&self, busy: &[Slot]) -> Vec<TenantId> {
        let starves = |id, entry| {
            self.tenants.get(id).is_some_and(|(account, _)| account.starves_at(entry, busy, self.engine.now()))
        };
        self.passed_over.iter().filter(|(id, entry)| starves(*id, entry)).map(|(id, _)| id.clone()).collect()
    }

    /// Leaves out the lines of earlier accounts whose key is gone, which would otherwise stop the whole pool.
    pub async fn drop_keyless(&mut self, current: &Pool) {
        for line in std::mem::take(&mut self.lines) {
            let pool = &line.policy.pools[self.pool];
            if pool.secret == current.secret || matches!(self.engine.provider_key(pool).await, Ok(Some(_))) {
                self.lines.push(line);
            } else {
                tracing::error!(pool = %self.pool, secret = %pool.secret, "tasks of an earlier policy version wait for a missing key");
            }
        }
    }

    /// Only a task of the current account can show that the pool works again, so one goes first if there is any.
    pub fn keep_for_probe(&mut self, current: &Pool) {
        let is_current = |line: &Line| line.policy.pools[self.pool].has_account_of(current);
        if self.lines.iter().any(is_current) {
            self.lines.retain(is_current);
        }
    }

    pub fn take_account(&mut self, tenant: &TenantId) -> Option<Account> {
        self.tenants.remove(tenant).map(|(account, _)| account)
    }

    async fn skip_to_eligible(&mut self, index: usize, wanted: usize) -> Result<(), Error> {
        let mut skipped = 0;
        loop {
            let line = &mut self.lines[index];
            let Some(entry) = line.entries.front() else {
                let Some(last) = line.read_to.take() else { return Ok(()) };
                line.page_size = (line.page_size * 2).min(LARGEST_PAGE);
                let page =
                    self.engine.store().line(self.pool, LineStart::WithinLineAfter(&last), line.page_size).await?;
                line.read_to = page.entries.last().filter(|_| page.more).cloned();
                line.entries = page.entries.into();
                continue;
            };
            match self.tenants.get(&entry.tenant) {
                _ if !entry.may_start(self.engine.now()) || self.unfit.contains(&entry.task) => {}
                Some((_, 0)) => {
                    skipped += 1;
                    self.passed_over.entry(entry.tenant.clone()).or_insert_with(|| entry.clone());
                }
                Some(_) => return Ok(()),
                None if self.unreadable.contains(&entry.tenant) => {}
                None => {
                    // The more entries are skipped, the further ahead tenants are read, all at once.
                    self.meet_tenants(index, wanted + skipped).await?;
                    continue;
                }
            }
            line.entries.pop_front();
        }
    }

    async fn meet_tenants(&mut self, index: usize, ahead: usize) -> Result<(), Error> {
        let upcoming = self.lines[index].entries.iter().take(ahead).map(|entry| &entry.tenant);
        let new: BTreeSet<TenantId> = upcoming.filter(|id| !self.tenants.contains_key(*id)).cloned().collect();
        for account in self.engine.readable_accounts(new.iter().cloned().collect()).await? {
            let room =
                account.room_to_run(self.engine.max_active(&account.tenant).await?, self.pool, self.engine.now());
            self.tenants.insert(account.tenant.id.clone(), (account, room));
        }
        self.unreadable.extend(new.into_iter().filter(|id| !self.tenants.contains_key(id)));
        Ok(())
    }
}
