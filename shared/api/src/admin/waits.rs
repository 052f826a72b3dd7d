//! Waits.

use axum::Json;
use axum::extract::State;
use reelq_core::{Duration, WaitHistogram};
use reelq_engine::{Cohort, Engine};
use reelq_store::Grain;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::operator::MayRead;
use crate::Problem;
use crate::openapi::Routes;
use crate::paging::{Filtered, Paging};
use crate::views::List;

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_waits))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Window {
    /// Such as `1h` or `7d`. It is a day by default.
    #[param(value_type = Option<String>)]
    last: Option<Duration>,
    #[serde(default)]
    intervals: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Cohort)]
struct CohortView {
    policy_version: String,
    class: String,
    #[serde(flatten)]
    figures: Figures,
    waiting: u64,
    oldest_wait_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    intervals: Option<Vec<Interval>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WaitInterval)]
struct Interval {
    at: String,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WaitFigures)]
struct Figures {
    count: u64,
    p50_seconds: Option<f64>,
    p95_seconds: Option<f64>,
    max_seconds: Option<f64>,
    expired: u64,
}

fn figures(waits: &WaitHistogram) -> Figures {
    let [p50_seconds, p95_seconds, max_seconds] =
        [0.5, 0.95, 1.0].map(|share| waits.quantile(share).map(Duration::as_seconds));
    Figures { count: waits.count(), p50_seconds, p95_seconds, max_seconds, expired: waits.expired }
}

/// Show how long tasks wait, by policy version and class
#[utoipa::path(get, path = "/admin/v1/waits", params(Paging, Window), responses((status = OK, body = List<CohortView>)))]
async fn list_waits(
    State(engine): State<Engine>,
    _: MayRead,
    Filtered(paging, window): Filtered<Window>,
) -> Result<Json<List<CohortView>>, Problem> {
    let last = window.last.unwrap_or(Duration::days(1));
    if last > Grain::Hour.longest_window() {
        return Err(Problem::invalid(format!("`last` must be at most {}.", Grain::Hour.longest_window())));
    }
    let view = |(name, cohort): (String, Cohort)| {
        let (version, class) = name.split_once('/').unwrap_or_default();
        let intervals =
            cohort.intervals.iter().map(|(at, waits)| Interval { at: at.to_string(), figures: figures(waits) });
        CohortView {
            policy_version: version.to_owned(),
            class: class.to_owned(),
            figures: figures(&cohort.waits),
            waiting: cohort.waiting,
            oldest_wait_seconds: cohort.oldest_waiting.map(Duration::as_seconds),
            intervals: window.intervals.then(|| intervals.collect()),
        }
    };
    Ok(Json(List::of(paging.of(engine.waits(last).await?, |(name, _)| name), view)))
}
