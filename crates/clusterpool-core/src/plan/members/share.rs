//! A part of step 4: what a shared limit lets this pool build, and which members it gives up for the other pools.

use std::time::Duration;

use chrono::SubsecRound;

use super::{
    count::Budget,
    count::as_count,
    division::{Division, Pool},
    needs::{CreateDemand, PoolState},
};
use crate::{
    Action, DeleteReason, Member, MonotonicTime, Policy,
    model::{
        shared_limit::{GivenUp, Group, Need, Needs, SharedUse, SpareSort},
        time::Timer,
    },
};

/// The quota controller needs a moment to notice that a member has gone.
const PATIENCE_WITH_QUOTA: Duration = Duration::from_secs(3);
/// The API server gives quota to whoever asks first, so a claim that is ahead gets this long to ask.
const HEAD_START: Duration = Duration::from_secs(5);
/// This pool's place in the group, as it is handed to [`Division`].
const OWN: usize = 0;

/// The limit that holds for the group, if the pool is in one.
pub(crate) fn max_size(policy: &Policy, group: &Group<'_>) -> Option<u32> {
    let own = policy.shared_limit.as_ref()?.max_size;
    Some(group.others.iter().map(|other| other.max_size).fold(own, u32::min))
}

pub(crate) struct Share<'a> {
    /// How many members the pool may create.
    pub room: u32,
    pub usage: SharedUse,
    pub needs: Needs,
    /// Some other pool has not been planned yet.
    pub is_provisional: bool,
    /// It holds back its creates for a moment, though they are due.
    pub lets_another_go_first: bool,
    pub quota_lacking_since: Option<MonotonicTime>,
    /// The pool whose claim waits for quota, while that holds back this pool's refills.
    pub rival_for_quota: Option<String>,
    giving_up: Vec<Offer<'a>>,
}

/// A member to give up.
struct Offer<'a> {
    member: &'a Member,
    /// Unset for a member that was only waiting for quota itself, and so frees none for a claim.
    record: Option<(SpareSort, GivenUp)>,
    cause: String,
}

impl<'a> Share<'a> {
    /// `None` if the pool shares no limit. `demand` is unset if it builds and gives up nothing anyway.
    pub fn assess(pool_state: PoolState<'a, '_>, demand: Option<CreateDemand<'_>>, timer: &mut Timer) -> Option<Self> {
        let (policy, group) = (pool_state.pool.policy, &pool_state.pool.observed.group);
        let (limit, max_size) = (policy.shared_limit.as_ref()?, max_size(policy, group)?);
        let mut needs = pool_state.holdings(limit);
        let mut spare = Vec::new();
        if let Some(demand) = demand {
            (needs.claims, needs.refills) = pool_state.wants(demand, max_size.max(needs.total));
            spare = pool_state.spare(demand, limit.keep, false);
            for (sort, _) in &spare {
                needs.spare.add(*sort);
            }
            if policy.max_concurrent.is_some_and(|most| most > 0) {
                let in_the_end =
                    pool_state.spare(CreateDemand { budget: Budget::unlimited(), ..demand }, limit.keep, false);
                needs.spare_later = as_count(in_the_end.len().saturating_sub(spare.len()));
            }
        }

        let others = group.others.iter().filter_map(|other| Some((other.pool, other.needs.as_ref()?)));
        let pools: Vec<Pool<'_>> = std::iter::once((group.pool, &needs)).chain(others).collect();
        let (division, is_whole) = (Division::new(&pools, max_size), pools.len() > group.others.len());
        let members = pools.iter().fold(0_u32, |sum, (_, needs)| sum.saturating_add(needs.members));
        let mut own = Self {
            room: if is_whole { division.room(OWN) } else { 0 },
            usage: SharedUse { name: limit.name.clone(), max_size, members },
            needs: Needs::default(),
            is_provisional: !is_whole && !policy.deleting,
            lets_another_go_first: false,
            quota_lacking_since: None,
            rival_for_quota: division.rival_for_quota(OWN).map(|place| pools[place].0.into()),
            giving_up: Vec::new(),
        };
        if let Some(demand) = demand.filter(|_| is_whole) {
            own.take_turns_for_quota(pool_state, &division, timer);
            own.choose(pool_state, demand, (&division, &pools), spare, timer);
        }
        Some(Self { needs, ..own })
    }

    fn take_turns_for_quota(&mut self, pool_state: PoolState<'a, '_>, division: &Division<'_>, timer: &mut Timer) {
        let Some(behind) = division.claim_behind_another_for_quota(OWN) else { return };
        let claim = pool_state.claims.waiting.iter().find(|claim| claim.uid == behind.uid);
        let retry_at = pool_state.pool.observed.refusal.map(|refusal| refusal.retry_at);
        let due = retry_at.or(claim.map(|claim| claim.age_counts_from()));
        if due.is_some_and(|due| timer.is_due(due) && !timer.has_elapsed(HEAD_START, due)) {
            (self.room, self.lets_another_go_first) = (0, true);
        }
    }

    fn choose(
        &mut self,
        pool_state: PoolState<'a, '_>,
        demand: CreateDemand<'_>,
        (division, pools): (&Division<'_>, &[Pool<'_>]),
        spare: Vec<(SpareSort, &'a Member)>,
        timer: &mut Timer,
    ) {
        // Left alone, these would take the quota that is freed for the claim.
        if let Some(rival) = &self.rival_for_quota {
            let throttled = pool_state.spare(demand, pools[OWN].1.keep, true).into_iter();
            let cause = format!("it waits for quota, and so does a claim of pool {rival}");
            self.giving_up =
                throttled.map(|(_, member)| Offer { member, record: None, cause: cause.clone() }).collect();
            if !self.giving_up.is_empty() {
                return;
            }
        }
        let mut claims = division.lacking_room();
        if claims.is_empty() {
            claims = division.lacking_quota();
            let since =
                pool_state.pool.observed.memory.recent.quota_lacking_since.unwrap_or(pool_state.pool.monotonic_now);
            self.quota_lacking_since = (!claims.is_empty()).then_some(since);
            if claims.is_empty() || !timer.has_elapsed(PATIENCE_WITH_QUOTA, since) {
                return;
            }
        }
        for ((pool, claim), (sort, member)) in division.share_of(OWN, claims).into_iter().zip(spare) {
            let record = GivenUp {
                member: member.name.clone(),
                created: member.created.trunc_subsecs(0),
                claim_uid: claim.uid.clone(),
                for_quota: claim.lacks_quota,
            };
            let cause = format!("claim {} waits in pool {}", claim.name, pools[pool].0);
            self.giving_up.push(Offer { member, record: Some((sort, record)), cause });
        }
    }

    pub fn deletes(&self) -> Vec<Action<'a>> {
        let delete = |Offer { member, cause, .. }: &Offer<'a>| Action::Delete {
            member,
            reason: DeleteReason::GivenUp,
            keep: Vec::new(),
            cause: Some(cause.clone()),
        };
        self.giving_up.iter().map(delete).collect()
    }

    /// Takes these actions for done, so that no other pool uses the same room or gives up a member for the same claim.
    pub fn apply(&mut self, pool_state: PoolState<'a, '_>, actions: &[Action<'a>]) {
        let needs = &mut self.needs;
        let creates = actions.iter().filter(|it| matches!(it, Action::Create { .. } | Action::CreateLastGood { .. }));
        let mut creates = as_count(creates.count());
        (needs.total, needs.unclaimed) = (needs.total + creates, needs.unclaimed + creates);
        for claim in needs.claims.iter_mut().filter(|claim| claim.need != Need::Nothing).take(creates as usize) {
            claim.need = Need::Nothing;
            creates -= 1;
        }
        needs.refills = needs.refills.saturating_sub(creates);

        let gives_up = matches!(actions.first(), Some(Action::Delete { reason: DeleteReason::GivenUp, .. }));
        let records: Vec<_> = self.giving_up.drain(..).filter_map(|offer| offer.record).filter(|_| gives_up).collect();
        needs.leaving += pool_state.first_deletes(actions).saturating_sub(as_count(records.len()));
        for (sort, record) in records {
            needs.spare.remove(sort);
            needs.given_up_leaving += 1;
            needs.given_up.push(record);
        }
    }
}
