//! Deleting what is past its retention, or has been erased.

use reelq_core::{Actor, Content, Task};

use crate::engine::Engine;
use crate::error::Error;

impl Engine {
    /// Retention takes the video, the prompt and the text options. An erasure takes the metadata and the uploads as well.
    pub(super) async fn drop_content(&self, task: Task) -> Result<(), Error> {
        let content = self.store.content(&task.id).await?;
        let erased = task.erased;
        if erased {
            self.erase_sources(&task, &content).await?;
        }
        self.delete_video(&task.id).await?;
        self.store
            .replace_content(&task.id, &if erased { Content::default() } else { content.without_texts() })
            .await?;
        // An erasure that came meanwhile has more to delete, and has rung for it.
        self.apply(task, Actor::Archiver, |draft| {
            if draft.task().erased == erased {
                draft.content_dropped()
            }
        })
        .await?;
        Ok(())
    }

    pub(super) async fn drop_task(&self, task: &Task) -> Result<(), Error> {
        self.delete_video(&task.id).await?;
        Ok(self.store.delete_task(task, &*self.policy_of(task).await?).await?)
    }
}
