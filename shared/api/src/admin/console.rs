//! The operator's console: static files that call the operator routes from the browser. They hold no data.

use axum::http::header;
use axum::routing::get;

use crate::openapi::Routes;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 10] = [
    ("/admin/console", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/admin/console/console.css", "text/css; charset=utf-8", include_str!("console/console.css")),
    ("/admin/console/app.js", SCRIPT, include_str!("console/app.js")),
    ("/admin/console/dom.js", SCRIPT, include_str!("console/dom.js")),
    ("/admin/console/chart.js", SCRIPT, include_str!("console/chart.js")),
    ("/admin/console/parts.js", SCRIPT, include_str!("console/parts.js")),
    ("/admin/console/overview.js", SCRIPT, include_str!("console/overview.js")),
    ("/admin/console/review.js", SCRIPT, include_str!("console/review.js")),
    ("/admin/console/tenants.js", SCRIPT, include_str!("console/tenants.js")),
    ("/admin/console/task.js", SCRIPT, include_str!("console/task.js")),
];

/// Even if a prompt ever became markup, it could run nothing and send nothing away.
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub fn router() -> Routes {
    FILES.into_iter().fold(Routes::new(), |router, (path, kind, text)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)], text) }))
    })
}
