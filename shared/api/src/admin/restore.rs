//! After a restore: what the providers have made since the backup, and releasing the tasks that are held.

use axum::Json;
use axum::extract::State;
use reelq_core::{JobId, PoolName, SecretName, TaskId};
use reelq_engine::Engine;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::activity::Done;
use super::operator::{MayDecide, MayRead};
use crate::extract::Body;
use crate::openapi::Routes;
use crate::problem::Problem;

pub fn router() -> Routes {
    Routes::new().routes(routes!(show_restore)).routes(routes!(release_restored))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Restore)]
struct RestoreView {
    backup_at: String,
    restored_at: String,
    /// `holding` while nothing at all is sent, `listing` while the providers are asked, and then `listed`.
    state: &'static str,
    /// The accounts whose jobs may be missing from `jobs`.
    unlisted: Vec<UnlistedAccount>,
    /// Those since the backup that no task has, oldest first.
    jobs: Vec<JobSinceBackup>,
}

#[derive(Serialize, ToSchema)]
struct UnlistedAccount {
    pool: PoolName,
    account: SecretName,
    problem: String,
}

#[derive(Serialize, ToSchema)]
struct JobSinceBackup {
    pool: PoolName,
    account: SecretName,
    provider_job_id: JobId,
    provider_model: Option<String>,
    at: String,
}

/// Show the latest restore, and what the providers have made since its backup
#[utoipa::path(get, path = "/admin/v1/restore", responses((status = OK, body = RestoreView)))]
async fn show_restore(State(engine): State<Engine>, _: MayRead) -> Result<Json<RestoreView>, Problem> {
    let (restore, jobs) = engine.restored().await?;
    let state = match restore.lists {
        Some(_) => "listed",
        None if restore.is_held => "listing",
        None => "holding",
    };
    let unlisted =
        restore.lists.into_iter().flatten().filter_map(|list| {
            Some(UnlistedAccount { pool: list.pool, account: list.account, problem: list.problem? })
        });
    let jobs = jobs.into_iter().map(|job| JobSinceBackup {
        pool: job.pool,
        account: job.account.secret,
        provider_job_id: job.listed.job,
        provider_model: job.listed.model,
        at: job.listed.at.to_string(),
    });
    Ok(Json(RestoreView {
        backup_at: restore.backup_at.to_string(),
        restored_at: restore.restored_at.to_string(),
        state,
        unlisted: unlisted.collect(),
        jobs: jobs.collect(),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    note: String,
    /// How many `jobs` the operator was shown. The release is refused if that is no longer so.
    jobs_seen: usize,
    /// The `next` of the call before.
    after: Option<TaskId>,
}

#[derive(Serialize, ToSchema)]
struct Released {
    released: usize,
    /// Still held: a job since the backup has the same prompt, or the pool is gone.
    kept: Vec<TaskId>,
    next: Option<String>,
}

/// Let the held tasks be sent; while the reply has a `next`, repeat it with that as `after`
#[utoipa::path(post, path = "/admin/v1/restore/release", request_body = Release, responses((status = OK, body = Released)))]
async fn release_restored(
    State(engine): State<Engine>,
    MayDecide(operator): MayDecide,
    Body(Release { note, jobs_seen, after }): Body<Release>,
) -> Result<(Done, Json<Released>), Problem> {
    let done = engine.release_restored(jobs_seen, after.as_ref().map(TaskId::as_str), &operator.because(note)?).await?;
    Ok((
        Done::default().with("released", done.count),
        Json(Released { released: done.count, kept: done.kept, next: done.next }),
    ))
}
