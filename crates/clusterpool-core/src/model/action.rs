use std::fmt;

use super::{
    power::ClaimedPower,
    preparation::{ProbeKind, WorkItem},
};
use crate::{Claim, Companion, Grant, Member, MemberNamespace, MonotonicTime};

/// One change to make. Write each under the UID and resourceVersion of the objects that were planned on, unless it has
/// a [`veto`](Self::veto).
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all_fields = "camelCase"))]
#[expect(missing_docs, reason = "the fields name the objects concerned, and each variant says what happens to them")]
pub enum Action<'a> {
    /// Mark the member for the claim, then name it on the claim. Also completes a pair that is half made.
    /// [`Binding`](crate::Binding) has both halves.
    Bind { member: &'a Member, claim: &'a Claim },
    /// Mark a restored member for the restored claim that shares its token.
    Restore { member: &'a Member, claim: &'a Claim },
    /// Store on the member when the pool's maximum lifetime ends its claim from another namespace.
    SetDeadline { member: &'a Member },
    /// Let the claim's subjects read the member's kubeconfig.
    Grant { member: &'a Member, claim: &'a Claim },
    /// Copy the member's kubeconfig into the namespace of its claim, and let the claim's subjects read the copy.
    CopyKubeconfig { member: &'a Member, claim: &'a Claim },
    /// End that access, once a live read confirms that the claim is gone, deleting or lost.
    Revoke { grant: &'a Grant },
    /// Tell a claimed member to sleep or to wake, if it must be told. Store that on it, with the request that this answers.
    SetClaimedPower { member: &'a Member, claim: &'a Claim, power: ClaimedPower, request: Option<&'a str> },
    /// Delete the claim.
    Expire { claim: &'a Claim, reason: ExpireReason },
    /// Create a member, on the slot if there is one.
    Create { slot: Option<String> },
    /// Create a member from the last good version. It appears only for a caller that [can](crate::Policy::fallback).
    CreateLastGood { slot: Option<String> },
    /// Ask the API server whether it would accept a member on the slot, and create nothing. It appears only while
    /// [`Observed::needs_dry_run`](crate::Observed::needs_dry_run) is set.
    DryRun { slot: Option<String> },
    /// Make the companions that the member lacks.
    Complete { member: &'a Member },
    /// Delete the member. If any companions are to be kept, first withdraw it from claims, then detach them. For a
    /// member that failed, `cause` says what was wrong.
    Delete { member: &'a Member, reason: DeleteReason, keep: Vec<&'a Companion>, cause: Option<String> },
    /// Tell the member to sleep.
    Hibernate { member: &'a Member },
    /// Tell the member to wake.
    Resume { member: &'a Member },
    /// Delete the companion. If it has a member, confirm with a live read that the member is gone.
    DeleteCompanion { companion: &'a Companion },
    /// Give a restored companion back to its restored member.
    RestoreCompanion { companion: &'a Companion, member: &'a Member },
    /// Bring the copies of Secrets and ConfigMaps in a member's namespace up to date.
    UpdateCopies { namespace: &'a MemberNamespace },
    /// Delete a member's namespace, once a live read confirms that the member is not in it.
    DeleteNamespace { namespace: &'a MemberNamespace },
    /// Connect to the member at this time, unless a probe of it is under way. Cancel every probe that a plan does not ask for.
    Probe { member: &'a Member, kind: ProbeKind, due: MonotonicTime },
    /// Make the member's late companions, which are at these places in the spec that it was built from.
    CreateLateCompanions { member: &'a Member, places: Vec<u8> },
    /// Store on the member what is left of its preparation. With nothing left, it is ready.
    RecordProgress { member: &'a Member, left: Vec<WorkItem> },
    /// Store on the member its own UID and, if it has been ready, that too.
    RecordReady { member: &'a Member },
}

impl<'a> Action<'a> {
    /// Whether a claim's holder waits for this, so that it should be written before the rest.
    pub fn is_urgent(&self) -> bool {
        matches!(
            self,
            Self::Bind { .. }
                | Self::Restore { .. }
                | Self::SetDeadline { .. }
                | Self::Grant { .. }
                | Self::CopyKubeconfig { .. }
                | Self::Revoke { .. }
                | Self::SetClaimedPower { .. }
                | Self::Expire { .. }
        )
    }

    /// A delete that keeps no companion.
    pub(crate) fn delete(member: &'a Member, reason: DeleteReason) -> Self {
        Self::Delete { member, reason, keep: Vec::new(), cause: None }
    }

    pub(crate) fn bound_member(&self) -> Option<&'a Member> {
        if let Self::Bind { member, .. } = self { Some(member) } else { None }
    }

    pub(crate) fn deleted_member(&self) -> Option<&'a Member> {
        if let Self::Delete { member, .. } = self { Some(member) } else { None }
    }
}

/// Why a member is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum DeleteReason {
    /// A rollout replaces it. Only this reason counts as a stale deletion.
    Stale,
    /// The pool has more than it needs.
    Excess,
    /// It failed or timed out.
    Failed,
    /// Its claim is gone. Confirm that with a live read.
    Released,
    /// Its claim holds another member. Wait until the claim's status says so, since only that can't be edited.
    Duplicate,
    /// Its pool is being deleted.
    PoolDeleted,
    /// It came from a backup unclaimed, and a claim may have used it since.
    Restored,
    /// A claim of another pool needs its room, under a limit that the pools share.
    GivenUp,
}

impl DeleteReason {
    /// Every reason, for starting metric series at zero.
    pub const ALL: &[Self] = &[
        Self::Stale,
        Self::Excess,
        Self::Failed,
        Self::Released,
        Self::Duplicate,
        Self::PoolDeleted,
        Self::Restored,
        Self::GivenUp,
    ];

    /// The word for this reason in plans, logs and metrics.
    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Stale => ("Stale", "it is stale, and next in the replacement order"),
            Self::Excess => ("Excess", "the pool has more members than it needs"),
            Self::Failed => ("Failed", "it failed or timed out"),
            Self::Released => ("Released", "its claim is gone"),
            Self::Duplicate => ("Duplicate", "its claim holds another member"),
            Self::PoolDeleted => ("PoolDeleted", "the pool is being deleted"),
            Self::Restored => ("Restored", "it came from a backup, and a claim may have used it since"),
            Self::GivenUp => ("GivenUp", "a claim of another pool needs its room"),
        }
    }
}

impl fmt::Display for DeleteReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().1)
    }
}

/// Why a claim is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ExpireReason {
    /// Its lifetime is over.
    Lifetime,
    /// It waited longer than its `pendingTimeout`.
    PendingTimeout,
    /// It is from another namespace, and past the pool's maximum. Delete it whatever has been written to it since.
    Maximum,
}

impl ExpireReason {
    /// The word for this reason in plans, logs and Events.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lifetime | Self::Maximum => "LifetimeOver",
            Self::PendingTimeout => "PendingTimeout",
        }
    }
}

impl fmt::Display for ExpireReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lifetime => "its lifetime is over",
            Self::Maximum => "it has reached the pool's maximum lifetime",
            Self::PendingTimeout => "it waited longer than its pendingTimeout",
        })
    }
}
