//! This compiles only for as long as every name that a release exported is still there.

#![allow(deprecated, unused_imports)]

mod core {
    use reelq_core::{
        Account, Actor, Attempt, AttemptOutcome, AttemptToken, Audit, Backlog, BacklogNeed, Balance, BatchName, Books,
        Budget, Caller, Cancel, Candidate, Cause, Change, ClaimNames, Class, ClassName, Content, Decline, Delivery,
        Difference, Doubt, Draft, Duration, Duty, Ending, Event, Failure, Fallback, Feature, Fields, Finding, Floor,
        Gate, Hold, ImageType, Input, Instant, Intake, InvalidId, JobId, JobStatus, Lane, LaneKey, LaneWrite,
        LedgerKind, LedgerRow, LineEntry, Login, LookUp, Model, ModelName, Money, Notice, NoticeData, NoticeId,
        NoticeKind, Obstacle, Offer, OnOverdue, Order, Outflow, Pause, PauseReason, Period, PeriodKind, Plan, PlanName,
        Policy, PolicyError, PolicyVersion, Pool, PoolHealth, PoolName, Precedence, Prompt, ProviderKind, Purse, Queue,
        Reading, Reason, Receipt, Refusal, Resolution, Retention, ReviewReason, Ring, Role, Run, Score, Seating,
        SecretName, Shift, Size, Slot, Source, Stage, Standing, State, StatusRule, Submission, Suspension, Tally,
        Target, Task, TaskId, TaskWrite, Tenant, TenantEdit, TenantId, Timer, Try, Unanswered, Unreadable, Upload,
        UploadId, Usage, UsageTally, UserId, UserLimits, Waits, admit, cohort, digest, offers,
    };
}

mod store {
    use reelq_store::{
        Activation, Credential, DUE_SHARDS, EarlierSecret, Endpoint, Grain, Holder, LinePage, LineStart, Page, Scope,
        Store, StoreError, StoredPolicy,
    };
}

mod providers {
    use reelq_providers::{
        Abilities, Callback, Credential, Delivery, DownloadError, Forged, Listing, Network, Provider, Reach, ReadError,
        Render, Reply, Request, Response, Signer, Status, Transport, TransportError, abilities, fetch_public_keys,
        public_keys_url, standard_webhooks, verify_callback,
    };
}

mod engine {
    use reelq_engine::{
        Admitted, Clock, Cohort, Comparison, Dispatcher, Doorbell, Engine, Error, Files, PoolReport, Ports, Random,
        Report, SecretId, Secrets, SystemClock, Turns, logging, takes_callbacks, upload_headers, video_path,
    };
}

mod api {
    use reelq_api::{Problem, admin, all, enqueue, finish, result_url, tasks, webhook};
}

mod sandbox {
    use reelq_sandbox::{Answer, CLIP, Call, Callback, Job, Outcome, Reception, Sandbox, Script, listen};
}
