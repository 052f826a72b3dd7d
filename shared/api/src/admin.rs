//! The operator routes. Every handler takes an [`Operator`](crate::auth::Operator).

mod keys;
mod policy;
mod review;
mod tenants;

use axum::Router;
use reelq_engine::Engine;

pub fn router() -> Router<Engine> {
    [keys::router(), policy::router(), review::router(), tenants::router()]
        .into_iter()
        .fold(Router::new(), Router::merge)
}
