//! reelq's rules. Nothing here does I/O, reads a clock or draws a random number.
//!
//! A caller loads a task, opens a [`Draft`] on it, applies one input, and turns the draft into a [`Change`]:
//! everything that must be written together, and whom to wake afterwards.

mod admission;
mod audit;
mod budget;
mod caller;
mod change;
mod draft;
mod explain;
mod ids;
mod journal;
mod lanes;
mod ledger;
mod matching;
mod money;
mod notice;
mod offers;
mod outcome;
mod policy;
mod pool;
mod refusal;
mod ring;
mod schedule;
mod task;
mod tenant;
#[cfg(test)]
mod tests;
mod time;
mod upload;
mod user;
mod video;
mod waits;

pub use admission::{Content, Order, Prompt, Receipt, Standing, admit};
pub use audit::{Audit, Finding, Recount, TaskRecords};
pub use budget::{Balance, Books, Budget, Hold, Period, PeriodKind, Purse};
pub use caller::Caller;
pub use change::{Change, TaskWrite};
pub use draft::{Draft, Duty, Resolution};
pub use explain::{Obstacle, Precedence};
pub use ids::{
    AttemptToken, BatchName, ClassName, Feature, InvalidId, JobId, ModelName, NoticeId, PlanName, PolicyVersion,
    PoolName, SecretName, TaskId, TenantId, UploadId, UserId, digest,
};
pub use journal::{Actor, Event, Reason};
pub use lanes::{Backlog, BacklogNeed, Lane, LaneKey, LaneWrite, LineEntry, Seating, Shift};
pub use ledger::{LedgerKind, LedgerRow};
pub use matching::{Candidate, LookUp, Unanswered};
pub use money::Money;
pub use notice::{Delivery, Notice, NoticeData, NoticeKind, Try};
pub use offers::{Offer, offers};
pub use outcome::{Cause, Decline, Doubt, JobStatus, Reading, Submission, Unreadable};
pub use policy::{
    ClaimNames, Class, Difference, Fields, Input, Login, Model, OnOverdue, Plan, Policy, PolicyError, Pool,
    ProviderKind, Size, StatusRule,
};
pub use pool::{Gate, Pause, PauseReason, PoolHealth};
pub use refusal::Refusal;
pub use ring::{Queue, Ring, Target};
pub use schedule::{Floor, Score, Slot};
pub use task::{
    Attempt, AttemptOutcome, Cancel, Ending, Failure, Fallback, Retention, ReviewReason, Stage, State, Task, Timer,
    cohort,
};
pub use tenant::{Account, Intake, Outflow, Run, Suspension, Tally, Tenant, TenantEdit};
pub use time::{Duration, Instant};
pub use upload::{ImageType, Role, Source, Upload};
pub use user::{Usage, UsageTally, UserLimits};
pub use video::VideoType;
pub use waits::Waits;
