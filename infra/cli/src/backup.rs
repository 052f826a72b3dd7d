//! `reelq backup`: save a running server's table and files in one file.

pub mod archive;
pub mod restore;

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use reqwest::Method;

use crate::output::{Output, line};
use crate::remote::Remote;
use crate::serve::folder::sync_folder;

#[derive(clap::Args)]
pub struct Options {
    /// Where to save it. An earlier backup there is replaced only by a whole one.
    file: PathBuf,
}

pub async fn run(Options { file }: &Options, remote: &Remote, output: Output) -> anyhow::Result<()> {
    let unwritable = || format!("cannot write {}", file.display());
    ensure!(!file.is_dir(), "{} is a folder; name a file", file.display());
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Only its owner can read it.
    let mut partial = tempfile::Builder::new().prefix(".reelq-backup-").tempfile_in(folder).with_context(unwritable)?;
    let sent = remote.send(remote.request(Method::GET, "/admin/v1/backup")).await;
    let mut response = sent.context("no backup was made; it takes `reelq serve`, and an admin's key")?;
    while let Some(chunk) = response.chunk().await.context("the backup was cut off")? {
        partial.write_all(&chunk).with_context(unwritable)?;
    }
    partial.as_file().sync_all().with_context(unwritable)?;
    partial.rewind()?;
    let summary =
        archive::read(partial.as_file(), |_, _| Ok(())).context("the server's log says why its backup is not whole")?;
    partial.persist(file).with_context(unwritable)?;
    sync_folder(folder).with_context(unwritable)?;
    output.show(
        &serde_json::json!({ "items": summary.items, "files": summary.files, "at": summary.began_at.to_string() }),
        |_| {
            line(format_args!(
                "Saved {} items and {} files, as of {}.",
                summary.items, summary.files, summary.began_at
            ));
        },
    );
    Ok(())
}
