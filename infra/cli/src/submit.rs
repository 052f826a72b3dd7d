//! `reelq submit`: price a file of orders, place them as a batch, and download the videos.
//! It keeps no state of its own: idempotency keys and the files already downloaded are how it carries on.

mod file;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use reelq_core::{BatchName, Instant, Money, Order, VideoType};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use self::file::Row;
use crate::output::{line, text};
use crate::remote::Remote;

/// A request takes 100 orders and 256 KiB.
const ORDERS_PER_CALL: usize = 100;
const BYTES_PER_CALL: usize = 240_000;
/// This many failed calls in a row end the run.
const MOST_FAILURES: u32 = 5;

#[derive(clap::Args)]
pub struct Options {
    /// CSV with a `prompt` column, or JSON Lines
    file: PathBuf,
    /// The same name carries on; another orders the rows anew [default: from the file's name]
    #[arg(long)]
    batch: Option<BatchName>,
    /// For rows that name no model
    #[arg(long)]
    model: Option<String>,
    /// Where the videos go [default: a folder named after the batch]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Order without asking
    #[arg(long)]
    yes: bool,
    /// Print each order and the total price, and order nothing
    #[arg(long)]
    dry_run: bool,
}

struct Run<'a> {
    remote: &'a Remote,
    batch: BatchName,
    out: PathBuf,
    unordered: Vec<&'a Row>,
    /// By task id.
    unfinished: BTreeMap<String, &'a Row>,
    without_video: usize,
    progress: ProgressBar,
}

pub async fn run(options: &Options, remote: &Remote) -> anyhow::Result<()> {
    let in_file = || options.file.display().to_string();
    let rows = file::read(&options.file, options.model.as_deref()).with_context(in_file)?;
    let from_name = || options.file.file_stem()?.to_str()?.replace(' ', "-").parse().ok();
    let batch: BatchName =
        options.batch.clone().or_else(from_name).context("the file's name is no batch name; pass --batch")?;
    let models = remote.list("/v1/models").await?;
    let price = |row: &Row| price(&row.order, &models).with_context(|| format!("{}: line {}", in_file(), row.line));
    let total: Money = rows.iter().map(price).sum::<anyhow::Result<_>>()?;
    if options.dry_run {
        rows.iter().for_each(|row| line(format_args!("{} {}", row.key, json!(row.order))));
    }
    line(format_args!("The price of {} is {total} {}.", counted(rows.len(), "video"), text(&models[0]["currency"])));
    if options.dry_run {
        return Ok(());
    }
    if let Ok(earlier) = remote.get(&format!("/v1/batches/{batch}")).await {
        line(format_args!(
            "The batch `{batch}` has {} already. Rows that were ordered before are not paid for again.",
            counted(serde_json::from_value(earlier["total"].clone())?, "task")
        ));
    }
    if !options.yes {
        confirm()?;
    }
    let out = options.out.clone().unwrap_or(batch.as_str().into());
    std::fs::create_dir_all(&out).with_context(|| format!("cannot make the folder {}", out.display()))?;
    let unordered: Vec<&Row> = rows.iter().collect();
    let progress = ProgressBar::new(rows.len() as u64);
    progress.set_style(ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}")?);
    let mut run = Run { remote, batch, out, unordered, unfinished: BTreeMap::new(), without_video: 0, progress };
    run.finish().await.context("stopped; run the same command again to carry on")?;
    line(format_args!("The folder {} has {}.", run.out.display(), counted(rows.len() - run.without_video, "video")));
    ensure!(
        run.without_video == 0,
        "{} got no video; the causes are above. To order a failed or cancelled row anew, give it a new `key`",
        counted(run.without_video, "row")
    );
    Ok(())
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn price(order: &Order, models: &Value) -> anyhow::Result<Money> {
    let find =
        |list: &Value, field: &str, wanted: &str| list.as_array()?.iter().find(|one| one[field] == wanted).cloned();
    let model =
        find(models, "id", &order.model).with_context(|| format!("the model {:?} is not on offer", order.model))?;
    let size = order.size.as_ref().map_or(Some(model["sizes"][0].clone()), |size| find(&model["sizes"], "size", size));
    let size =
        size.with_context(|| format!("`{}` has no size {:?}", order.model, order.size.as_deref().unwrap_or("")))?;
    let feature = order.feature.clone().unwrap_or_default();
    let seconds = order.seconds.map_or(model["default_seconds"].clone(), Value::from);
    let lengths = model["features"][feature.as_str()]
        .as_array()
        .with_context(|| format!("the feature `{feature}` is not on offer"))?;
    ensure!(lengths.contains(&seconds), "`seconds` must be one of {}", json!(lengths));
    Ok(serde_json::from_value::<Money>(size["price_per_second"].clone())?.times(serde_json::from_value(seconds)?))
}

fn confirm() -> anyhow::Result<()> {
    ensure!(std::io::stdin().is_terminal(), "pass --yes to order without being asked");
    eprint!("Order them? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was ordered");
    Ok(())
}

fn video_file(out: &Path, row: &Row, kind: VideoType) -> PathBuf {
    out.join(format!("{}.{}", row.key, kind.ending()))
}

/// A file that is older than the task is from another batch's row with the same key.
fn is_video_of(task: &Value, file: &Path) -> bool {
    let ordered = task["created_at"].as_str().and_then(|at| at.parse::<Instant>().ok());
    let written = file.metadata().and_then(|about| about.modified()).ok();
    let written = written.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    ordered.zip(written).is_some_and(|(ordered, written)| written.as_millis() as i64 >= ordered.millis())
}

impl<'a> Run<'a> {
    async fn finish(&mut self) -> anyhow::Result<()> {
        let mut failures = 0;
        while !self.unordered.is_empty() || !self.unfinished.is_empty() {
            match async { self.order().await.and(self.collect().await) }.await {
                Err(error) if failures == MOST_FAILURES => return Err(error),
                Err(_) => failures += 1,
                Ok(()) => failures = 0,
            }
            // The more is left, the dearer each look at the batch.
            tokio::time::sleep(Duration::from_millis(1000 + 2 * self.unfinished.len() as u64)).await;
        }
        self.progress.finish_and_clear();
        Ok(())
    }

    /// Orders until the rows run out or the server asks for patience.
    async fn order(&mut self) -> anyhow::Result<()> {
        while !self.unordered.is_empty() {
            self.progress.set_message(format!("{} still to order", self.unordered.len()));
            let mut tasks = Vec::new();
            let mut bytes = 0;
            for row in self.unordered.iter().take(ORDERS_PER_CALL) {
                let mut task = json!(row.order);
                task["idempotency_key"] = format!("{}/{}", self.batch, row.key).into();
                bytes += task.to_string().len();
                tasks.extend((bytes <= BYTES_PER_CALL || tasks.is_empty()).then_some(task));
            }
            let reply =
                self.remote.post(&format!("/v1/batches/{}/tasks", self.batch), json!({ "tasks": tasks })).await?;
            let (sent, mut later): (Vec<&Row>, _) = (self.unordered.drain(..tasks.len()).collect(), Vec::new());
            for (index, row) in sent.into_iter().enumerate() {
                let result = &reply["data"][index];
                match (result["task"]["id"].as_str(), result["status"].as_u64()) {
                    (Some(_), Some(200))
                        if VideoType::ALL
                            .into_iter()
                            .any(|kind| is_video_of(&result["task"], &video_file(&self.out, row, kind))) =>
                    {
                        self.progress.inc(1)
                    }
                    (Some(id), _) => _ = self.unfinished.insert(id.to_owned(), row),
                    (None, Some(429 | 503)) => later.push(row),
                    (None, _) if result["error"]["code"] == "idempotency_key_reused" => {
                        self.give_up(row, &json!("The row has changed since it was ordered under this `key`."))
                    }
                    (None, _) => self.give_up(row, &result["error"]["detail"]),
                }
            }
            if !later.is_empty() {
                self.unordered.splice(..0, later);
                break;
            }
        }
        Ok(())
    }

    async fn collect(&mut self) -> anyhow::Result<()> {
        self.progress.set_message("rendering");
        let mut ready = Vec::new();
        for task in self.remote.pages(&format!("/v1/tasks?batch={}", self.batch), "data").await? {
            let Some((id, &row)) = self.unfinished.get_key_value(task["id"].as_str().unwrap_or("")) else { continue };
            let id = id.clone();
            match task["state"].as_str() {
                Some("ready") if !task["result_expires_at"].is_null() => ready.push((id, row)),
                // One that needs a person may take days; a later run picks it up.
                state if matches!(state, Some("ready" | "failed" | "cancelled")) || task["needs_review"] == true => {
                    let gone = (state == Some("ready")).then(|| json!("Its video is no longer kept."));
                    self.give_up(row, gone.as_ref().or(task["error"].get("message")).unwrap_or(&task["message"]));
                    self.unfinished.remove(&id);
                }
                _ => {}
            }
        }
        let remote = self.remote;
        let out = &self.out;
        let mut downloads = stream::iter(ready)
            .map(|(id, row)| async move { download(remote, &id, out, row).await.map(|()| id) })
            .buffer_unordered(4);
        let mut result = Ok(());
        while let Some(downloaded) = downloads.next().await {
            result = result.and(downloaded.map(|id| {
                self.unfinished.remove(&id);
                self.progress.inc(1);
            }));
        }
        result
    }

    fn give_up(&mut self, row: &Row, cause: &Value) {
        self.progress.suspend(|| eprintln!("line {}: {}", row.line, text(cause)));
        self.progress.inc(1);
        self.without_video += 1;
    }
}

/// The file gets its name only once it is whole.
async fn download(remote: &Remote, id: &str, out: &Path, row: &Row) -> anyhow::Result<()> {
    let link = remote.get(&format!("/v1/tasks/{id}/result")).await?;
    let mut video = remote.open(link["url"].as_str().unwrap_or("")).await?;
    let is_named = |kind: &VideoType| video.url().path().ends_with(kind.ending());
    let path = video_file(out, row, VideoType::ALL.into_iter().find(is_named).unwrap_or_default());
    let partial = path.with_extension("part");
    let mut file = tokio::fs::File::create(&partial).await?;
    while let Some(chunk) = video.chunk().await.map_err(reqwest::Error::without_url)? {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(tokio::fs::rename(partial, path).await?)
}
