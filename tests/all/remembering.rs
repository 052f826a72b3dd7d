//! What the store remembers under `reelq serve` is always what the table holds.

use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use fastrand::Rng;
use reelq_core::{Instant, PoolName, TenantId};
use reelq_store::table::{Condition, Item, Key, Page, Range, Sqlite, Table, Value, Watcher, Write};
use reelq_store::{LineStart, Store, StoreError};
use serde_json::json;

struct Wrapped {
    table: Arc<Sqlite>,
    is_watched: bool,
    /// It is written between the next query's read and its answer.
    overtaking: Mutex<Vec<Write>>,
}

#[async_trait]
impl Table for Wrapped {
    async fn get(&self, key: Key) -> Result<Option<Item>, StoreError> {
        self.table.get(key).await
    }

    async fn query(&self, range: Range, limit: usize) -> Result<Page<Item>, StoreError> {
        let page = self.table.query(range, limit).await;
        let overtaking = std::mem::take(&mut *self.overtaking.lock().unwrap());
        _ = self.table.write(overtaking).await;
        page
    }

    async fn due(&self, partition: &str, until: Instant, limit: usize) -> Result<Vec<Key>, StoreError> {
        self.table.due(partition, until, limit).await
    }

    async fn write(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        self.table.write(writes).await
    }

    async fn create(&self) -> Result<(), StoreError> {
        self.table.create().await
    }

    fn watch(&self, watcher: Weak<dyn Watcher>) -> bool {
        self.is_watched && self.table.watch(watcher)
    }
}

/// One write to each of a line, a pool's slots and a tenant. One of them may fail its condition, and so all three.
fn any_writes(random: &mut Rng) -> Vec<Write> {
    let number = random.u32(..4);
    let task = format!("{:038x}", random.u64(..));
    let class = ["bulk", "standard"][random.usize(..2)];
    let entry = json!({
        "pool": "p", "class": class, "policy": "1", "since": 0, "task": task, "tenant": "acme", "created_at": 0,
        "start_by": 0, "may_fall_back": false,
    });
    let slot = json!({ "number": number, "task": task, "tenant": "acme", "class": class });
    let tenant = json!({
        "id": "acme", "plan": class, "budget": { "limit": "1", "period": "total" }, "has_webhook": false,
        "period": { "purse": random.u32(1..) }, "credit_granted": "0",
    });
    let items = [
        ("LINE#p", format!("{class}#1#{number}"), entry),
        ("SLOTS#p", format!("{number:05}"), slot),
        ("TENANT#acme", "TENANT".to_owned(), tenant),
    ];
    let write = |(pk, sk, document): (&str, String, serde_json::Value)| {
        let item = Item::new(Key { pk: pk.to_owned(), sk });
        match random.u8(..10) {
            0 | 1 => Write::delete(item.key),
            2 => Write::put(item.with("doc", Value::text("{garbled"))),
            3 => Write::put(item.with("doc", Value::text(document))).only_if(Condition::NoItem),
            _ => Write::put(item.with("doc", Value::text(document))),
        }
    };
    items.map(write).into()
}

async fn read(store: &Store, first: usize) -> [String; 3] {
    let pool: PoolName = "p".parse().unwrap();
    let tenant: TenantId = "acme".parse().unwrap();
    let mut seen = [const { String::new() }; 3];
    for kind in [first, (first + 1) % 3, (first + 2) % 3] {
        seen[kind] = match kind {
            0 => {
                let page = store.line(&pool, LineStart::First, 3).await.unwrap();
                let start = page.entries.first().map_or(LineStart::First, LineStart::AfterLineOf);
                format!("{:?}", (store.line(&pool, start, 9).await.unwrap().entries, &page.entries, page.more))
            }
            1 => format!("{:?}", store.slots(&pool).await.unwrap()),
            _ => match store.remembered_tenant_state(&tenant) {
                Some(state) => format!("Ok({:?})", Some(state)),
                None => format!("{:?}", store.waiting_tenant_state(&tenant).await),
            },
        };
    }
    seen
}

#[tokio::test]
async fn remembered_reads_equal_plain_ones_even_after_a_write_that_overtook_the_first_read() {
    let mut random = Rng::with_seed(1);
    let folder = tempfile::tempdir().unwrap();
    let table = Arc::new(Sqlite::open(&folder.path().join("table")).unwrap());
    let wrapped = |is_watched, writes| Wrapped { table: table.clone(), is_watched, overtaking: Mutex::new(writes) };
    let plain = Store::over(Arc::new(wrapped(false, Vec::new())));
    let mut whole_reads = 0;
    for round in 0..30 {
        let remembering = Store::over(Arc::new(wrapped(true, any_writes(&mut random))));
        read(&remembering, round % 3).await;
        for _ in 0..8 {
            let seen = read(&remembering, 0).await;
            assert_eq!(seen, read(&plain, 0).await);
            whole_reads += usize::from(seen.iter().all(|text| text.contains("TenantId(\"acme\")")));
            _ = table.write(any_writes(&mut random)).await;
        }
    }
    assert!(whole_reads > 100, "{whole_reads}");
}
