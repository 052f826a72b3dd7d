//! How each row ended: on the screen, and in `report.csv`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;

use super::plan::Entry;
use crate::output::text;

impl Entry<'_> {
    /// Why it has no video, if that is settled for this run. One that needs a person may take days.
    pub fn cause(&self) -> Option<String> {
        let Some(task) = self.task.as_ref().filter(|_| self.file.is_none()) else { return self.refusal.clone() };
        match task["state"].as_str() {
            Some("ready") => task["result_expires_at"].is_null().then(|| "Its video is no longer kept.".to_owned()),
            state if matches!(state, Some("failed" | "cancelled")) || task["needs_review"] == true => {
                Some(text(task["error"].get("message").unwrap_or(&task["message"])))
            }
            _ => None,
        }
    }

    fn report(&self) -> Vec<String> {
        let task = self.task.as_ref().unwrap_or(&Value::Null);
        let cell = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let state = task["state"].as_str().unwrap_or(if self.refusal.is_some() { "refused" } else { "not ordered" });
        let file = self.file.as_ref().and_then(|file| file.file_name()).unwrap_or_default();
        vec![
            self.row.key.clone(),
            state.to_owned(),
            self.cause().unwrap_or_default(),
            cell(&task["cost"]["charged"]),
            file.to_string_lossy().into_owned(),
            self.row.line.to_string(),
            cell(&task["id"]),
        ]
    }
}

pub fn write(entries: &[Entry], out: &Path) -> anyhow::Result<PathBuf> {
    let header = ["key", "state", "cause", "price", "file", "line", "task"].map(str::to_owned).to_vec();
    let rows = Vec::from_iter([header].into_iter().chain(entries.iter().map(Entry::report)));
    let path = out.join("report.csv");
    std::fs::write(&path, reelq_api::inert_csv(&rows)).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
