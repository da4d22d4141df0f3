//! What a pool tells the others of its group: what it has, what it wants, and what it can spare.

use std::collections::HashSet;

use super::{
    breaker::Breaker,
    count::{Budget, Tally, as_count, at_most},
};
use crate::{
    Action, Claim, Member, Scarcity, State, Throttle, Visibility,
    model::{
        pending_write::Write,
        shared_limit::{GivenUp, Need, Needs, SharedLimit, SpareSort, WaitingClaim},
    },
    plan::{
        claims::bind::ClaimsPlan,
        collection::{Collection, Entry},
        context::Context,
    },
};

/// A pool after its claims and releases, and before it is resized.
#[derive(Clone, Copy)]
pub(crate) struct PoolState<'a, 's> {
    pub pool: &'s Context<'a, 's>,
    pub members: &'s Collection<'a>,
    pub tally: &'s Tally,
    pub claims: &'s ClaimsPlan<'a>,
    pub releases: &'s [Action<'a>],
}

/// What is known only of a pool that manages its members.
#[derive(Clone, Copy)]
pub(crate) struct CreateDemand<'w> {
    /// How many members it would create if no other pool existed, and if nothing failed.
    pub creates: i64,
    pub breaker: &'w Breaker,
    pub budget: Budget,
}

fn is_quota(throttle: &Throttle) -> bool {
    throttle.shortages().iter().any(|shortage| shortage.scarcity == Scarcity::Quota)
}

impl<'a> PoolState<'a, '_> {
    /// All that does not depend on what it wants to create.
    pub(super) fn holdings(&self, limit: &SharedLimit) -> Needs {
        let Self { pool, members, tally, .. } = self;
        let given_up = self.still_given_up();
        let is_given_up = |member: &Member| given_up.iter().any(|it| it.is(member));
        let stuck: HashSet<_> = members.stuck_deleting.iter().map(|member| &member.name).collect();
        let mut needs = Needs {
            limit: limit.name.clone(),
            members: as_count(pool.observed.members.len()),
            total: tally.total,
            members_unknown: pool.policy.visibility == Visibility::PendingClaims,
            leaving: self.first_deletes(self.releases),
            unclaimed: tally.counts.unclaimed() + as_count(pool.creating.len()),
            keep: limit.keep,
            ..Needs::default()
        };
        for member in pool.observed.members.iter().filter(|member| self.is_leaving(member)) {
            match (is_given_up(member), stuck.contains(&member.name)) {
                (true, true) => needs.given_up_stuck += 1,
                (true, false) => needs.given_up_leaving += 1,
                (false, true) => {}
                (false, false) => needs.leaving += 1,
            }
        }
        Needs { given_up, ..needs }
    }

    fn is_leaving(&self, member: &Member) -> bool {
        member.state == State::Deleting || self.pool.pending_writes.is_in_flight(Write::Delete, &member.name)
    }

    /// The deletes among these actions. Another try at one that was refused frees no room that anyone can count on.
    pub(super) fn first_deletes(&self, actions: &[Action<'_>]) -> u32 {
        let deleted = actions.iter().filter_map(Action::deleted_member);
        as_count(deleted.filter(|member| !self.pool.pending_writes.has_failed(Write::Delete, &member.name)).count())
    }

    /// A record is made before its delete is sent. If the member is still there, the choice is made afresh.
    fn still_given_up(&self) -> Vec<GivenUp> {
        let observed = self.pool.observed;
        let may_wait = |uid: &str| {
            let mut needs = observed.group.others.iter().map(|other| other.needs.as_ref());
            needs.any(|needs| needs.is_none_or(|needs| needs.claims.iter().any(|claim| claim.uid == uid)))
        };
        let holds = |given_up: &&GivenUp| match observed.members.iter().find(|member| given_up.is(member)) {
            Some(member) => self.is_leaving(member),
            None => may_wait(&given_up.claim_uid),
        };
        observed.memory.given_up.iter().filter(holds).cloned().collect()
    }

    fn is_refused_by_quota(&self) -> bool {
        self.pool.observed.refusal.and_then(|refusal| refusal.throttle.as_ref()).is_some_and(is_quota)
    }

    fn lacks_quota(&self, entry: &Entry<'_>) -> bool {
        entry.troubled
            && (entry.member.throttle.as_deref().is_some_and(is_quota)
                || (entry.member.is_incomplete() && self.is_refused_by_quota()))
    }

    /// Its first `most` waiting claims, and how many more members it wants beyond theirs.
    pub(super) fn wants(&self, demand: CreateDemand<'_>, most: u32) -> (Vec<WaitingClaim>, u32) {
        let Self { pool, members, claims, .. } = self;
        let is_refused_by_quota = self.is_refused_by_quota();
        let allowed = if pool.falls_back() {
            demand.breaker.last_good_creates_allowed()
        } else {
            demand.breaker.creates_allowed()
        };
        let mut allowed = allowed.filter(|_| !is_refused_by_quota).unwrap_or(u32::MAX);
        let mut creates = if pool.policy.max_concurrent == Some(0) { 0 } else { as_count(at_most(demand.creates)) };

        // The members that are on their way to claims.
        let (mut stale, mut current, mut throttled) = (0, 0, 0);
        *if is_refused_by_quota { &mut throttled } else { &mut current } = as_count(pool.creating.len());
        let coming =
            members.unclaimed.iter().filter(|it| it.state != State::Failed && !it.is_trial && !it.member.paused);
        for entry in coming.filter(|entry| !self.is_leaving(entry.member)) {
            *match (self.lacks_quota(entry), entry.stale) {
                (true, _) => &mut throttled,
                (false, Some(_)) => &mut stale,
                (false, None) => &mut current,
            } += 1;
        }

        let take = |count: &mut u32| count.checked_sub(1).map(|rest| *count = rest).is_some();
        let mut waiting = Vec::new();
        let mut has_asked = false;
        for &claim in
            claims.waiting.iter().filter(|claim| !(claim.current_only && pool.falls_back())).take(most as usize)
        {
            let (need, lacks_quota) = if (!claim.current_only && take(&mut stale)) || take(&mut current) {
                (Need::Nothing, false)
            } else if take(&mut throttled) {
                (Need::Nothing, true)
            } else if !take(&mut creates) {
                (Need::Nothing, false)
            } else if take(&mut allowed) {
                (Need::Room, is_refused_by_quota)
            } else if !has_asked || self.has_cost_a_member(claim) {
                (Need::RoomLater, false)
            } else {
                (Need::Nothing, false)
            };
            has_asked |= need != Need::Nothing;
            let limits = claim.team().and_then(|team| pool.observed.team_limits.get(team));
            waiting.push(WaitingClaim {
                name: claim.name.clone(),
                uid: claim.uid.clone(),
                priority: limits.map_or(claim.priority, |limits| claim.priority.min(limits.max_priority)),
                created: claim.created,
                need,
                lacks_quota,
            });
        }
        (waiting, creates.min(allowed))
    }

    fn has_cost_a_member(&self, claim: &Claim) -> bool {
        let others = self.pool.observed.group.others.iter().filter_map(|other| other.needs.as_ref());
        others.flat_map(|needs| &needs.given_up).any(|given_up| given_up.claim_uid == claim.uid)
    }

    /// The members that it can give up, in order, each with its sort. With `only_throttled`, those that never worked
    /// and wait for quota.
    pub(super) fn spare(
        &self,
        demand: CreateDemand<'_>,
        keep: u32,
        only_throttled: bool,
    ) -> Vec<(SpareSort, &'a Member)> {
        let Self { pool, members, claims, .. } = self;
        if !claims.waiting.is_empty() || !claims.half_bound.is_empty() {
            return Vec::new();
        }
        let writes = &pool.pending_writes;
        let is_sound = |entry: &&Entry<'a>| entry.state != State::Failed && !writes.is_busy(entry.name());
        // A pool that could not replace a good member keeps it.
        let can_rebuild = pool.policy.is_valid()
            && if pool.falls_back() { !demand.breaker.holds_last_good() } else { !demand.breaker.holds_rollout() };
        let above_keep = members.unclaimed.iter().filter(is_sound).count().saturating_sub(keep as usize);

        let current = |state| members.in_state(state).filter(|entry| entry.stale.is_none());
        let in_order = (members.stale_entries().map(|entry| (SpareSort::Stale, entry)))
            .chain(current(State::Standby).map(|entry| (SpareSort::Asleep, entry)))
            .chain(current(State::Provisioning).rev().map(|entry| (SpareSort::BeingBuilt, entry)))
            .chain(current(State::Ready).map(|entry| (SpareSort::Ready, entry)));
        let is_wanted = |entry: &Entry<'a>| {
            if only_throttled { !entry.proven && self.lacks_quota(entry) } else { can_rebuild || !entry.proven }
        };
        // Deleting a member that is being built spends no budget.
        let candidates = in_order
            .filter(|(_, entry)| is_sound(entry) && is_wanted(entry))
            .map(|(sort, entry)| (sort, entry.member, entry.proven || entry.state != State::Provisioning));
        let kept = members
            .kept
            .filter(|member| !only_throttled && !member.paused)
            .map(|member| (SpareSort::Stale, member, true));
        let mut candidates: Vec<_> =
            kept.into_iter().chain(candidates).filter(|it| writes.may_try(Write::Delete, &it.1.name)).collect();
        for (sort, ..) in candidates.iter_mut().filter(|it| writes.has_failed(Write::Delete, &it.1.name)) {
            *sort = SpareSort::HardToDelete;
        }
        candidates.sort_by_key(|(sort, ..)| *sort);

        let (mut budget, mut above_keep, mut spare) = (demand.budget.left(), above_keep, Vec::new());
        for (sort, member, spends_budget) in candidates {
            let counts = members.kept.is_none_or(|kept| kept.name != member.name);
            if (budget > 0 || !spends_budget) && (above_keep > 0 || !counts) {
                budget -= usize::from(spends_budget);
                above_keep -= usize::from(counts);
                spare.push((sort, member));
            }
        }
        spare
    }
}
