//! Making a store on DynamoDB.

use std::sync::Arc;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;

use crate::store::Store;
use crate::table::DynamoDb;

impl Store {
    /// A store on DynamoDB.
    pub fn new(config: Builder, table: impl Into<String>) -> Self {
        Self::from_client(Self::client(config), table)
    }

    /// A client with the store's time-outs.
    #[doc(hidden)]
    pub fn client(config: Builder) -> Client {
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Self::ATTEMPT_TIMEOUT)
            .operation_timeout(Self::OPERATION_TIMEOUT);
        Client::from_conf(config.timeout_config(timeouts.build()).build())
    }

    pub fn from_client(client: Client, table: impl Into<String>) -> Self {
        Self::over(Arc::new(DynamoDb::new(client, table)))
    }
}
