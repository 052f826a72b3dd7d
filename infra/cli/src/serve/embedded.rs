//! DynamoDB inside the process, for simulators: the AWS SDK's requests go to `dynoxide` as function calls, and no port is opened.

use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::http::StatusCode;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use dynoxide::{Database, DynoxideError};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const TABLE: &str = "reelq";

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
