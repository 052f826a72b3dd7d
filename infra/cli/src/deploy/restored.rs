//! Taking a table from DynamoDB's point-in-time recovery into use.

use anyhow::{Context, ensure};
use reelq_core::{Instant, Restore};
use reelq_engine::{Clock, SystemClock};
use reelq_store::restore_mark;
use reelq_store::table::{Item, Value};
use serde_json::json;

use super::Options;

pub const PARAMETER: &str = "RestoredTable";

impl Options {
    pub(super) fn require_restored(&self, table: &str, to: Instant) -> anyhow::Result<()> {
        ensure!(to < SystemClock.now(), "--restored-to is in the future");
        let about = self.aws(&["dynamodb", "describe-table", "--table-name", table])?;
        let about = &about.with_context(|| format!("there is no table `{table}`"))?["Table"];
        ensure!(about["TableStatus"] == "ACTIVE", "`{table}` is still being restored; try again when it is active");
        let mut indexes = about["GlobalSecondaryIndexes"].as_array().into_iter().flatten();
        let is_usable = |index: &serde_json::Value| index["IndexName"] == "due" && index["IndexStatus"] == "ACTIVE";
        ensure!(indexes.any(is_usable), "`{table}` must be restored with its index `due`");
        Ok(())
    }

    /// Marks the table so that what waits in it is held, and turns on the two settings that a recovery drops.
    pub(super) fn guard_restored(&self, table: &str, to: Instant) -> anyhow::Result<()> {
        let call = |command: &str, arguments: &[&str]| {
            self.aws(&[&["dynamodb", command, "--table-name", table], arguments].concat())
        };
        let mark = dynamodb_json(restore_mark(&Restore::new(to, SystemClock.now())));
        call("put-item", &["--item", &mark])?.with_context(|| format!("there is no table `{table}`"))?;
        call(
            "update-continuous-backups",
            &["--point-in-time-recovery-specification", "PointInTimeRecoveryEnabled=true"],
        )?;
        let expiry = call("describe-time-to-live", &[])?.unwrap_or_default();
        if expiry["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED" {
            call("update-time-to-live", &["--time-to-live-specification", "Enabled=true,AttributeName=expires"])?;
        }
        Ok(())
    }
}

fn dynamodb_json(Item { key, values }: Item) -> String {
    let mut item = json!({ "pk": { "S": key.pk }, "sk": { "S": key.sk } });
    for (name, value) in values {
        item[name] = match value {
            Value::Text(text) | Value::Foreign(text) => json!({ "S": text }),
            Value::Number(number) => json!({ "N": number.to_string() }),
            Value::Flag(flag) => json!({ "BOOL": flag }),
        };
    }
    item.to_string()
}
