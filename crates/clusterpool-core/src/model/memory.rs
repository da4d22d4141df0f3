//! What one reconcile hands to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    revision::{Blame, Failure, KeptMember, Revision},
    shared_limit::GivenUp,
};
use crate::{Member, MonotonicTime, Throttle, Time, Version};

/// What a pool must remember once the members concerned are gone.
///
/// When [`Plan::memory`](crate::Plan::memory) differs from the stored one, store it before deleting anything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase", default))]
#[non_exhaustive]
pub struct Memory {
    /// Set while members of the current version fail.
    pub backoff: Option<FailureBackoff>,
    /// Inventory slots whose last member failed, with that member's creation time.
    pub failed_slots: BTreeMap<String, Time>,
    /// Slots whose stale member was deleted, and whose replacement has yet to be made.
    pub swapping: BTreeSet<String>,
    /// Set from the deletion of a member for losing readiness until a replacement has worked.
    #[cfg_attr(feature = "serde", serde(rename = "lapse"))]
    pub readiness_loss: Option<ReadinessLoss>,
    /// The names of the members that were not stored as they were sent.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub altered_members: Vec<String>,
    /// The latest spec of which a member has been ready.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub last_good: Option<Revision>,
    /// Set while the current version is failing.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub failing: Option<Failure>,
    /// Set while members of the last good version, which are built in its place, fail too.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub last_good_backoff: Option<FailureBackoff>,
    /// The versions of which no member has been ready, each with whether the pool has given up on it.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "BTreeMap::is_empty"))]
    pub unproven_versions: BTreeMap<Version, bool>,
    /// The failed member that [`keep_failed`](crate::Policy::keep_failed) keeps.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub kept: Option<KeptMember>,
    /// The members that it gave up for other pools' claims, while either the member exists or the claim waits.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub given_up: Vec<GivenUp>,
    /// What need not outlive the process. Hand it on until the pool is edited, but don't store it.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub recent: Recent,
}

impl Memory {
    /// Whether the two agree in all that is stored.
    pub fn is_stored_as(&self, stored: &Self) -> bool {
        let without_recent = |memory: &Self| Self { recent: Recent::default(), ..memory.clone() };
        without_recent(self) == without_recent(stored)
    }
}

/// The one member that may be deleted for losing readiness.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct ReadinessLoss {
    /// Its name.
    pub member: String,
    /// The creation time of the newest member that had been ready by then. A newer one is a replacement.
    pub newest_proven: Time,
}

impl ReadinessLoss {
    /// A loss of readiness as it was stored.
    pub fn new(member: impl Into<String>, newest_proven: Time) -> Self {
        Self { member: member.into(), newest_proven }
    }

    /// Whether the member is a replacement that has worked.
    pub fn is_ended_by(&self, member: &Member) -> bool {
        member.created > self.newest_proven && member.is_proven()
    }
}

/// The part of a pool's memory that is not stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Recent {
    /// Until when selector claims should avoid the pool, since it could not build. A refusal ends as soon as they leave it.
    pub failing_until: Option<MonotonicTime>,
    pub(crate) churn: Option<Churn>,
    pub(crate) starvation: Starvation,
    /// When each namespace was last given a member. The pool's own has the empty name.
    pub(crate) turns: BTreeMap<String, Time>,
    /// When each member's namespace was first seen without its member, by UID.
    pub(crate) empty_since: BTreeMap<String, MonotonicTime>,
    /// Since when a claim of its group has lacked quota, with no member on its way out.
    pub(crate) quota_lacking_since: Option<MonotonicTime>,
}

/// How long claims have kept a rollout from moving, by taking its replacements.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Starvation {
    pub stale_members: usize,
    /// Claims that got a current member while that many stayed stale.
    pub claims: usize,
}

/// Members that were lost soon after they became ready.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Churn {
    pub members: u32,
    pub latest: MonotonicTime,
    /// What became of the latest.
    pub message: String,
    /// The latest went by the pool's own rollout, so it is enough to hold that.
    pub by_rollout: bool,
}

/// A pause in creation after members failed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct FailureBackoff {
    /// The version that failed.
    pub version: Version,
    /// The [digest of the template's labels](crate::Policy::template_labels) that failed with it.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub template_labels: Option<String>,
    /// Rounds of failure in a row.
    pub failures: u32,
    /// When creation resumes.
    pub until: Time,
    /// The creation time of the newest member that failed. Success of a newer one ends the backoff.
    pub newest_failure: Time,
    /// The provisioner's own words.
    pub message: String,
}

impl FailureBackoff {
    /// A backoff as it was stored.
    pub fn new(version: Version, failures: u32, until: Time, newest_failure: Time, message: String) -> Self {
        Self { version, template_labels: None, failures, until, newest_failure, message }
    }
}

/// The API server's last refusal to create a member or companion. Drop it when a create succeeds.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Refusal {
    /// The server's own words.
    pub message: String,
    /// Set if quota was the cause.
    pub throttle: Option<Throttle>,
    /// When to try one create again.
    pub retry_at: MonotonicTime,
    /// Which versions the server has given a definite no to.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub blame: Blame,

    /// The server only asked for fewer requests. Nothing is wrong with the member.
    pub rate_limited: bool,
}

impl Refusal {
    /// Reads a refusal's message for signs of quota.
    pub fn new(message: impl Into<String>, retry_at: Time) -> Self {
        let message = message.into();
        Self { throttle: Throttle::parse(&message), message, retry_at, rate_limited: false, blame: Blame::Nothing }
    }
}
