//! Sharing a kind of work among tenants, so that one whose peers are slow holds up no other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

/// Each tenant can run one piece of work whatever the others hold. Beyond that it borrows from a common stock, of
/// which it may have half.
pub struct Shares {
    /// Bounds the tenants that run their own one piece at once.
    firsts: Semaphore,
    common: Semaphore,
    most_borrowed: usize,
    /// The tenants that have work, and how many pieces each.
    tenants: Mutex<HashMap<String, (usize, Arc<Share>)>>,
}

struct Share {
    own: Semaphore,
    borrowed: Semaphore,
}

/// Takes its tenant off the list when the last of its work is done or dropped.
struct Member<'a> {
    shares: &'a Shares,
    tenant: &'a str,
    share: Arc<Share>,
}

impl Shares {
    pub fn new(tenants_at_once: usize, common: usize) -> Self {
        Self {
            firsts: Semaphore::new(tenants_at_once),
            common: Semaphore::new(common),
            most_borrowed: common / 2,
            tenants: Mutex::default(),
        }
    }

    /// Runs `work` once it is the tenant's turn.
    pub async fn run<T>(&self, tenant: &str, work: impl Future<Output = T>) -> T {
        let member = self.join(tenant);
        let own = async { (member.share.own.acquire().await, self.firsts.acquire().await) };
        let borrowed = async { (member.share.borrowed.acquire().await, self.common.acquire().await) };
        let _permits = tokio::select! {
            biased;
            permits = own => permits,
            permits = borrowed => permits,
        };
        work.await
    }

    fn join<'a>(&'a self, tenant: &'a str) -> Member<'a> {
        let new = || Arc::new(Share { own: Semaphore::new(1), borrowed: Semaphore::new(self.most_borrowed) });
        let mut tenants = self.tenants.lock().unwrap_or_else(PoisonError::into_inner);
        let (pieces, share) = tenants.entry(tenant.to_owned()).or_insert_with(|| (0, new()));
        *pieces += 1;
        Member { shares: self, tenant, share: share.clone() }
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut tenants = self.shares.tenants.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((pieces, _)) = tenants.get_mut(self.tenant) else { return };
        *pieces -= 1;
        if *pieces == 0 {
            tenants.remove(self.tenant);
        }
    }
}
