//! A pool's members, grouped and sorted once.

use std::{
    borrow::Borrow,
    collections::{HashMap, HashSet},
    fmt,
    time::Duration,
};

use super::{context::Context, order::OldestFirst};
use crate::{
    Action, Fault, Member, MonotonicTime, Policy, Slot, Slots, State, Time, Version,
    model::{
        preparation::{Stage, Verdict},
        slot::SlotIndex,
        time::Timer,
    },
    prepare::member::Assessment,
};

/// Provisioners report errors that pass in seconds, as Cluster API does after each edit of a class. The status shows
/// one after the first of these, and one that needs an edit counts after the second.
const PATIENCE_BEFORE_SHOWING_AN_ERROR: Duration = Duration::from_secs(5);
const PATIENCE_BEFORE_ACTING_ON_AN_ERROR: Duration = Duration::from_secs(15);

/// Why an unclaimed member is due for replacement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Staleness {
    /// It records no version.
    UnknownVersion,
    /// It was built from another version.
    OtherVersion,
    /// It is older than `maxAge`.
    TooOld,
    /// The pool no longer has its slot.
    SlotWithdrawn,
    /// Its slot's values changed, or it holds no slot in a pool that has them.
    SlotChanged,
    /// It was built with other labels than the template now has.
    OtherLabels,
    /// It came from a backup, and a claim may have used it since. It counts as failed, so no claim gets it.
    Restored,
}

impl Staleness {
    /// Why the member is stale, or would be if it were unclaimed.
    pub fn of(policy: &Policy, member: &Member, now: MonotonicTime) -> Option<Self> {
        let own_slot = match &policy.slots {
            Slots::Inventory(slots) => {
                let own = slots.iter().find(|slot| Some(slot.name.as_str()) == member.slot_name());
                Slots::Inventory(own.into_iter().cloned().collect::<Vec<Slot>>())
            }
            other => other.clone(),
        };
        Assessor::new(policy, &own_slot, &[], now).entry(member, &mut Timer::new(now)).stale
    }
    fn rank(self) -> usize {
        match self {
            Self::UnknownVersion | Self::Restored => 0,
            Self::OtherVersion | Self::OtherLabels => 1,
            Self::TooOld | Self::SlotWithdrawn | Self::SlotChanged => 2,
        }
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnknownVersion => "its version is unknown",
            Self::OtherVersion => "it was built from another version",
            Self::TooOld => "it is older than maxAge",
            Self::SlotWithdrawn => "its slot was withdrawn",
            Self::SlotChanged => "its slot changed",
            Self::OtherLabels => "the template's labels changed",
            Self::Restored => "it came from a backup, and a claim may have used it since",
        })
    }
}

/// An unclaimed member, with what was worked out about it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub member: &'a Member,
    /// With timeouts applied.
    pub state: State,
    /// Before timeouts, and with what its preparation and probes have shown.
    pub reported: State,
    /// Where it stands with its addons, late companions and checks.
    pub stage: Option<Stage>,
    pub stale: Option<Staleness>,
    /// Past `maxAge`, or its slot is withdrawn. No deferral holds it back.
    pub ignores_deferral: bool,
    /// It waits for companions, resources or a probe, is paused, reports an error or can't be read. Copied here so that scans touch no member.
    pub troubled: bool,
    pub wanted_awake: bool,
    pub proven: bool,
    /// It had worked, and has timed out. Such members go one at a time.
    pub lost_readiness: bool,
    /// It is stale, never worked and can't finish, so it is no loss.
    pub stuck: bool,
    /// Its provisioner has reported an error for long enough to show it.
    pub shows_error: bool,
    /// Its provisioner has kept reporting an error that only an edit can fix.
    pub needs_edit: bool,
    /// It tries the current version while the pool is refilled from another, so it does not count toward the size.
    pub is_trial: bool,
}

impl Borrow<Member> for Entry<'_> {
    fn borrow(&self) -> &Member {
        self.member
    }
}

impl Entry<'_> {
    pub fn name(&self) -> &str {
        &self.member.name
    }

    /// Whether a rollout can count on it.
    pub fn is_available(&self) -> bool {
        self.proven && self.state.is_provisioned() && self.verdict() != Some(Verdict::Unconfirmed)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.stage.map(|stage| stage.verdict)
    }

    pub fn is_blocked(&self) -> bool {
        self.verdict() == Some(Verdict::Blocked)
    }

    pub fn reports_error(&self) -> bool {
        self.member.reports_error() || self.is_blocked()
    }

    pub fn has_current_version(&self) -> bool {
        !matches!(
            self.stale,
            Some(Staleness::UnknownVersion | Staleness::OtherVersion | Staleness::OtherLabels | Staleness::Restored)
        )
    }
}

/// A pool's members in groups, each oldest first with ties broken by name.
///
/// ```
/// use clusterpool_core::{Member, Policy, State, Time, unstable::Collection};
///
/// let at = |seconds| Time::from_timestamp(seconds, 0).unwrap();
/// let members = [
///     Member::new("old", State::Ready, at(0)).with_version("v1-a"),
///     Member::new("current", State::Ready, at(1)).with_version("v1-b"),
///     Member::new("unknown", State::Ready, at(2)),
/// ];
/// let collection = Collection::new(&Policy::new(3, "v1-b"), &members, at(3));
///
/// let order: Vec<_> = collection.stale().map(|(member, _)| member.name.as_str()).collect();
/// assert_eq!(order, ["unknown", "old"]);
/// ```
#[derive(Debug, Clone)]
pub struct Collection<'a> {
    pub(crate) unclaimed: Vec<Entry<'a>>,
    pub(crate) claimed: Vec<&'a Member>,
    pub(crate) deleting: Vec<&'a Member>,
    /// Those of `deleting` that are paused, report an error, or have taken as long as a build may.
    pub(crate) stuck_deleting: Vec<&'a Member>,
    /// The failed member that is kept for people to look at. It is not among the unclaimed.
    pub(crate) kept: Option<&'a Member>,
    /// What preparation has to say of members, by name.
    messages: HashMap<&'a str, String>,
}

impl<'a> Collection<'a> {
    /// Groups and sorts the members, and applies the policy's timeouts.
    pub fn new(policy: &Policy, members: impl IntoIterator<Item = &'a Member>, now: Time) -> Self {
        Self::group(&Assessor::new(policy, &policy.slots, &[], now), members, &[], &mut Timer::new(now))
    }

    /// Also sets the timer for when a member will next time out or grow too old.
    pub(crate) fn of(pool: &Context<'a, '_>, assessments: &[Assessment<'a>], timer: &mut Timer) -> Self {
        let (policy, observed) = (pool.policy, pool.observed);
        let mut assessor = Assessor::new(policy, &policy.slots, assessments, timer.monotonic_now());
        assessor.fallback = pool.versions.fallback.map(|revision| &revision.version);
        let mut members = Self::group(&assessor, observed.members.iter().copied(), assessments, timer);
        members.withdraw(observed.named_members.iter().copied());
        if let Some(kept) = observed.memory.kept.as_ref().filter(|_| !policy.deleting) {
            members.kept =
                members.unclaimed.extract_if(.., |entry| kept.is(entry.member)).last().map(|entry| entry.member);
        }
        members
    }

    fn group(
        assessor: &Assessor<'_>,
        members: impl IntoIterator<Item = &'a Member>,
        assessments: &[Assessment<'a>],
        timer: &mut Timer,
    ) -> Self {
        let (policy, members) = (assessor.policy, members.into_iter());
        let mut unclaimed = OldestFirst::with_capacity(members.size_hint().0);
        let (mut claimed, mut deleting) = (OldestFirst::with_capacity(0), OldestFirst::with_capacity(0));
        for member in members {
            if member.state == State::Deleting || (member.is_retiring() && member.mark.is_none()) {
                deleting.push(member);
            } else if member.mark.is_some() {
                claimed.push(member);
            } else {
                unclaimed.push(assessor.entry(member, timer));
            }
        }
        let unclaimed = unclaimed.sorted();
        if let Some(max_age) = policy.max_age {
            let young = unclaimed.iter().filter(|entry| !assessor.is_past_max_age(entry.member));
            if let Some(oldest) = young.map(|entry| entry.member.age_counts_from()).min() {
                timer.has_elapsed(max_age, oldest);
            }
        }
        let deleting = deleting.sorted();
        let mut stuck_deleting = Vec::new();
        for &member in deleting.iter().filter(|member| member.state == State::Deleting) {
            let is_late = policy.provision_timeout.is_some_and(|timeout| timer.has_elapsed(timeout, member.since));
            if is_late || member.paused || has_erred_for(PATIENCE_BEFORE_SHOWING_AN_ERROR, member, timer) {
                stuck_deleting.push(member);
            }
        }
        let messages =
            assessments.iter().filter_map(|it| Some((it.member.name.as_str(), it.message.clone()?))).collect();
        Self { unclaimed, claimed: claimed.sorted(), deleting, stuck_deleting, kept: None, messages }
    }

    /// What is known of why the member is not ready, from its preparation or else from its provisioner.
    pub(crate) fn message<'m>(&'m self, member: &'m Member) -> Option<&'m str> {
        self.messages.get(member.name.as_str()).or(member.message.as_ref()).map(String::as_str)
    }

    /// Takes the members that these actions bind or delete out of the unclaimed, so that later steps pass over them.
    pub(crate) fn apply(&mut self, actions: &[Action<'a>]) {
        self.withdraw(actions.iter().filter_map(Action::bound_member));
        self.remove(actions.iter().filter_map(Action::deleted_member));
    }

    /// Counts these members as claimed.
    pub(crate) fn withdraw(&mut self, members: impl Iterator<Item = &'a Member>) {
        let removed = self.remove(members);
        self.claimed.extend(removed);
    }

    fn remove(&mut self, members: impl Iterator<Item = &'a Member>) -> Vec<&'a Member> {
        let taken: HashSet<_> = members.filter(|member| member.mark.is_none()).map(std::ptr::from_ref).collect();
        if taken.is_empty() {
            return Vec::new();
        }
        let removed = self.unclaimed.extract_if(.., |entry| taken.contains(&std::ptr::from_ref(entry.member)));
        removed.map(|entry| entry.member).collect()
    }

    /// Unclaimed members that are not deleting, each with its state after timeouts.
    pub fn unclaimed(&self) -> impl Iterator<Item = (&'a Member, State)> {
        self.unclaimed.iter().map(|entry| (entry.member, entry.state))
    }

    /// Claimed members that are not deleting.
    pub fn claimed(&self) -> impl Iterator<Item = &'a Member> {
        self.claimed.iter().copied()
    }

    /// Members that are deleting, claimed or not.
    pub fn deleting(&self) -> impl Iterator<Item = &'a Member> {
        self.deleting.iter().copied()
    }

    /// Stale members in replacement order: unknown version, then other versions, then the rest.
    pub fn stale(&self) -> impl Iterator<Item = (&'a Member, Staleness)> {
        self.stale_entries().filter_map(|entry| Some((entry.member, entry.stale?)))
    }

    pub(crate) fn stale_entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        let mut by_rank: [Vec<_>; 3] = Default::default();
        for entry in &self.unclaimed {
            if let Some(stale) = entry.stale {
                by_rank[stale.rank()].push(entry);
            }
        }
        by_rank.into_iter().flatten()
    }

    /// The unclaimed members that need a closer look.
    pub(crate) fn troubled(
        &self,
        is_wanted: impl Fn(&Entry<'a>) -> bool + Clone,
    ) -> impl Iterator<Item = &'a Member> + Clone {
        self.unclaimed.iter().filter(move |entry| entry.troubled && is_wanted(entry)).map(|entry| entry.member)
    }

    pub(crate) fn in_state(&self, state: State) -> impl DoubleEndedIterator<Item = &Entry<'a>> + Clone {
        self.unclaimed.iter().filter(move |entry| entry.state == state)
    }

    /// The order in which members are kept awake and claims will get them: provisioned first, then oldest.
    pub(crate) fn in_power_order(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.unclaimed.iter().filter(|entry| entry.state.is_provisioned()).chain(self.in_state(State::Provisioning))
    }
}

fn has_erred_for(patience: Duration, member: &Member, timer: &mut Timer) -> bool {
    member.reports_error() && member.fault_since.is_none_or(|since| timer.has_elapsed(patience, since))
}

/// Works out each unclaimed member's state and staleness.
struct Assessor<'p> {
    policy: &'p Policy,
    slots: SlotIndex<'p>,
    /// A member created at or before this is past `maxAge`.
    oldest_allowed: Option<Time>,
    /// The members that preparation holds back, by name.
    held_back: HashMap<&'p str, &'p Assessment<'p>>,
    /// The last good version, while new members are built from it.
    fallback: Option<&'p Version>,
}

impl<'p> Assessor<'p> {
    fn new(policy: &'p Policy, slots: &'p Slots, assessments: &'p [Assessment<'p>], now: Time) -> Self {
        let held_back =
            assessments.iter().filter(|it| it.stage.is_some()).map(|it| (it.member.name.as_str(), it)).collect();
        let max_age = policy.max_age.and_then(|age| chrono::TimeDelta::from_std(age).ok());
        let oldest_allowed = max_age.and_then(|age| now.checked_sub_signed(age));
        Self { policy, slots: SlotIndex::new(slots), oldest_allowed, held_back, fallback: None }
    }

    fn is_past_max_age(&self, member: &Member) -> bool {
        self.oldest_allowed.is_some_and(|limit| member.age_counts_from() <= limit)
    }

    fn entry<'a>(&self, member: &'a Member, timer: &mut Timer) -> Entry<'a> {
        let proven = member.is_proven();
        // With a maxAge below the time to build, no member would ever be finished.
        let too_old = proven && self.is_past_max_age(member);
        let slot = self.slot_staleness(member);
        let may_have_been_used = self.policy.may_have_been_used(member);
        let outdated = match &member.version {
            _ if may_have_been_used => Some(Staleness::Restored),
            None => Some(Staleness::UnknownVersion),
            Some(version) if *version != self.policy.version => Some(Staleness::OtherVersion),
            Some(_) if self.policy.members_with_old_labels.contains(&member.name) => Some(Staleness::OtherLabels),
            Some(_) => slot,
        };
        let (reported, since, stage) = match self.held_back.get(member.name.as_str()) {
            Some(assessment) => (assessment.state, assessment.since, assessment.stage),
            None => {
                (member.state, member.since, member.next_step().map(|step| Stage { step, verdict: Verdict::Pending }))
            }
        };
        let mut entry = Entry {
            member,
            state: State::Failed,
            reported,
            stage,
            proven,
            lost_readiness: false,
            stuck: false,
            shows_error: has_erred_for(PATIENCE_BEFORE_SHOWING_AN_ERROR, member, timer),
            needs_edit: member.fault == Some(Fault::NeedsEdit)
                && has_erred_for(PATIENCE_BEFORE_ACTING_ON_AN_ERROR, member, timer),
            is_trial: false,
            stale: outdated.or(too_old.then_some(Staleness::TooOld)),
            ignores_deferral: too_old || slot == Some(Staleness::SlotWithdrawn),
            troubled: member.is_incomplete()
                || member.fault.is_some()
                || member.throttle.is_some()
                || member.paused
                || stage.is_some(),
            wanted_awake: member.wanted_awake,
        };
        if !may_have_been_used {
            // Its replacement would be just like it.
            let is_fallback = slot.is_none() && self.fallback.is_some() && member.version.as_ref() == self.fallback;
            let outdated = outdated.filter(|_| !is_fallback);
            entry.state = self.state(&entry, since, outdated.is_some(), timer);
            let has_timed_out = entry.state == State::Failed && reported != State::Failed;
            let cannot_finish = member.throttle.is_some() || entry.needs_edit || entry.is_blocked();
            entry.lost_readiness = has_timed_out && member.proven == Some(true);
            entry.stuck = entry.state == State::Provisioning && outdated.is_some() && !proven && cannot_finish;
        }
        entry
    }

    fn slot_staleness(&self, member: &Member) -> Option<Staleness> {
        let Some(held) = &member.slot else {
            return (!matches!(self.policy.slots, Slots::None)).then_some(Staleness::SlotChanged);
        };
        match self.slots.get(&held.name) {
            None => Some(Staleness::SlotWithdrawn),
            Some(slot) => (slot.values != held.values).then_some(Staleness::SlotChanged),
        }
    }

    fn may_replace(&self, member: &Member) -> bool {
        self.policy.is_valid() && !member.paused
    }

    /// Applies the timeouts.
    fn state(&self, entry: &Entry<'_>, since: MonotonicTime, outdated: bool, timer: &mut Timer) -> State {
        let member = entry.member;
        let is_excused = || {
            // A throttle is no excuse for a stale member that has worked, or it could hold a rollout for ever.
            let is_outdated_and_proven = outdated && member.proven == Some(true);
            // A throttle that comes with an error is the cause of a failed attempt, and may be long over.
            let is_waiting = member.throttle.is_some() && !member.reports_error() && !is_outdated_and_proven;
            // A deferral waits for a stale member to fail, which a blocked one would never do.
            let is_blocked = entry.is_blocked() && !(outdated && self.policy.is_valid() && !member.is_proven());
            member.is_unreadable() || member.paused || is_blocked || is_waiting
        };
        let timeout = match entry.reported {
            State::Failed => None,
            _ if self.policy.is_suspended() && !member.is_incomplete() => None,
            _ if entry.verdict() == Some(Verdict::Unhealthy) && !member.paused => return State::Failed,
            // The spec of its missing companions is gone, so it can never be finished.
            _ if member.is_incomplete() && outdated && self.policy.is_valid() => return State::Failed,
            _ if member.is_incomplete() => return State::Provisioning,
            // The edit that it needs may be the one that has made it stale.
            State::Provisioning if entry.needs_edit && entry.proven && outdated && self.may_replace(member) => {
                return State::Failed;
            }
            State::Provisioning if !is_excused() => self.policy.provision_timeout,
            State::Standby if member.wanted_awake && !is_excused() => self.policy.resume_timeout,
            _ => None,
        };
        let since = self.policy.resumed.map_or(since, |resumed| resumed.max(since));
        let timed_out = timeout.is_some_and(|timeout| timer.has_elapsed(timeout, since));
        if timed_out { State::Failed } else { entry.reported }
    }
}
