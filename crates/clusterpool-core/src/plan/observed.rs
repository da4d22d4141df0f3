use std::{collections::BTreeMap, time::Duration};

use chrono::TimeDelta;

use crate::{
    Claim, Companion, DeleteReason, Demand, Grant, Member, Memory, MonotonicTime,
    model::{
        memory::Refusal, namespace::Namespaces, pending_write::PendingWrite, shared_limit::Group, teams::TeamLimits,
    },
    prepare::pool::Preparation,
};

/// Everything seen of one pool. It must include the caller's own earlier writes.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Observed<'a> {
    /// The pool's members, in any order.
    pub members: Vec<&'a Member>,
    /// The pool's claims, in any order.
    pub claims: Vec<&'a Claim>,
    /// Claims that marked a member here and have since moved to another pool.
    pub moved_claims: Vec<&'a Claim>,
    /// The companions of its members, and spare ones.
    pub companions: Vec<&'a Companion>,
    /// The namespaces of its members, if they have their own.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub namespaces: Namespaces<'a>,
    /// The pools that it shares a limit with.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub group: Group<'a>,
    /// The access granted for its claims.
    pub grants: Vec<&'a Grant>,
    /// What the last reconcile stored.
    pub memory: Memory,
    /// What the last reconcile had learned of the claims of an autoscaled pool.
    pub demand: Option<&'a Demand>,
    /// Set while creates are refused.
    pub refusal: Option<&'a Refusal>,
    /// Writes that are under way or have failed.
    pub pending_writes: Vec<&'a PendingWrite>,
    /// Members that were created, but not stored as sent. They are not among `members`.
    pub altered: Vec<AlteredMember>,
    /// Unclaimed members that have gone, or begun to, since the last reconcile.
    pub removed_members: Vec<&'a RemovedMember>,
    /// What the namespaces of its cross-namespace claims may do. One that is not here may start no claim.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub team_limits: BTreeMap<&'a str, TeamLimits>,
    /// The UIDs of the claims whose subjects' access, and whose copy of the kubeconfig if they need one, is up to date.
    pub claims_with_access: Vec<&'a str>,
    /// What is known of the members' addons, late companions and checks. Unset if the caller never connects to members.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub preparation: Option<Preparation>,
    /// Members with no mark, which a claim names by name and token.
    pub named_members: Vec<&'a Member>,
    /// The UIDs of claims that were seen to be deleted. No namesake takes their members back.
    pub ended_claims: Vec<&'a str>,
    /// Slots whose member is absent, but is named by a claim and may yet be restored.
    pub promised_slots: Vec<String>,
    /// Slots whose values a member holds under another slot's or pool's name, each with that member's name.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub occupied_slots: BTreeMap<String, String>,
    /// No [dry run](crate::Action::DryRun) of the present spec has passed. Until one has, or a member has been made from
    /// that spec, no stale member is deleted to make room for one.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub needs_dry_run: bool,
    /// Slots on which creates were refused, latest last, each with the number of refusals. They are tried last.
    pub refused_slots: &'a [(String, u32)],
    /// When the caller started, or last regained the API server after losing it.
    pub api_regained: Option<MonotonicTime>,
    /// How far the caller's wall clock is ahead of its [monotonic one](MonotonicTime).
    #[cfg_attr(feature = "serde", serde(skip))]
    pub clock_offset: TimeDelta,
    /// What the API server warned of when it last accepted a member.
    pub warning: Option<&'a str>,
}

impl<'a> Observed<'a> {
    /// A pool that has only members and claims.
    pub fn new(members: impl IntoIterator<Item = &'a Member>, claims: impl IntoIterator<Item = &'a Claim>) -> Self {
        Self { members: members.into_iter().collect(), claims: claims.into_iter().collect(), ..Self::default() }
    }

    /// Its members, but for a failed one that is [kept](crate::Policy::keep_failed).
    pub fn members_not_kept(&self) -> impl Iterator<Item = &'a Member> {
        let kept = self.memory.kept.as_ref();
        self.members.iter().copied().filter(move |member| kept.is_none_or(|kept| !kept.is(member)))
    }
}

/// A member that lacks a label or annotation that it was sent with. While there is one, the pool builds no other.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct AlteredMember {
    /// Its name.
    pub name: String,
    /// What it lacks.
    pub message: String,
}

impl AlteredMember {
    /// An altered member of the given name.
    pub fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into() }
    }
}

/// The end of a member that no claim ever had.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct RemovedMember {
    /// As it was last seen.
    pub member: Member,
    /// Why the pool deleted it. Unset if something else did.
    pub reason: Option<DeleteReason>,
    /// How long ago it was first seen ready, if that is known.
    pub proven_for: Option<Duration>,
}

impl RemovedMember {
    /// A member that something else deleted.
    pub fn new(member: Member) -> Self {
        Self { member, reason: None, proven_for: None }
    }
}
