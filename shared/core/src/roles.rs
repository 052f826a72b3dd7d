//! What each kind of operator may do.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperatorRole {
    Viewer,
    Support,
    /// For a sign-up backend.
    Billing,
    #[default]
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    Read,
    /// Read users' prompts, text options and metadata.
    ReadContent,
    /// Resolve, cancel and move tasks; pause pools; suspend tenants.
    Decide,
    /// Make, change and close tenants; manage their keys; credit, debit and refund.
    Bill,
    /// Apply policies, and set the operator's webhook.
    Configure,
    /// No role has this, since its holder could act under any name. The deployment's own key does.
    ManageAdminKeys,
}

impl OperatorRole {
    pub fn rights(self) -> &'static [Right] {
        match self {
            Self::Viewer => &[Right::Read],
            Self::Support => &[Right::Read, Right::ReadContent, Right::Decide],
            Self::Billing => &[Right::Read, Right::Bill],
            Self::Admin => &[Right::Read, Right::ReadContent, Right::Decide, Right::Bill, Right::Configure],
        }
    }

    pub fn is_admin(&self) -> bool {
        *self == Self::Admin
    }
}
