use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    member::Origin,
    revision::{Fallback, Revision},
    shared_limit::SharedLimit,
    time::after,
};
use crate::{Autoscale, Claim, Deadline, Member, MonotonicTime, Options, Schedule, Slots, Time, Version, Window};

/// What a pool's owner asked for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Policy {
    /// Unclaimed members to keep, unless a schedule or autoscaling sets another [target](crate::Plan::target).
    pub size: u32,
    /// While any is open, the largest replaces `size` and `running_count`.
    pub schedules: Vec<Schedule>,
    /// Raises the target to what claims need. Each plan must then be handed the [`Demand`](crate::Demand) of the last.
    pub autoscale: Option<Autoscale>,
    /// The version of new members.
    pub version: Version,
    /// A digest of the template's labels, if it has any and an edit of them is to replace members.
    pub template_labels: Option<String>,
    /// The names of the members that were built with other labels than the template now has. They are stale.
    pub members_with_old_labels: BTreeSet<String>,
    /// Cap on all members, claimed and deleting included.
    pub max_size: Option<u32>,
    /// A cap on the members of several pools together. Each plan must then be told of the [others](crate::Observed::group).
    #[cfg_attr(feature = "serde", serde(skip))]
    pub shared_limit: Option<SharedLimit>,
    /// Cap on members provisioning or deleting.
    pub max_concurrent: Option<u32>,
    /// Unclaimed members kept awake. Unset, as for a kind that cannot sleep, keeps all awake.
    pub running_count: Option<u32>,
    /// Whether members of its kind can sleep.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub can_sleep: bool,
    /// A claimed member sleeps this long after its bind or its last wake.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub hibernate_after: Option<Duration>,
    /// How long a member may be provisioning.
    pub provision_timeout: Option<Duration>,
    /// How long a member may take to wake.
    pub resume_timeout: Option<Duration>,
    /// An older unclaimed member is stale.
    pub max_age: Option<Duration>,
    /// The lifetime of a claim that asks for none.
    pub default_lifetime: Option<Duration>,
    /// The longest lifetime of any claim.
    pub maximum_lifetime: Option<Duration>,
    /// The namespaces that have a maximum of their own, in place of that one.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub team_maximum_lifetimes: BTreeMap<String, Duration>,
    /// How stale members are replaced.
    pub strategy: Strategy,
    /// Whether the pool can be refilled from its last good version while the current one is failing.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub fallback: Fallback,
    /// How long to keep the latest failed member, for people to look at.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub keep_failed: Option<Duration>,

    /// If there are any, the rollout is held as by a pause while none is open.
    pub rollout_windows: Vec<Window>,
    /// How much its owner lets the pool do.
    pub mode: Mode,
    /// The pool is being deleted.
    pub deleting: bool,
    /// When it was last seen to stop being suspended. No timeout counts from earlier.
    pub resumed: Option<MonotonicTime>,
    /// The object whose annotation defers updates, if any does.
    pub deferred_by: Option<String>,
    /// The slots that members hold.
    pub slots: Slots,
    /// The policy options in force.
    pub options: Options,
    /// How much the pool may do.
    pub visibility: Visibility,
    /// Why the pool is invalid. While there is any problem, nothing is created or deleted as stale.
    pub problems: Vec<String>,
    /// Those of the problems that say only that the API server has yet to answer. They don't make the spec wrong.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub unanswered: Vec<String>,
    /// The parts of the spec that have no effect, each as a clause for the `Valid` condition.
    pub warnings: Vec<String>,
    /// The pool's UID. A member that was made by a pool with another one came from a backup.
    pub uid: String,
    /// The pool was saved while suspended and made again, so no claim has used its restored members.
    pub was_moved: bool,
}

impl Policy {
    /// A policy with no caps or timeouts, and the `Slow` strategy.
    pub fn new(size: u32, version: impl Into<Version>) -> Self {
        Self {
            size,
            schedules: Vec::new(),
            autoscale: None,
            version: version.into(),
            template_labels: None,
            members_with_old_labels: BTreeSet::new(),
            max_size: None,
            shared_limit: None,
            max_concurrent: None,
            running_count: None,
            can_sleep: false,
            hibernate_after: None,
            provision_timeout: None,
            resume_timeout: None,
            max_age: None,
            default_lifetime: None,
            maximum_lifetime: None,
            team_maximum_lifetimes: BTreeMap::new(),
            strategy: Strategy::Slow,
            fallback: Fallback::Unsupported,
            keep_failed: None,
            deleting: false,
            rollout_windows: Vec::new(),
            mode: Mode::Active,
            resumed: None,
            deferred_by: None,
            slots: Slots::None,
            options: Options::default(),
            visibility: Visibility::Everything,
            problems: Vec::new(),
            unanswered: Vec::new(),
            warnings: Vec::new(),
            uid: String::new(),
            was_moved: false,
        }
    }

    /// The longest lifetime of a claim from this namespace, or from the pool's own.
    pub fn maximum_lifetime_of(&self, team: Option<&str>) -> Option<Duration> {
        team.and_then(|team| self.team_maximum_lifetimes.get(team).copied()).or(self.maximum_lifetime)
    }

    /// When a claim bound at the given time is deleted: after its own lifetime or the default, or after its extension
    /// if that is longer, and always within the maximum.
    pub fn expiry(&self, claim: &Claim, bound_at: Time) -> Option<Time> {
        let asked = claim.lifetime.or(self.default_lifetime);
        let extended = asked.map(|lifetime| lifetime.max(claim.extended_lifetime.unwrap_or_default()));
        let lifetime = extended.into_iter().chain(self.maximum_lifetime_of(claim.team())).min()?;
        Some(after(bound_at, lifetime))
    }

    /// Like [`expiry`](Self::expiry), but a lifetime or maximum that has since been added or lowered counts from now.
    pub(crate) fn present_expiry(&self, claim: &Claim, bound_at: Time, now: Time) -> Option<Time> {
        let maximum = self.maximum_lifetime_of(claim.team());
        // A spec that can't be read may ask for any lifetime, so only the maximum applies.
        if claim.problem.is_some() {
            maximum?;
            return self.present_expiry(
                &Claim { lifetime: Some(Duration::MAX), problem: None, ..claim.clone() },
                bound_at,
                now,
            );
        }
        let told = match claim.status_expiry {
            None => return self.expiry(claim, bound_at),
            Some(Deadline::At(time)) => Some(time),
            Some(Deadline::Never) => None,
        };
        let latest_told = told.unwrap_or(Time::MAX_UTC);
        let end_of = |lifetime| after(bound_at, lifetime).max(after(now, lifetime).min(latest_told));
        let mut extended_to = after(bound_at, claim.extended_lifetime.unwrap_or_default());
        if claim.is_extension_answered {
            extended_to = extended_to.min(latest_told);
        }
        let asked = match claim.lifetime.or(self.default_lifetime) {
            Some(lifetime) => Some(end_of(lifetime)),
            // While the pool's limits are unknown, the claim keeps what it was told.
            None if self.visibility != Visibility::Everything && maximum.is_none() => told,
            None => None,
        };
        asked.map(|end| end.max(extended_to)).into_iter().chain(maximum.map(end_of)).min()
    }

    /// The version and the labels that a new member would get.
    pub fn revision(&self) -> Revision {
        Revision { version: self.version.clone(), template_labels: self.template_labels.clone() }
    }

    /// Whether the member has the version and the labels that a new one would get.
    pub fn is_current(&self, member: &Member) -> bool {
        member.version.as_ref() == Some(&self.version) && !self.members_with_old_labels.contains(&member.name)
    }

    /// Whether the member came from a backup unclaimed. A claim may have used it since, so it counts as failed.
    pub fn may_have_been_used(&self, member: &Member) -> bool {
        !self.was_moved && member.is_restored(&self.uid)
    }

    /// Whether the member has yet to record its UID, or that it has been ready.
    pub fn needs_record(&self, member: &Member) -> bool {
        let lacks_uid = match member.origin {
            Origin::Confirmed => false,
            Origin::Unknown => true,
            Origin::OtherUid(_) | Origin::MadeBy(_) => member.proven == Some(true) || member.is_restored(&self.uid),
        };
        (member.lacks_proof || lacks_uid)
            && member.is_in_pool()
            && self.visibility.has_pool()
            && !self.is_suspended()
            && !self.may_have_been_used(member)
    }

    /// Whether the pool is suspended.
    pub fn is_suspended(&self) -> bool {
        self.mode == Mode::Suspended
    }

    /// Whether the pool builds, prepares and replaces members.
    pub(crate) fn keeps_members(&self) -> bool {
        !self.deleting && !self.is_suspended()
    }

    /// Whether the pool deletes its unclaimed members, and waits for the others to be released.
    pub(crate) fn is_draining(&self) -> bool {
        self.deleting && !self.is_suspended()
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }

    /// Whether the pool holds still only because it can't yet be told to be valid.
    pub(crate) fn waits_for_answers(&self) -> bool {
        !self.is_valid() && self.problems.iter().all(|problem| self.unanswered.contains(problem))
    }
}

/// How much its owner lets a pool do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Mode {
    /// Everything.
    Active,
    /// Everything but deleting stale members.
    Paused,
    /// Nothing but [`Revoke`](crate::Action::Revoke). Nothing times out, and the pool's deletion waits.
    Suspended,
}

/// How much of a pool is known, and so how much may be decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Visibility {
    /// The spec and the members are known.
    Everything,
    /// The spec can't be read: only bind and release.
    Claims,
    /// The members can't be read: only answer pending claims.
    PendingClaims,
    /// There is no pool: only answer pending claims.
    NoPool,
    /// There is no pool, but it has left members: release them with their claims.
    Orphans,
}

impl Visibility {
    pub(crate) fn sees_members(self) -> bool {
        matches!(self, Self::Everything | Self::Claims | Self::Orphans)
    }

    pub(crate) fn has_pool(self) -> bool {
        !matches!(self, Self::NoPool | Self::Orphans)
    }
}

/// How stale members are replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all_fields = "camelCase"))]
#[non_exhaustive]
pub enum Strategy {
    /// One per quiet reconcile.
    Slow,
    /// As many as a budget allows.
    #[non_exhaustive]
    Rolling {
        /// Members above `size`. A percentage rounds up.
        max_surge: Amount,
        /// Available members below `size`. A percentage rounds down.
        max_unavailable: Amount,
    },
}

impl Strategy {
    /// The `Rolling` strategy.
    pub fn rolling(max_surge: Amount, max_unavailable: Amount) -> Self {
        Self::Rolling { max_surge, max_unavailable }
    }
}

/// A number of members.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Amount {
    /// That many.
    Count(u32),
    /// That share of `size`.
    Percent(u32),
}

impl Amount {
    pub(crate) fn rounded_up(self, size: u32) -> i64 {
        self.resolve(size, 99)
    }

    pub(crate) fn rounded_down(self, size: u32) -> i64 {
        self.resolve(size, 0)
    }

    fn resolve(self, size: u32, rounding: i64) -> i64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => i64::from(size).saturating_mul(percent.into()).saturating_add(rounding) / 100,
        }
    }
}
