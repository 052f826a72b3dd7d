//! reelq's rules. Nothing here does I/O, reads a clock or draws a random number.
//!
//! A caller loads a task, opens a [`Draft`] on it, applies one input, and turns the draft into a [`Change`]:
//! everything that must be written together, and whom to wake afterwards.

mod audit;
mod change;
mod content;
mod ids;
mod in_memory;
mod lifecycle;
mod money;
mod order;
mod policy;
mod provider;
mod refusal;
mod schedule;
mod score;
mod task;
mod tenant;
#[cfg(test)]
mod tests;
mod time;

pub use audit::{Audit, Finding, Recount, TaskRecords};
pub use change::{
    Backlog, BacklogNeed, Change, Delivery, Intake, LaneWrite, Notice, NoticeData, NoticeKind, Queue, Ring, Seating,
    Shift, Tally, Target, TenantEdit, Try,
};
pub use content::{Content, ImageType, Prompt, Role, Source, Upload, VideoType};
pub use ids::{
    AttemptToken, BatchName, ClassName, Feature, InvalidId, JobId, ModelName, NoticeId, PlanName, PolicyVersion,
    PoolName, SecretName, TaskId, TenantId, UploadId, UserId, digest,
};
pub use in_memory::InMemoryQueue;
pub use lifecycle::{Draft, Duty, Resolution, TaskWrite, Unanswered};
pub use money::{Balance, Books, Budget, Hold, LedgerKind, LedgerRow, Money, Period, PeriodKind, Purse};
pub use order::{Caller, Offer, Order, Standing, admit, offers};
pub use policy::{
    ClaimNames, Class, Difference, Fields, Input, Login, Model, OnOverdue, Plan, Policy, PolicyError, Pool,
    ProviderKind, Size, StatusRule, UserLimits,
};
pub use provider::{Candidate, Cause, Decline, Doubt, JobStatus, LookUp, Reading, Submission, Unreadable};
pub use refusal::Refusal;
pub use schedule::{
    DispatchPlan, Fact, Floor, Gate, LinePosition, LineRead, Need, Obstacle, Pause, PauseReason, Pick, Planner,
    PoolHealth, PoolState, Precedence, Slot, TenantPicks, Waits,
};
pub use score::Score;
pub use task::{
    Actor, Attempt, AttemptOutcome, Cancel, Ending, Event, Failure, Fallback, LaneKey, LineEntry, Reason, Receipt,
    Retention, ReviewReason, Stage, State, Task, Timer, cohort,
};
pub use tenant::{Account, Lane, Outflow, Run, Suspension, Tenant, Usage, UsageTally};
pub use time::{Duration, Instant};
