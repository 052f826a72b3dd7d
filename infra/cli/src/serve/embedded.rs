//! DynamoDB inside the process: the AWS SDK's requests go to `dynoxide` as function calls, and no port is opened.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::http::StatusCode;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use dynoxide::{Database, DynoxideError};
use reelq_store::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::durable::Durable;

pub const TABLE: &str = "reelq";

pub(super) async fn open(path: &Path) -> anyhow::Result<(Store, Arc<Durable>)> {
    let database = Database::new(&path.to_string_lossy()).with_context(|| format!("cannot open {}", path.display()))?;
    let durable = Arc::new(Durable::new(database.clone(), path)?);
    // No reply is ever lost here, so there is nothing to retry or to time out.
    let config = config(Embedded(durable.clone()))
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::disabled());
    let store = Store::from_client(aws_sdk_dynamodb::Client::from_conf(config.build()), TABLE);
    store.create_table().await?;
    tokio::spawn(expire_items(database));
    Ok((store, durable))
}

/// DynamoDB deletes items whose `expires` has passed by itself; dynoxide must be asked to.
async fn expire_items(database: Database) {
    let setting =
        json!({ "TableName": TABLE, "TimeToLiveSpecification": { "AttributeName": "expires", "Enabled": true } });
    // This is refused if it is on already.
    call(&database, "UpdateTimeToLive", setting.to_string().as_bytes());
    loop {
        let database = database.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || database.sweep_ttl()).await {
            tracing::warn!(%error, "expired items could not be deleted");
        }
        tokio::time::sleep(std::time::Duration::from_secs(3600)).await;
    }
}

/// An SDK configuration whose requests all go to `connector`.
pub fn config(connector: impl HttpConnector + 'static) -> Builder {
    let connector = SharedHttpConnector::new(connector);
    Builder::new()
        .behavior_version(BehaviorVersion::v2026_12_14())
        .region(Region::new("local"))
        .endpoint_url("http://embedded.invalid")
        .allow_no_auth()
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .http_client(http_client_fn(move |_, _| connector.clone()))
}

/// The name of the DynamoDB operation that a request is for.
pub fn operation(request: &HttpRequest) -> &str {
    request.headers().get("x-amz-target").and_then(|target| target.split('.').next_back()).unwrap_or("")
}

/// Runs one operation, and gives its HTTP status and body.
pub fn call(database: &Database, operation: &str, body: &[u8]) -> (u16, String) {
    fn run<Request: DeserializeOwned, Reply: Serialize>(
        body: &[u8],
        action: impl FnOnce(Request) -> Result<Reply, DynoxideError>,
    ) -> Result<String, DynoxideError> {
        let invalid = |error: serde_json::Error| DynoxideError::ValidationException(error.to_string());
        serde_json::to_string(&action(serde_json::from_slice(body).map_err(invalid)?)?).map_err(invalid)
    }
    let reply = match operation {
        "GetItem" => run(body, |request| database.get_item(request)),
        "Query" => run(body, |request| database.query(request)),
        "PutItem" => run(body, |request| database.put_item(request)),
        "UpdateItem" => run(body, |request| database.update_item(request)),
        "DeleteItem" => run(body, |request| database.delete_item(request)),
        // dynoxide scans every token that it remembers on each transaction, and slows down as they pile up.
        "TransactWriteItems" => run(body, |request| {
            database.transact_write_items(TransactWriteItemsRequest { client_request_token: None, ..request })
        }),
        "UpdateTimeToLive" => run(body, |request| database.update_time_to_live(request)),
        "CreateTable" => run(body, |request| database.create_table(request)),
        other => Err(DynoxideError::ValidationException(format!("{other} is not served"))),
    };
    reply.map_or_else(|error| (error.status_code(), error.to_json()), |body| (200, body))
}

pub fn response((status, body): (u16, String)) -> HttpResponse {
    HttpResponse::new(StatusCode::try_from(status).expect("dynoxide gives real status codes"), body.into())
}

struct Embedded(Arc<Durable>);

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Embedded")
    }
}

impl HttpConnector for Embedded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let durable = self.0.clone();
        HttpConnectorFuture::new(async move {
            let is_read = matches!(operation(&request), "GetItem" | "Query");
            let call = move |database: &Database| {
                call(database, operation(&request), request.body().bytes().unwrap_or_default())
            };
            Ok(response(if is_read { durable.read(call).await } else { durable.write(call).await }))
        })
    }
}
