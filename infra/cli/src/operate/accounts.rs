//! Pools, tenants and keys.

use reelq_core::{Money, PlanName, PoolName, TenantId};
use reqwest::Method;
use serde_json::{Value, json};

use crate::output::{Columns, Output, line, table, text};
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show, pause and resume pools
    #[command(subcommand)]
    Pool(Pool),
    /// Make, show, credit and suspend tenants
    #[command(subcommand)]
    Tenant(Tenant),
    /// Make, list and revoke tenants' API keys and named admin keys
    #[command(subcommand)]
    Key(Key),
}

#[derive(clap::Subcommand)]
pub enum Pool {
    /// Show each pool's slots, line, accounts and pauses
    List,
    /// Start no task until it is resumed
    Pause { pool: PoolName },
    /// End a pause, whoever began it
    Resume { pool: PoolName },
}

#[derive(clap::Subcommand)]
pub enum Tenant {
    /// Show each tenant's budget and load
    List {
        /// Only those whose names start so, in any case
        name: Option<TenantId>,
    },
    /// Show one tenant
    Show { tenant: TenantId },
    /// Take back as much of an amount of credit as is unspent, once for each reference
    Debit {
        tenant: TenantId,
        amount: Money,
        /// Such as a dispute's number
        #[arg(long)]
        reference: String,
    },
    /// Close it for good: its keys and content are erased, and its ledger stays
    Close {
        tenant: TenantId,
        #[arg(long)]
        note: String,
    },
    /// Create a tenant, or change its terms. What is left out stays.
    Put {
        tenant: TenantId,
        #[arg(long)]
        plan: Option<PlanName>,
        /// What it may spend in each period
        #[arg(long, requires = "period")]
        limit: Option<Money>,
        #[arg(long, requires = "limit", value_parser = ["day", "month", "total"])]
        period: Option<String>,
        /// Record its statement that it holds the rights to the files inside its requests
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        holds_rights: Option<bool>,
    },
    /// Add prepaid credit, once for each reference
    Credit {
        tenant: TenantId,
        amount: Money,
        /// Such as an invoice number
        #[arg(long)]
        reference: String,
    },
    /// Show every hold, charge, release, refund, credit and debit
    Ledger { tenant: TenantId },
    /// Refuse its orders, and cancel what it has waiting
    Suspend {
        tenant: TenantId,
        #[arg(long)]
        note: String,
    },
    /// Let a suspended tenant order again
    Resume { tenant: TenantId },
}

#[derive(clap::Subcommand)]
pub enum Key {
    /// Make a key. It is shown this once.
    #[command(group = clap::ArgGroup::new("holder").args(["tenant", "operator"]).required(true))]
    Create {
        #[arg(long)]
        tenant: Option<TenantId>,
        /// Make an admin key under this name
        #[arg(long)]
        operator: Option<String>,
        /// What that admin key may do [default: admin]
        #[arg(long, conflicts_with = "tenant", value_parser = ["viewer", "support", "billing", "admin"])]
        role: Option<String>,
    },
    /// List a tenant's keys, or without one the admin keys
    List {
        #[arg(long)]
        tenant: Option<TenantId>,
    },
    /// Revoke a tenant's key, or without one an admin key
    Revoke {
        id: String,
        #[arg(long)]
        tenant: Option<TenantId>,
    },
}

const POOL: Columns = &[
    ("pool", "/id"),
    ("provider", "/provider"),
    ("slots", "/slots"),
    ("busy", "/busy"),
    ("unconfirmed", "/unconfirmed"),
    ("in line", "/in_line"),
    ("paused", "/paused/reason"),
    ("until", "/paused/until"),
];
const TENANT: Columns = &[
    ("tenant", "/id"),
    ("plan", "/plan"),
    ("limit", "/budget/limit"),
    ("period", "/budget/period"),
    ("held", "/budget/held"),
    ("spent", "/budget/spent"),
    ("credit held", "/budget/credit/held"),
    ("credit spent", "/budget/credit/spent"),
    ("credit left", "/budget/credit/available"),
    ("running", "/active"),
    ("waiting", "/waiting"),
    ("why suspended", "/suspended/note"),
];
const LEDGER: Columns = &[
    ("at", "/at"),
    ("kind", "/kind"),
    ("amount", "/amount"),
    ("of credit", "/from_credit"),
    ("task", "/task"),
    ("reference", "/reference"),
    ("operator", "/operator"),
];
const KEY: Columns = &[("id", "/id"), ("name", "/name"), ("role", "/role"), ("created", "/created_at")];

pub const PAUSE: Columns = &[
    ("paused account", "/account"),
    ("model", "/provider_model"),
    ("reason", "/reason"),
    ("next try", "/until"),
    ("last refused", "/task"),
    ("the provider said", "/last_words"),
];
const ACCOUNT: Columns = &[
    ("account", "/id"),
    ("slots", "/slots"),
    ("busy", "/busy"),
    ("cost today", "/cost_today"),
    ("cap", "/max_cost_per_day"),
    ("submits a minute", "/max_submits_per_minute"),
];

fn print_pools(pools: &Value) {
    table(pools, POOL, "There are none.");
    for pool in pools.as_array().into_iter().flatten() {
        line(format_args!("\nIn {}:", text(&pool["id"])));
        table(&pool["accounts"], ACCOUNT, "");
        table(&pool["pauses"], PAUSE, "Nothing has paused by itself.");
        if pool["waiting_at_cap"].as_u64() > Some(0) {
            line(format_args!("{} tasks in line wait for midnight UTC, or for a higher cap.", pool["waiting_at_cap"]));
        }
    }
}

fn print_tenant(tenant: &Value) {
    let more = [("suspended by", "/suspended/by"), ("closed", "/closed_at"), ("holds rights", "/holds_rights")];
    for (name, pointer) in TENANT.iter().chain(&more) {
        line(format_args!("{name:<15}{}", text(tenant.pointer(pointer).unwrap_or(&Value::Null))));
    }
}

fn at(tenant: &TenantId, tail: &str) -> String {
    format!("/admin/v1/tenants/{tenant}{tail}")
}

fn keys(tenant: Option<TenantId>) -> String {
    tenant.map_or("/admin/v1/keys".to_owned(), |tenant| at(&tenant, "/keys"))
}

impl Command {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        let (reply, columns): (Value, Columns) = match self {
            Self::Pool(Pool::List) => {
                output.show(&remote.list("/admin/v1/pools").await?, print_pools);
                return Ok(());
            }
            Self::Pool(Pool::Pause { pool }) => {
                (remote.post(&format!("/admin/v1/pools/{pool}/pause"), json!({})).await?, POOL)
            }
            Self::Pool(Pool::Resume { pool }) => {
                (remote.post(&format!("/admin/v1/pools/{pool}/resume"), json!({})).await?, POOL)
            }
            Self::Tenant(Tenant::List { name }) => {
                let query = name.map(|name| format!("?name={name}")).unwrap_or_default();
                (remote.list(&format!("/admin/v1/tenants{query}")).await?, TENANT)
            }
            Self::Tenant(Tenant::Show { tenant }) => {
                output.show(&remote.get(&at(&tenant, "")).await?, print_tenant);
                return Ok(());
            }
            Self::Tenant(Tenant::Debit { tenant, amount, reference }) => (
                remote.post(&at(&tenant, "/debits"), json!({ "amount": amount, "reference": reference })).await?,
                &[
                    ("tenant", "/id"),
                    ("debited", "/debited"),
                    ("spent or held", "/shortfall"),
                    ("credit left", "/budget/credit/available"),
                ],
            ),
            Self::Tenant(Tenant::Close { tenant, note }) => (
                remote.post(&at(&tenant, "/close"), json!({ "note": note })).await?,
                &[("tenant", "/id"), ("closed", "/closed_at")],
            ),
            Self::Tenant(Tenant::Put { tenant, plan, limit, period, holds_rights }) => {
                let budget = limit.map(|limit| json!({ "limit": limit, "period": period }));
                let settings = json!({ "plan": plan, "budget": budget, "holds_rights": holds_rights });
                (remote.json(remote.request(Method::PUT, &at(&tenant, "")).json(&settings)).await?, TENANT)
            }
            Self::Tenant(Tenant::Credit { tenant, amount, reference }) => (
                remote.post(&at(&tenant, "/credits"), json!({ "amount": amount, "reference": reference })).await?,
                TENANT,
            ),
            Self::Tenant(Tenant::Ledger { tenant }) => (remote.list(&at(&tenant, "/ledger")).await?, LEDGER),
            Self::Tenant(Tenant::Suspend { tenant, note }) => {
                (remote.post(&at(&tenant, "/suspend"), json!({ "note": note })).await?, TENANT)
            }
            Self::Tenant(Tenant::Resume { tenant }) => (remote.post(&at(&tenant, "/resume"), json!({})).await?, TENANT),
            Self::Key(Key::Create { tenant, operator, role }) => (
                remote
                    .post(
                        &keys(tenant),
                        operator.map_or(
                            json!({}),
                            |name| json!({ "name": name, "role": role.as_deref().unwrap_or("admin") }),
                        ),
                    )
                    .await?,
                &[("id", "/id"), ("name", "/name"), ("key, shown once", "/key")],
            ),
            Self::Key(Key::List { tenant }) => {
                let none = if tenant.is_some() {
                    "It has no keys."
                } else {
                    "There are no named admin keys. For a tenant's, pass --tenant."
                };
                output.table(&remote.list(&keys(tenant)).await?, KEY, none);
                return Ok(());
            }
            Self::Key(Key::Revoke { id, tenant }) => {
                remote.send(remote.request(Method::DELETE, &format!("{}/{id}", keys(tenant)))).await?;
                (json!({ "revoked": id }), &[("revoked", "/revoked")])
            }
        };
        output.table(&reply, columns, "There are none.");
        Ok(())
    }
}
