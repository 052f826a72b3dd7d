//! Asking each account what it has made since a restored backup was taken.

use std::collections::BTreeMap;

use reelq_core::{AccountList, AttemptAccount, Candidate, JobSinceBackup, Model, Pool, PoolName, Restore};
use reelq_providers::Provider;

use crate::engine::Engine;
use crate::error::Error;
use crate::secrets::SecretId;

impl Engine {
    pub(super) async fn list_jobs_since_backup(&self) -> Result<(), Error> {
        let Some(restore) = self.store.restore().await?.filter(|restore| restore.is_held && restore.needs_lists())
        else {
            return Ok(());
        };
        let policy = self.current_policy().await?;
        let mut reads = Vec::new();
        for (name, pool) in &policy.pools {
            let Some(model) = policy.models.values().find(|model| model.pool == *name) else { continue };
            reads
                .extend(pool.by_account().into_iter().map(|account| self.list_account(&restore, name, account, model)));
        }
        let lists = futures::future::try_join_all(reads).await?;
        Ok(self.store.save_restore(&Restore { lists: Some(lists), ..restore }).await?)
    }

    async fn list_account(
        &self,
        restore: &Restore,
        name: &PoolName,
        account: Pool,
        model: &Model,
    ) -> Result<AccountList, Error> {
        let outcome = |problem: Option<String>, has_failed| {
            Ok(AccountList { pool: name.clone(), account: account.secret.clone(), problem, has_failed })
        };
        let Some(secret) = SecretId::for_look_up(&account) else {
            return outcome(Some("its provider has no list of jobs".to_owned()), false);
        };
        let Some(key) = self.secrets(&secret).await?.into_iter().next() else {
            return outcome(Some(format!("{} is not set", secret.variable())), true);
        };
        // On AWS the old table is in use until the stack has been changed over.
        let from = restore.forgotten().0;
        let window = (from, restore.forgotten().1.max(self.now()));
        let listed = match Provider::new(&account, model, key, self.transport()).recent_jobs(window).await {
            Ok(listing) => listing.jobs,
            Err(error) => return outcome(Some(format!("its list cannot be read: {error}")), true),
        };
        let is_cut_short = listed.len() >= Provider::MOST_LISTED;
        let job = |listed: Candidate| JobSinceBackup {
            pool: name.clone(),
            account: AttemptAccount { secret: account.secret.clone(), id: account.account_id.clone(), slot: None },
            name: account.job_name(&listed.job),
            prompt_digest: listed.prompt.as_ref().map(JobSinceBackup::digest_of),
            listed,
        };
        let jobs = listed.into_iter().filter(|job| job.at >= from).map(job);
        let jobs = BTreeMap::from_iter(jobs.map(|job| (job.name.clone(), job)));
        self.store.save_jobs_since_backup(restore, &Vec::from_iter(jobs.into_values())).await?;
        outcome(is_cut_short.then(|| format!("only {} of its jobs were read", Provider::MOST_LISTED)), false)
    }
}
