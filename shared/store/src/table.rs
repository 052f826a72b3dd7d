//! The table's shape, and the two ways of reading it. All reads of the table itself are consistent.

use std::time::Duration;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection, ProjectionType,
    ScalarAttributeType,
};
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::error::{StoreError, report_damage};
use crate::item::{Item, text};
use crate::keys::Key;

pub(crate) const DUE_INDEX: &str = "due";

#[derive(Clone)]
pub struct Store {
    pub(crate) client: Client,
    pub(crate) table: String,
}

/// Part of a list. An empty page can still have a `next`.
#[derive(Debug)]
pub struct Page<T> {
    pub rows: Vec<T>,
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page { rows: self.rows.into_iter().map(convert).collect::<Result<_, _>>()?, next: self.next })
    }
}

impl Page<Item> {
    /// Its documents, less any that cannot be read.
    pub(crate) fn readable<T: DeserializeOwned>(self) -> Page<T> {
        let rows = self.rows.iter().filter_map(|item| item.read().inspect_err(report_damage).ok());
        Page { rows: rows.collect(), next: self.next }
    }
}

/// A stretch of one partition.
#[derive(Clone, Default)]
pub(crate) struct Range {
    pub pk: String,
    /// The lowest and highest sort keys, both included.
    pub between: Option<(String, String)>,
    /// Carries on from this sort key, which must lie within `between`.
    pub after: Option<String>,
    pub descending: bool,
}

impl Range {
    pub fn of(pk: impl Into<String>) -> Self {
        Self { pk: pk.into(), ..Self::default() }
    }

    pub fn after(self, after: Option<&str>) -> Self {
        Self { after: after.map(str::to_owned), ..self }
    }

    pub fn between(self, low: String, high: String) -> Self {
        Self { between: Some((low, high)), ..self }
    }

    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }
}

impl Store {
    /// The SDK would otherwise wait five minutes for one hung call.
    pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(2);
    pub const OPERATION_TIMEOUT: Duration = Duration::from_secs(8);

    pub fn new(config: Builder, table: impl Into<String>) -> Self {
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Self::ATTEMPT_TIMEOUT)
            .operation_timeout(Self::OPERATION_TIMEOUT);
        Self::from_client(Client::from_conf(config.timeout_config(timeouts.build()).build()), table)
    }

    pub fn from_client(client: Client, table: impl Into<String>) -> Self {
        Self { client, table: table.into() }
    }

    /// Creates the table unless it exists. On AWS the template does this.
    pub fn create_table(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async move {
            let complete = "every required field is set";
            let key = |name: &str, kind| {
                KeySchemaElement::builder().attribute_name(name).key_type(kind).build().expect(complete)
            };
            let attribute = |name: &str, kind| {
                AttributeDefinition::builder().attribute_name(name).attribute_type(kind).build().expect(complete)
            };
            let due = GlobalSecondaryIndex::builder()
                .index_name(DUE_INDEX)
                .key_schema(key("due_pk", KeyType::Hash))
                .key_schema(key("due_at", KeyType::Range))
                .projection(Projection::builder().projection_type(ProjectionType::KeysOnly).build());
            let request = self.client.create_table().table_name(&self.table).billing_mode(BillingMode::PayPerRequest);
            let created = request
                .key_schema(key("pk", KeyType::Hash))
                .key_schema(key("sk", KeyType::Range))
                .attribute_definitions(attribute("pk", ScalarAttributeType::S))
                .attribute_definitions(attribute("sk", ScalarAttributeType::S))
                .attribute_definitions(attribute("due_pk", ScalarAttributeType::S))
                .attribute_definitions(attribute("due_at", ScalarAttributeType::N))
                .global_secondary_indexes(due.build().expect(complete))
                .send()
                .await;
            match created {
                Err(error) if !error.as_service_error().is_some_and(|error| error.is_resource_in_use_exception()) => {
                    Err(error.into())
                }
                Ok(_) | Err(_) => Ok(()),
            }
        })
    }

    pub(crate) fn get(&self, key: Key) -> BoxFuture<'_, Result<Option<Item>, StoreError>> {
        Box::pin(async move {
            let request = self.client.get_item().table_name(&self.table).set_key(Some(key.attributes()));
            Ok(request.consistent_read(true).send().await?.item.map(Item))
        })
    }

    pub(crate) async fn document<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>, StoreError> {
        self.get(key).await?.map(|item| item.read()).transpose()
    }

    /// Up to `limit` items, and fewer only at the end of the range.
    pub(crate) fn query(&self, range: Range, limit: usize) -> BoxFuture<'_, Result<Page<Item>, StoreError>> {
        Box::pin(async move {
            let mut request = self.client.query().table_name(&self.table).consistent_read(true);
            request = request.scan_index_forward(!range.descending).expression_attribute_values(":pk", text(&range.pk));
            request = match range.between {
                None => request.key_condition_expression("pk = :pk"),
                Some((low, high)) => request
                    .key_condition_expression("pk = :pk AND sk BETWEEN :low AND :high")
                    .expression_attribute_values(":low", text(low))
                    .expression_attribute_values(":high", text(high)),
            };
            let mut page = Page { rows: Vec::new(), next: range.after };
            loop {
                let start = page.next.map(|sk| Key { pk: range.pk.clone(), sk }.attributes());
                let wanted = i32::try_from(limit - page.rows.len()).ok();
                let reply = request.clone().set_exclusive_start_key(start).set_limit(wanted).send().await?;
                page.next = reply.last_evaluated_key.map(|key| Item(key).key().sk);
                page.rows.extend(reply.items.unwrap_or_default().into_iter().map(Item));
                if page.next.is_none() || page.rows.len() >= limit {
                    return Ok(page);
                }
            }
        })
    }

    /// One page of a list for people. It reads one item ahead, so the last page has no `next`.
    pub(crate) async fn list(&self, range: Range, limit: usize) -> Result<Page<Item>, StoreError> {
        let mut rows = self.query(range, limit.saturating_add(1)).await?.rows;
        let more = rows.len() > limit;
        rows.truncate(limit);
        Ok(Page { next: rows.last().filter(|_| more).map(|item| item.key().sk), rows })
    }

    pub(crate) async fn documents<T: DeserializeOwned>(&self, range: Range) -> Result<Vec<T>, StoreError> {
        self.query(range, usize::MAX).await?.rows.iter().map(Item::read).collect()
    }
}
