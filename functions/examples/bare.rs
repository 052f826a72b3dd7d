//! The least that a function with reelq's SDK clients can do. The cold start benchmark compares `enqueue` with it.

use aws_config::BehaviorVersion;
use aws_sdk_dynamodb::types::AttributeValue;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let config = aws_config::load_defaults(BehaviorVersion::v2026_12_14()).await;
    let _unused = (aws_sdk_sqs::Client::new(&config), aws_sdk_secretsmanager::Client::new(&config));
    let dynamodb = aws_sdk_dynamodb::Client::new(&config);
    let table = std::env::var("REELQ_TABLE")?;
    lambda_runtime::run(service_fn(|_: LambdaEvent<Value>| async {
        let text = |text: &str| AttributeValue::S(text.to_owned());
        dynamodb.get_item().table_name(&table).key("pk", text("POLICY")).key("sk", text("CURRENT")).send().await?;
        Ok::<_, Error>(json!({ "statusCode": 200 }))
    }))
    .await
}
