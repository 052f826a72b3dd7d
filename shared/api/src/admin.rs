//! The operator routes. Every handler that shows or changes data takes an [`Operator`](crate::auth::Operator).

mod audit;
mod console;
mod export;
mod keys;
mod money;
mod policy;
mod pools;
mod review;
mod tasks;
mod tenants;
mod waiting;
mod waits;

use serde::Deserialize;

use crate::openapi::Routes;

pub fn router() -> Routes {
    let routers = [
        audit::router,
        console::router,
        export::router,
        keys::router,
        money::router,
        policy::router,
        pools::router,
        review::router,
        tasks::router,
        tenants::router,
        waiting::router,
        waits::router,
    ];
    routers.into_iter().fold(Routes::new(), |all, router| all.merge(router()))
}

/// The body of a decision that needs nothing but its reason.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Note {
    note: String,
}
