//! The records of source images.

use reelq_core::{Instant, Target, Upload, UploadId};

use crate::error::StoreError;
use crate::item::Item;
use crate::keys::{self, key};
use crate::table::{Range, Store};
use crate::tasks::Due;
use crate::write::Write;

impl Store {
    pub async fn upload(&self, owner: &str, id: &UploadId) -> Result<Option<Upload>, StoreError> {
        self.document(key(keys::uploads(owner), id)).await
    }

    pub async fn uploads(&self, owner: &str) -> Result<Vec<Upload>, StoreError> {
        self.documents(Range::of(keys::uploads(owner))).await
    }

    pub async fn save_upload(&self, upload: &Upload) -> Result<(), StoreError> {
        let item = Item::document(key(keys::uploads(&upload.owner), &upload.id), upload);
        self.write(vec![Write::put(item.due(Due::Upload.partition(0), upload.keep_until))]).await
    }

    pub async fn delete_upload(&self, owner: &str, id: &UploadId) -> Result<(), StoreError> {
        self.write(vec![Write::delete(key(keys::uploads(owner), id))]).await
    }

    pub async fn due_uploads(&self, now: Instant, most: usize) -> Result<Vec<Target>, StoreError> {
        let target = |item: &Item| Ok(Target::Upload { owner: item.subject()?, id: item.target()? });
        self.due(Due::Upload, 0, now, most).await?.iter().map(target).collect()
    }
}
