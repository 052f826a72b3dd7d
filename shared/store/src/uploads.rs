//! The records of source images.

use reelq_core::{Instant, Target, Upload, UploadId};

use crate::due::Due;
use crate::error::StoreError;
use crate::keys::{self, key};
use crate::store::{Access, Store};
use crate::table::{Item, Key, Range, Write};

impl<A: Access> Store<A> {
    pub async fn upload(&self, owner: &str, id: &UploadId) -> Result<Option<Upload>, StoreError> {
        self.document(key(keys::uploads(owner), id)).await
    }

    /// Less any that cannot be read, which must not keep the others from being erased.
    pub async fn uploads(&self, owner: &str) -> Result<Vec<Upload>, StoreError> {
        Ok(self.query(Range::of(keys::uploads(owner)), usize::MAX).await?.readable().rows)
    }

    pub async fn due_uploads(&self, now: Instant, most: usize) -> Result<Vec<Target>, StoreError> {
        let target = |key: &Key| Ok(Target::Upload { owner: key.subject()?, id: key.target()? });
        self.due(Due::Upload, 0, now, most).await?.iter().map(target).collect()
    }
}

impl Store {
    pub async fn save_upload(&self, upload: &Upload) -> Result<(), StoreError> {
        let item = Item::document(key(keys::uploads(&upload.owner), &upload.id), upload);
        self.write(vec![Write::put(item.due(Due::Upload.partition(0), upload.keep_until))]).await
    }

    pub async fn delete_upload(&self, owner: &str, id: &UploadId) -> Result<(), StoreError> {
        self.write(vec![Write::delete(key(keys::uploads(owner), id))]).await
    }
}
