//! The reasons of [conditions](crate::conditions). Each comment starts with the conditions that give it.
//!
//! A pending claim's reason is a [`Wait`](crate::Wait).

/// `Ready`: `size` members are available.
pub const FILLED: &str = "Filled";
/// `Ready`: fewer are.
pub const FILLING: &str = "Filling";
/// `Ready`, `Progressing`: the pool is being deleted.
pub const DELETING: &str = "Deleting";
/// `Ready`, `Valid`, `Progressing`, `AlertsConfigured`: the spec can't be used.
pub const INVALID: &str = "Invalid";
/// `Valid`: the spec can be used.
pub const VALID: &str = "Valid";
/// `AllMembersCurrent`: no unclaimed member has another version.
pub const ALL_MEMBERS_CURRENT: &str = "AllMembersCurrent";
/// `AllMembersCurrent`: some have another version.
pub const SOME_MEMBERS_STALE: &str = "SomeMembersStale";
/// `AllMembersCurrent`: some record no version.
pub const SOME_VERSIONS_UNKNOWN: &str = "SomeVersionsUnknown";
/// `Progressing`: nothing is left to do.
pub const COMPLETE: &str = "Complete";
/// `Progressing`: members are being created or deleted, and some are stale.
pub const REPLACING: &str = "Replacing";
/// `Progressing`: members are being created or deleted, and none is stale.
pub const RESIZING: &str = "Resizing";
/// `Progressing`: members of the current version fail.
pub const MEMBERS_FAILING: &str = "MembersFailing";
/// `Progressing`: the API server refuses a member or a companion.
pub const CREATE_REFUSED: &str = "CreateRefused";
/// `Progressing`: the rollout is paused.
pub const PAUSED: &str = "Paused";
/// `Progressing`: stale members wait for a rollout window to open.
pub const OUTSIDE_WINDOW: &str = "OutsideWindow";
/// `Sized`: the target is `size`.
pub const SIZE: &str = "Size";
/// `Sized`: an open schedule sets the target.
pub const SCHEDULE: &str = "Schedule";
/// `Sized`: autoscaling has raised the target.
pub const DEMAND: &str = "Demand";
/// `Sized`: autoscaling has too little history to trust its forecast.
pub const LEARNING: &str = "Learning";
/// `Sized`: autoscaling is learning again, since its history was lost or unreadable.
pub const HISTORY_LOST: &str = "HistoryLost";
/// `Sized`: autoscaling would go above its limit.
pub const LIMIT_REACHED: &str = "LimitReached";
/// `Progressing`, `UpdateDeferred`: stale members wait because updates are deferred.
pub const DEFERRED: &str = "Deferred";
/// `Progressing`: `maxSurge` and `maxUnavailable` let no member be replaced.
pub const NO_CHANGE_BUDGET: &str = "NoChangeBudget";
/// `Progressing`: a quota holds members back.
pub const WAITING_FOR_QUOTA: &str = "WaitingForQuota";
/// `Progressing`: nodes lack room for members.
pub const WAITING_FOR_NODES: &str = "WaitingForNodes";
/// `Progressing`: `maxConcurrent` is reached.
pub const WAITING_FOR_CONCURRENCY: &str = "WaitingForConcurrency";
/// `Progressing`: members are being built.
pub const WAITING_FOR_MEMBERS: &str = "WaitingForMembers";
/// `Progressing`: a replacement waits for its slot to be vacated.
pub const WAITING_FOR_SLOT: &str = "WaitingForSlot";
/// `Progressing`: `maxSize` is reached, or no slot is free.
pub const WAITING_FOR_CAPACITY: &str = "WaitingForCapacity";
/// `Progressing`: the last stale members are being woken for claims.
pub const WAITING_FOR_CLAIMS: &str = "WaitingForClaims";
/// `CapacityAvailable`: there is room.
pub const AVAILABLE: &str = "Available";
/// `CapacityAvailable`: `maxSize` is reached.
pub const MAX_SIZE_REACHED: &str = "MaxSizeReached";
/// `CapacityAvailable`: every slot is taken.
pub const NO_FREE_SLOT: &str = "NoFreeSlot";
/// `CapacityAvailable`: the limit that the pool shares with others leaves it no room.
pub const SHARED_LIMIT_REACHED: &str = "SharedLimitReached";
/// `Throttled`: by a quota.
pub const QUOTA_EXCEEDED: &str = "QuotaExceeded";
/// `Throttled`: by nodes.
pub const NODE_SHORTAGE: &str = "NodeShortage";
/// `Throttled`: no member is held back.
pub const NOT_THROTTLED: &str = "NotThrottled";
/// `UpdateDeferred`: updates are immediate.
pub const NOT_DEFERRED: &str = "NotDeferred";
/// `UpdateDeferred`: updates are deferred, but no member waits.
pub const NOTHING_WAITING: &str = "NothingWaiting";
/// `MembersHealthy`: no member needs attention.
pub const HEALTHY: &str = "Healthy";
/// `MembersHealthy`: a member's state can't be read.
pub const UNREADABLE: &str = "Unreadable";
/// `MembersHealthy`: a member is kept for a claim that may yet be restored.
pub const CLAIM_MISSING: &str = "ClaimMissing";
/// `MembersHealthy`: a companion is kept for a member that may yet be restored.
pub const MEMBER_MISSING: &str = "MemberMissing";
/// `AlertsConfigured`: the rule is as asked.
pub const RULE_KEPT: &str = "RuleKept";
/// `AlertsConfigured`: the rule does not exist yet.
pub const CREATING: &str = "Creating";
/// `AlertsConfigured`: the rule is being removed.
pub const REMOVING: &str = "Removing";
/// `AlertsConfigured`: the PrometheusRule CRD is not installed.
pub const CRD_MISSING: &str = "CrdMissing";
/// `AlertsConfigured`: rules can't be watched.
pub const WATCH_FAILED: &str = "WatchFailed";
/// `AlertsConfigured`: the rule can't be written.
pub const WRITE_FAILED: &str = "WriteFailed";
/// A claim's `Ready`: its cluster can be used.
pub const BOUND: &str = "Bound";
/// A claim's `Ready`: its member has lost readiness.
pub const MEMBER_NOT_READY: &str = "MemberNotReady";
/// A claim's `Ready`: its member has been told to sleep.
pub const MEMBER_ASLEEP: &str = "MemberAsleep";
/// A claim's `Ready`: its member has been told to wake, and is not ready yet.
pub const MEMBER_WAKING: &str = "MemberWaking";
/// A claim's `Ready`: its member failed as it woke, or did not wake in time. It is kept.
pub const WAKE_FAILED: &str = "WakeFailed";
/// A claim's `Ready`: its subjects can't read the kubeconfig yet.
pub const GRANTING_ACCESS: &str = "GrantingAccess";
/// A claim's `Ready`: its member is gone, or is not marked for it.
pub const MEMBER_LOST: &str = "MemberLost";
/// `Progressing`, `MembersHealthy`: a member was created, but not stored as it was sent.
pub const NOT_STORED: &str = "NotStored";
/// `Progressing`, `MembersHealthy`: a member can't be deleted.
pub const DELETE_REFUSED: &str = "DeleteRefused";
/// `Progressing`, `MembersHealthy`: another write is refused.
pub const WRITE_REFUSED: &str = "WriteRefused";
/// `Progressing`, `MembersHealthy`: the API server has not answered a write.
pub const WAITING_FOR_API: &str = "WaitingForApi";
/// `Progressing`: the API server asks for fewer creates.
pub const RATE_LIMITED: &str = "RateLimited";
/// `Progressing`: members are lost soon after they become ready.
pub const MEMBERS_CHURNING: &str = "MembersChurning";
/// `MembersHealthy`: members that lost readiness are kept until a replacement has worked.
pub const READINESS_LOST: &str = "ReadinessLost";
/// `Progressing`, `MembersHealthy`: a member's provisioner has been told to leave it alone.
pub const MEMBER_PAUSED: &str = "MemberPaused";
/// `Progressing`, `MembersHealthy`: a member was deleted, and does not go.
pub const DELETION_STUCK: &str = "DeletionStuck";
/// `MembersHealthy`: a failed member is kept, as `keepFailed` asks.
pub const FAILED_MEMBER_KEPT: &str = "FailedMemberKept";
/// A claim's `MemberStale`: its member was stale when the claim got it.
pub const STALE: &str = "Stale";
/// `MembersHealthy`: a member's provisioner reports an error, and has not given up. `Progressing`: the error needs an edit.
pub const PROVISIONER_ERROR: &str = "ProvisionerError";
/// `MembersHealthy`: a claim names a member that has no mark.
pub const MARK_MISSING: &str = "MarkMissing";
/// Any condition that is about members: they can't be listed.
pub const MEMBERS_UNKNOWN: &str = "MembersUnknown";
/// A claim's pool, selector and subjects can't be changed.
pub const IMMUTABLE: &str = "Immutable";
/// `Progressing`: the pool is suspended.
pub const SUSPENDED: &str = "Suspended";
/// `Progressing`, `MembersHealthy`: an addon, a late companion or a right must be fixed before members can be ready.
pub const PREPARATION_BLOCKED: &str = "PreparationBlocked";
/// `MembersHealthy`: a member that had been ready fails its checks, or does not answer.
pub const PROBE_FAILED: &str = "ProbeFailed";
/// `MembersHealthy`: a member's namespace has lost the pool's label or annotations.
pub const NAMESPACE_DISOWNED: &str = "NamespaceDisowned";
