//! What was charged beside what it cost, for a chart. The export has the exact figures.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use futures::future::try_join_all;
use reelq_core::{Duration, Instant, Margin, MarginBy, Money, TenantId};
use reelq_engine::Engine;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::operator::MayRead;
use crate::Problem;
use crate::admin::tenants::tenants_named;
use crate::openapi::Routes;
use crate::paging::{Filtered, Paging};
use crate::views::List;

const LONGEST_WINDOW_DAYS: u64 = 92;

pub fn router() -> Routes {
    Routes::new().routes(routes!(list_margins)).routes(routes!(list_tenant_margins))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct MakersQuery {
    #[param(inline)]
    by: MarginBy,
    /// How many UTC days, today among them.
    days: u64,
    tenant: Option<TenantId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct TenantsQuery {
    days: u64,
    /// The start of their names.
    #[serde(default)]
    name: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Margin)]
struct MarginView {
    name: String,
    videos: i64,
    charged: String,
    cost: String,
    margin: String,
    /// Attempts that may have billed, and for which no cost is known.
    attempts_without_cost: i64,
}

fn view((name, margin): (String, Margin)) -> MarginView {
    MarginView {
        name,
        videos: margin.videos as i64,
        charged: Money::signed_text(margin.charged),
        cost: Money::signed_text(margin.cost),
        margin: Money::signed_text(margin.charged - margin.cost),
        attempts_without_cost: margin.uncosted as i64,
    }
}

fn first_day(engine: &Engine, days: u64) -> Result<Instant, Problem> {
    if !(1..=LONGEST_WINDOW_DAYS).contains(&days) {
        return Err(Problem::invalid(format!("`days` must be from 1 to {LONGEST_WINDOW_DAYS}.")));
    }
    Ok(engine.now() - Duration::days(days - 1))
}

/// Show the margin of ended tasks by model, pool or account
#[utoipa::path(get, path = "/admin/v1/margins", params(Paging, MakersQuery), responses((status = OK, body = List<MarginView>)))]
async fn list_margins(
    State(engine): State<Engine>,
    _: MayRead,
    Filtered(paging, query): Filtered<MakersQuery>,
) -> Result<Json<List<MarginView>>, Problem> {
    let tenant = query.tenant.unwrap_or_else(TenantId::every);
    let mut sums = BTreeMap::<String, Margin>::new();
    for (maker, margin) in engine.reader().margins(&tenant, first_day(&engine, query.days)?).await? {
        *sums.entry(maker.name(query.by)).or_default() += margin;
    }
    Ok(Json(List::of(paging.of(sums, |(name, _)| name), view)))
}

/// Show the margin of ended tasks by tenant
#[utoipa::path(get, path = "/admin/v1/margins/tenants", params(Paging, TenantsQuery), responses((status = OK, body = List<MarginView>)))]
async fn list_tenant_margins(
    State(engine): State<Engine>,
    _: MayRead,
    Filtered(paging, query): Filtered<TenantsQuery>,
) -> Result<Json<List<MarginView>>, Problem> {
    let from = first_day(&engine, query.days)?;
    let tenants = tenants_named(&engine, &query.name, &paging).await?;
    let sum = async |tenant: &TenantId| {
        let mut sum = Margin::default();
        engine.reader().margins(tenant, from).await?.into_iter().for_each(|(_, margin)| sum += margin);
        Ok::<_, Problem>(view((tenant.to_string(), sum)))
    };
    Ok(Json(List { data: try_join_all(tenants.rows.iter().map(sum)).await?, next: tenants.next }))
}
