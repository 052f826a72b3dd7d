//! Conditional writes, alone or as one transaction.

use std::collections::HashMap;

use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{
    AttributeValue, Delete, Put, ReturnValuesOnConditionCheckFailure, TransactWriteItem, Update,
};
use futures::future::BoxFuture;

use crate::error::StoreError;
use crate::item::{FORMAT, Item, number};
use crate::keys::Key;
use crate::table::Store;

enum Action {
    Put(Item),
    Delete(Key),
    Update(Key, String),
}

pub(crate) struct Write {
    action: Action,
    condition: Option<&'static str>,
    names: HashMap<String, String>,
    values: HashMap<String, AttributeValue>,
    /// What a failed condition means.
    failure: StoreError,
}

impl Write {
    fn new(action: Action) -> Self {
        Self { action, condition: None, names: HashMap::new(), values: HashMap::new(), failure: StoreError::Raced }
    }

    pub fn put(item: Item) -> Self {
        Self::new(Action::Put(item))
    }

    pub fn create(item: Item) -> Self {
        Self::put(item).only_if("attribute_not_exists(pk)")
    }

    /// Writes revision `rev` of an item over revision `rev - 1`, where zero is no item.
    pub fn revise(item: Item, rev: u64) -> Self {
        let item = item.with("rev", number(rev));
        if rev == 1 { Self::create(item) } else { Self::put(item).at_rev(rev - 1) }
    }

    /// Revises an item that is also [added to](Write::add). `base_rev` tells an addition whether anything but other
    /// additions has come since its read.
    pub fn restate(item: Item, rev: u64) -> Self {
        Self::revise(item.with("base_rev", number(rev)), rev)
    }

    pub fn delete(key: Key) -> Self {
        Self::new(Action::Delete(key))
    }

    /// Changes nothing, and fails unless there is no such item. A transaction that is about to make the item shows
    /// it to no read, but it does collide with this.
    pub fn require_absent(key: Key) -> Self {
        Self::delete(key).only_if("attribute_not_exists(pk)")
    }

    /// The same for an item that must still be at revision `rev`.
    pub fn require_rev(key: Key, rev: u64) -> Self {
        Self::update(key, "SET rev = :rev").at_rev(rev)
    }

    pub fn update(key: Key, expression: &str) -> Self {
        Self::new(Action::Update(key, expression.to_owned()))
    }

    /// Adds to counters without reading them, and drops others. The item is created if need be.
    pub fn add(key: Key, amounts: Vec<(String, i128)>, dropped: Vec<String>) -> Option<Self> {
        let (mut names, mut values) = (HashMap::new(), HashMap::from([(":v".to_owned(), number(FORMAT))]));
        let (mut adds, mut removes) = (Vec::new(), Vec::new());
        for (index, (name, amount)) in amounts.into_iter().filter(|(_, amount)| *amount != 0).enumerate() {
            adds.push(format!("#a{index} :a{index}"));
            names.insert(format!("#a{index}"), name);
            values.insert(format!(":a{index}"), number(amount));
        }
        for (index, name) in dropped.into_iter().enumerate() {
            removes.push(format!("#r{index}"));
            names.insert(format!("#r{index}"), name);
        }
        let clause = |verb, parts: Vec<String>| {
            if parts.is_empty() { String::new() } else { format!(" {verb} {}", parts.join(", ")) }
        };
        let expression = format!("SET v = if_not_exists(v, :v){}{}", clause("ADD", adds), clause("REMOVE", removes));
        (!names.is_empty()).then(|| Self { names, values, ..Self::update(key, &expression) })
    }

    /// Makes an update set one more attribute.
    pub fn also_setting(mut self, name: &str, value: AttributeValue) -> Self {
        if let Action::Update(_, expression) = &mut self.action {
            *expression = expression.replacen("SET ", "SET #also = :also, ", 1);
        }
        self.names.insert("#also".to_owned(), name.to_owned());
        self.value(":also", value)
    }

    pub fn only_if(self, condition: &'static str) -> Self {
        Self { condition: Some(condition), ..self }
    }

    pub fn at_rev(self, rev: u64) -> Self {
        self.only_if("rev = :rev").value(":rev", number(rev))
    }

    pub fn value(mut self, name: &str, value: AttributeValue) -> Self {
        self.values.insert(name.to_owned(), value);
        self
    }

    pub fn failing_as(self, failure: StoreError) -> Self {
        Self { failure, ..self }
    }
}

/// Sets a request's table, condition and placeholders. The SDK's builders share these methods but no trait.
macro_rules! conditional {
    ($builder:expr, $table:expr, $write:expr) => {
        $builder
            .table_name($table)
            .set_condition_expression($write.condition.map(str::to_owned))
            .set_expression_attribute_names(Some($write.names).filter(|names| !names.is_empty()))
            .set_expression_attribute_values(Some($write.values).filter(|values| !values.is_empty()))
    };
}

impl Store {
    /// All or nothing. A lone write is not a transaction, which halves its cost.
    pub(crate) fn write(&self, mut writes: Vec<Write>) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async move {
            match writes.len() {
                0 => Ok(()),
                1 => self.write_one(writes.remove(0)).await,
                _ => self.transact(writes).await,
            }
        })
    }

    /// False if it lost a race.
    pub(crate) async fn try_write(&self, write: Write) -> Result<bool, StoreError> {
        match self.write(vec![write]).await {
            Err(StoreError::Raced) => Ok(false),
            written => written.map(|()| true),
        }
    }

    async fn write_one(&self, write: Write) -> Result<(), StoreError> {
        match write.action {
            Action::Put(Item(item)) => {
                let request = conditional!(self.client.put_item(), &self.table, write).set_item(Some(item.clone()));
                let old = ReturnValuesOnConditionCheckFailure::AllOld;
                let Err(error) = request.return_values_on_condition_check_failure(old).send().await else {
                    return Ok(());
                };
                match error.as_service_error() {
                    // The SDK resends a write whose reply was lost, and it then fails against itself.
                    Some(PutItemError::ConditionalCheckFailedException(failed)) if failed.item() == Some(&item) => {}
                    _ => return Err(error.into()),
                }
            }
            Action::Delete(key) => {
                conditional!(self.client.delete_item(), &self.table, write)
                    .set_key(Some(key.attributes()))
                    .send()
                    .await?;
            }
            Action::Update(key, expression) => {
                let request = conditional!(self.client.update_item(), &self.table, write);
                request.set_key(Some(key.attributes())).update_expression(expression).send().await?;
            }
        }
        Ok(())
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        let failures: Vec<StoreError> = writes.iter().map(|write| write.failure.clone()).collect();
        let items = writes.into_iter().map(|write| self.transact_item(write)).collect();
        let Err(error) = self.client.transact_write_items().set_transact_items(Some(items)).send().await else {
            return Ok(());
        };
        Err(cancellation(&error, failures).unwrap_or_else(|| error.into()))
    }

    fn transact_item(&self, write: Write) -> TransactWriteItem {
        let (complete, item) = ("every required field is set", TransactWriteItem::builder());
        let item = match write.action {
            Action::Put(Item(attributes)) => item.put(
                conditional!(Put::builder(), &self.table, write).set_item(Some(attributes)).build().expect(complete),
            ),
            Action::Delete(key) => {
                let delete = conditional!(Delete::builder(), &self.table, write);
                item.delete(delete.set_key(Some(key.attributes())).build().expect(complete))
            }
            Action::Update(key, expression) => {
                let update = conditional!(Update::builder(), &self.table, write).update_expression(expression);
                item.update(update.set_key(Some(key.attributes())).build().expect(complete))
            }
        };
        item.build()
    }
}

/// Reads a cancelled transaction's reasons by position. A conflict or a throttle is never a failed condition.
fn cancellation<R>(error: &SdkError<TransactWriteItemsError, R>, failures: Vec<StoreError>) -> Option<StoreError> {
    let TransactWriteItemsError::TransactionCanceledException(cancelled) = error.as_service_error()? else {
        return None;
    };
    let reasons = cancelled.cancellation_reasons().iter().zip(failures);
    let errors: Vec<StoreError> = reasons
        .filter_map(|(reason, failure)| match reason.code()? {
            "None" => None,
            "ConditionalCheckFailed" => Some(failure),
            "TransactionConflict" => Some(StoreError::Raced),
            "ValidationError" => Some(StoreError::Broken("DynamoDB refused a transaction as invalid".to_owned())),
            other => Some(StoreError::Unavailable(other.to_owned())),
        })
        .collect();
    // Only a decision made on current data may be told that a slot or a job is taken.
    errors.iter().find(|error| error.is_passing()).or(errors.first()).cloned()
}
