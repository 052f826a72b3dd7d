//! The CSV export for finance: what tenants were charged, beside what providers say that it cost.

use std::ops::Add;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::{AppendHeaders, IntoResponse};
use axum::routing::get;
use reelq_core::{Attempt, Duration, Instant, Money, Task, TaskId, Tenant, TenantId};
use reelq_engine::{Engine, logging::word};
use serde::Deserialize;

use super::tasks::AttemptView;
use crate::Problem;
use crate::auth::Operator;
use crate::extract::Params;
use crate::paging::Paging;

/// These keep a page within a function's time and reply size.
const TASKS_PER_PAGE: usize = 5000;
const PAGE_TIME: Duration = Duration::seconds(10);

const BY_TENANT: &str =
    "tenant,day,tasks,videos,currency,charged,held,attempts,attempts_without_cost,provider_cost_usd";
const BY_ATTEMPT: &str = "tenant,plan,task,created_at,user,feature,model,seconds,size,state,currency,price,charged,\
    attempt,pool,submitted_at,outcome,provider_job_id,render_seconds,provider_cost_usd";

pub fn router() -> Router<Engine> {
    Router::new().route("/admin/v1/export", get(export))
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum By {
    Tenant,
    Attempt,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    by: By,
    from: String,
    to: String,
    tenant: Option<TenantId>,
    after: Option<String>,
}

/// Every page has the header row. `Reelq-Next`, if present, is the `after` of the next page.
async fn export(
    State(engine): State<Engine>,
    _: Operator,
    Params(query): Params<Query>,
) -> Result<impl IntoResponse, Problem> {
    let time =
        |name, text: &str| text.parse::<Instant>().map_err(|cause| Problem::invalid(format!("`{name}`: {cause}.")));
    let (from, to) = (time("from", &query.from)?, time("to", &query.to)?);
    if from >= to {
        return Err(Problem::invalid("`from` must be before `to`, which is not included."));
    }
    let resume = match query.after.as_deref().map(|after| after.split_once('/').unwrap_or((after, ""))) {
        Some((tenant, task)) => {
            Some((tenant.parse::<TenantId>().map_err(|_| Paging::bad_cursor())?, task.parse::<TaskId>().ok()))
        }
        None => None,
    };
    let tenants = match query.tenant {
        Some(tenant) => vec![tenant],
        None => engine.store().tenant_ids(None, usize::MAX - 1).await?.rows,
    };
    let (currency, until) = (engine.current_policy().await?.currency.clone(), engine.now() + PAGE_TIME);
    let header_row = if query.by == By::Tenant { BY_TENANT } else { BY_ATTEMPT };
    let (mut rows, mut read, mut next) = (vec![header_row.split(',').map(str::to_owned).collect()], 0, None);
    for id in tenants.iter().filter(|id| resume.as_ref().is_none_or(|(first, _)| *id >= first)).collect::<Vec<_>>() {
        if read >= TASKS_PER_PAGE || engine.now() >= until {
            next = Some(id.to_string());
            break;
        }
        let after = resume.as_ref().filter(|(first, _)| first == id).and_then(|(_, task)| task.as_ref());
        let (tenant, (tasks, more)) =
            (engine.tenant(id).await?, some_tasks(&engine, id, (from, to), after, query.by).await?);
        read += tasks.len();
        match query.by {
            By::Tenant => rows.extend(tasks.chunk_by(|a, b| day(a) == day(b)).map(|tasks| day_row(tasks, &currency))),
            By::Attempt => rows.extend(tasks.iter().flat_map(|task| attempt_rows(&tenant, task, &currency))),
        }
        if let Some(last) = tasks.last().filter(|_| more) {
            next = Some(format!("{id}/{}", last.id));
            break;
        }
    }
    Ok((
        [(header::CONTENT_TYPE, "text/csv; charset=utf-8")],
        AppendHeaders(next.map(|next| ("reelq-next", next))),
        csv(&rows),
    ))
}

/// A page of one tenant's tasks, and whether there are more. By tenant, a page never ends within a day.
async fn some_tasks(
    engine: &Engine,
    tenant: &TenantId,
    range: (Instant, Instant),
    after: Option<&TaskId>,
    by: By,
) -> Result<(Vec<Task>, bool), Problem> {
    let page = engine.store().tasks_between(tenant, range, after, TASKS_PER_PAGE).await?;
    let (mut tasks, more) = (page.rows, page.next.is_some());
    if let Some(last) = tasks.last().filter(|_| more && by == By::Tenant) {
        let midnight = last.created_at.next_midnight().min(range.1);
        let rest_of_day =
            engine.store().tasks_between(tenant, (range.0, midnight), Some(&last.id), usize::MAX - 1).await?;
        tasks.extend(rest_of_day.rows);
    }
    Ok((tasks, more))
}

fn day(task: &Task) -> String {
    task.created_at.to_string().chars().take(10).collect()
}

fn day_row(tasks: &[Task], currency: &str) -> Vec<String> {
    let attempts = || tasks.iter().flat_map(|task| &task.attempts).filter(|attempt| attempt.may_bill());
    vec![
        tasks[0].tenant.to_string(),
        day(&tasks[0]),
        tasks.len().to_string(),
        tasks.iter().filter(|task| task.state() == reelq_core::State::Ready).count().to_string(),
        currency.to_owned(),
        tasks.iter().map(Task::charged).sum::<Money>().to_string(),
        tasks.iter().map(Task::held).sum::<Money>().to_string(),
        attempts().count().to_string(),
        attempts().filter(|attempt| attempt.cost_usd.is_none()).count().to_string(),
        attempts().filter_map(|attempt| attempt.cost_usd).reduce(Add::add).map(String::from).unwrap_or_default(),
    ]
}

/// One row for each attempt, or one for a task with none. Only the last has the charge, so the column adds up.
fn attempt_rows(tenant: &Tenant, task: &Task, currency: &str) -> Vec<Vec<String>> {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let row = |attempt: Option<&Attempt>| {
        vec![
            tenant.id.to_string(),
            tenant.plan.to_string(),
            task.id.to_string(),
            task.created_at.to_string(),
            text(task.user.as_ref()),
            task.feature.to_string(),
            task.model.to_string(),
            task.seconds.to_string(),
            task.size.clone(),
            word(&task.state()),
            currency.to_owned(),
            task.hold.amount.to_string(),
            if attempt == task.attempt() { task.charged() } else { Money::ZERO }.to_string(),
            text(attempt.map(|attempt| attempt.number)),
            text(attempt.map(|attempt| &attempt.pool)),
            text(attempt.map(|attempt| attempt.at)),
            text(attempt.map(|attempt| AttemptView::from(attempt).outcome)),
            text(attempt.and_then(|attempt| attempt.job.as_ref())),
            text(attempt.and_then(|attempt| Some(attempt.ended_at?.since(attempt.at).as_seconds()))),
            text(attempt.and_then(|attempt| attempt.cost_usd)),
        ]
    };
    if task.attempts.is_empty() { vec![row(None)] } else { task.attempts.iter().map(Some).map(row).collect() }
}

/// A spreadsheet runs a cell that starts like a formula, so such a cell gets a leading apostrophe.
/// Every cell is quoted, since some spreadsheets would start a new cell at a semicolon.
fn csv(rows: &[Vec<String>]) -> Vec<u8> {
    let inert = |cell: &String| {
        if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.clone() }
    };
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(inert)).expect("rows of one length, written to memory");
    }
    writer.into_inner().unwrap_or_default()
}
