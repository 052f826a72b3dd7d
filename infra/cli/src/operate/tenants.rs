//! `reelq tenant`.

use reelq_core::{Money, PlanName, TenantId};
use reqwest::Method;
use serde_json::{Value, json};

use crate::output::{Columns, Output, line, text};
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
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

fn print_tenant(tenant: &Value) {
    let more = [("suspended by", "/suspended/by"), ("closed", "/closed_at"), ("holds rights", "/holds_rights")];
    for (name, pointer) in TENANT.iter().chain(&more) {
        line(format_args!("{name:<15}{}", text(tenant.pointer(pointer).unwrap_or(&Value::Null))));
    }
}

fn at(tenant: &TenantId, tail: &str) -> String {
    format!("/admin/v1/tenants/{tenant}{tail}")
}

impl Command {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        let (reply, columns): (Value, Columns) = match self {
            Self::List { name } => {
                let query = name.map(|name| format!("?name={name}")).unwrap_or_default();
                (remote.list(&format!("/admin/v1/tenants{query}")).await?, TENANT)
            }
            Self::Show { tenant } => {
                output.show(&remote.get(&at(&tenant, "")).await?, print_tenant);
                return Ok(());
            }
            Self::Debit { tenant, amount, reference } => (
                remote.post(&at(&tenant, "/debits"), json!({ "amount": amount, "reference": reference })).await?,
                &[
                    ("tenant", "/id"),
                    ("debited", "/debited"),
                    ("spent or held", "/shortfall"),
                    ("credit left", "/budget/credit/available"),
                ],
            ),
            Self::Close { tenant, note } => (
                remote.post(&at(&tenant, "/close"), json!({ "note": note })).await?,
                &[("tenant", "/id"), ("closed", "/closed_at")],
            ),
            Self::Put { tenant, plan, limit, period, holds_rights } => {
                let budget = limit.map(|limit| json!({ "limit": limit, "period": period }));
                let settings = json!({ "plan": plan, "budget": budget, "holds_rights": holds_rights });
                (remote.json(remote.request(Method::PUT, &at(&tenant, "")).json(&settings)).await?, TENANT)
            }
            Self::Credit { tenant, amount, reference } => (
                remote.post(&at(&tenant, "/credits"), json!({ "amount": amount, "reference": reference })).await?,
                TENANT,
            ),
            Self::Ledger { tenant } => (remote.list(&at(&tenant, "/ledger")).await?, LEDGER),
            Self::Suspend { tenant, note } => {
                (remote.post(&at(&tenant, "/suspend"), json!({ "note": note })).await?, TENANT)
            }
            Self::Resume { tenant } => (remote.post(&at(&tenant, "/resume"), json!({})).await?, TENANT),
        };
        output.table(&reply, columns, "There are none.");
        Ok(())
    }
}
