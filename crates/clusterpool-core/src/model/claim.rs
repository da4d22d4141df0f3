use std::{fmt, time::Duration};

use crate::{Member, MonotonicTime, Time};

/// What [`plan`](crate::plan()) needs to know about one request for a cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Claim {
    /// Unique in its namespace.
    pub name: String,
    /// Tells it from an earlier claim of the same name.
    pub uid: String,
    /// Its place in the queue, after `priority`.
    pub created: Time,
    /// That moment on the caller's own clock, from which its wait counts. If unset, the clocks are taken to agree.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub created_locally: Option<MonotonicTime>,
    /// Higher goes first.
    pub priority: i32,
    /// It takes no stale member.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub current_only: bool,
    /// How long it may hold a member.
    pub lifetime: Option<Duration>,
    /// A longer lifetime that its holder has asked for since. It never shortens the claim.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub extended_lifetime: Option<Duration>,
    /// `status_expiry` already answers `extended_lifetime`, so any part that the maximum refused is not granted later.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub is_extension_answered: bool,
    /// Set while its holder keeps renewing it: how much each renewal asks for.
    pub renewal: Option<Duration>,
    /// Its holder's latest request that its member sleep or wake.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub power_request: Option<String>,
    /// How long it may wait for a member.
    pub pending_timeout: Option<Duration>,
    /// The member that its annotations name. Its owner can edit this.
    pub in_annotation: Option<Pairing>,
    /// The member that its status names. Once set, this never changes.
    pub in_status: Option<Pairing>,
    /// Its status says that it has lost its member.
    pub lost: bool,
    /// The expiry that its status gives, once it is bound. A lifetime that is lowered later counts from that edit.
    pub status_expiry: Option<Deadline>,
    /// When its lifetime began. The member's [`Mark`](crate::Mark) takes precedence.
    pub bound_at: Option<Time>,
    /// It has subjects, who are to read its member's kubeconfig.
    pub has_subjects: bool,
    /// Deleted, and not yet gone.
    pub deleting: bool,
    /// Why its spec can't be used.
    pub problem: Option<String>,
    /// It is in another namespace than its pool, and `name` is `NAMESPACE/NAME`.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub is_cross_namespace: bool,
}

impl Claim {
    /// A pending claim.
    pub fn new(name: impl Into<String>, uid: impl Into<String>, created: Time) -> Self {
        Self {
            name: name.into(),
            uid: uid.into(),
            created,
            created_locally: None,
            priority: 0,
            current_only: false,
            lifetime: None,
            extended_lifetime: None,
            is_extension_answered: false,
            renewal: None,
            power_request: None,
            pending_timeout: None,
            in_annotation: None,
            in_status: None,
            lost: false,
            status_expiry: None,
            bound_at: None,
            has_subjects: false,
            deleting: false,
            problem: None,
            is_cross_namespace: false,
        }
    }

    /// The member that it is committed to. Status outranks annotations, which its owner can edit.
    pub fn pairing(&self) -> Option<&Pairing> {
        self.in_status.as_ref().or(self.in_annotation.as_ref())
    }

    pub(crate) fn age_counts_from(&self) -> MonotonicTime {
        self.created_locally.unwrap_or(self.created)
    }

    /// Sorts claims in the order that they are served.
    pub(crate) fn queue_key(&self) -> impl Ord + use<'_> {
        (std::cmp::Reverse(self.priority), self.created.timestamp(), self.name.as_str())
    }
}

/// When a bound claim ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Deadline {
    /// At this time.
    At(Time),
    /// Only when it is deleted.
    Never,
}

/// A claim's half of a binding.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Pairing {
    /// The member's name.
    pub member: String,
    /// Tells that member from a later one of the same name.
    pub token: Option<String>,
}

impl Pairing {
    /// A pairing with the named member.
    pub fn new(member: impl Into<String>, token: Option<String>) -> Self {
        Self { member: member.into(), token }
    }

    /// Whether this names the member, and their tokens don't disagree.
    pub fn names(&self, member: &Member) -> bool {
        let marked_token = member.mark.as_ref().and_then(|mark| mark.token.as_ref());
        self.member == member.name && self.token.as_ref().zip(marked_token).is_none_or(|(ours, its)| ours == its)
    }
}

/// What a claim should be told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all_fields = "camelCase"))]
pub enum Standing<'a> {
    /// It has no member yet.
    Pending {
        /// What it waits for.
        wait: Wait,
        /// Its place in the queue, from 1.
        place: usize,
    },
    /// It holds a member.
    Bound {
        /// The member.
        member: &'a Member,
        /// When the claim will be deleted.
        expires: Option<Time>,
        /// Whether its subjects, if any, have their access.
        granted: bool,
    },
    /// It names a member that is gone or is not marked for it. Confirm that with a live read before saying so.
    Lost {
        /// When the claim will be deleted.
        expires: Option<Time>,
    },
}

/// Why a claim has no member yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Wait {
    /// Its pool does not exist, or none matches its selector.
    NoSuchPool,
    /// Its pool is being deleted.
    PoolDeleting,
    /// Its pool can't build members until its spec is fixed.
    PoolInvalid,
    /// Its pool is at `maxSize`, or has no free slot.
    PoolAtCapacity,
    /// Quota or node resources hold its pool back.
    PoolThrottled,
    /// Its pool's members fail, or the API server refuses them.
    PoolFailing,
    /// A member is being built for it.
    MemberProvisioning,
    /// A member is being woken for it.
    MemberWaking,
    /// Its own spec can't be used.
    ClaimInvalid,
    /// The API server refuses the writes that would bind it, or does not answer.
    BindRefused,
    /// Its pool is suspended.
    PoolSuspended,
    /// Its namespace has as many claims as the pool allows it.
    MaxClaimsReached,
    /// It takes no stale member, and the pool has no other that is ready.
    NoCurrentMember,
}

impl Wait {
    /// The reason on the claim's `Ready` condition.
    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::NoSuchPool => ("NoSuchPool", "no such pool exists"),
            Self::PoolDeleting => ("PoolDeleting", "the pool is being deleted"),
            Self::PoolInvalid => ("PoolInvalid", "the pool is invalid"),
            Self::PoolAtCapacity => ("PoolAtCapacity", "the pool is at its cap until one of its clusters is gone"),
            Self::PoolThrottled => ("PoolThrottled", "quota or node resources hold the pool back"),
            Self::PoolFailing => ("PoolFailing", "the pool is failing to build clusters"),
            Self::MemberProvisioning => ("MemberProvisioning", "a cluster is being built"),
            Self::MemberWaking => ("MemberWaking", "a cluster is being woken"),
            Self::BindRefused => ("BindRefused", "the claim cannot be bound yet"),
            Self::PoolSuspended => ("PoolSuspended", "the pool is suspended"),
            Self::MaxClaimsReached => ("MaxClaimsReached", "this namespace is at the pool's maxClaims"),
            Self::NoCurrentMember => ("NoCurrentMember", "waiting for a cluster that is not stale"),
            Self::ClaimInvalid => ("ClaimInvalid", "the claim is invalid"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().1)
    }
}
