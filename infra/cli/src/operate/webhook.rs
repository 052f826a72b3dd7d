//! The operator's webhook endpoint.

use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use crate::output::{Columns, Output};
use crate::remote::Remote;

const PATH: &str = "/admin/v1/webhook";
const ENDPOINT: Columns = &[("url", "/url"), ("signing secret", "/secret")];
const DELIVERY: Columns = &[
    ("delivery", "/id"),
    ("type", "/type"),
    ("tenant", "/data/tenant"),
    ("task", "/data/task"),
    ("status", "/status"),
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set it, for tasks ordered from now on
    Set {
        // `url` is the name of a global option.
        endpoint: Url,
    },
    /// Show it, with its signing secret
    Show,
    /// Make a new signing secret; the old one signs as well for a day
    Rotate,
    /// Remove it
    Remove,
    /// Show the latest deliveries
    Deliveries,
}

impl Command {
    pub async fn run(self, remote: &Remote, output: Output) -> anyhow::Result<()> {
        let (reply, columns): (Value, Columns) = match self {
            Self::Set { endpoint } => {
                (remote.json(remote.request(Method::PUT, PATH).json(&json!({ "url": endpoint }))).await?, ENDPOINT)
            }
            Self::Show => (remote.get(PATH).await?, ENDPOINT),
            Self::Rotate => (remote.post(&format!("{PATH}/rotate"), json!({})).await?, ENDPOINT),
            Self::Remove => {
                remote.send(remote.request(Method::DELETE, PATH)).await?;
                (json!({ "removed": true }), &[("removed", "/removed")])
            }
            Self::Deliveries => (remote.get(&format!("{PATH}/deliveries?limit=100")).await?["data"].take(), DELIVERY),
        };
        output.table(&reply, columns, "There are none.");
        Ok(())
    }
}
