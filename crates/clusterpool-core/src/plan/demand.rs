//! Tells the autoscaler of new claims.

use std::collections::HashSet;

use super::{
    claims::bind::ClaimsPlan,
    collection::{Collection, Entry},
    context::Context,
    members::{count::as_count, share},
};
use crate::{Action, Demand, Slots, Strategy, Visibility, model::time::Timer, sizing::Arrival};

/// Brings what an autoscaled pool knows of its demand up to date. `members` still has those that `claims` binds.
pub(super) fn learn(
    Context { policy, observed, .. }: &Context<'_, '_>,
    members: &Collection<'_>,
    claims: &ClaimsPlan<'_>,
    timer: &mut Timer,
) -> Option<Demand> {
    let is_known = policy.visibility == Visibility::Everything;
    let Some(goal) = policy.autoscale.filter(|_| is_known && !policy.deleting) else {
        // A spec that can't be used may yet ask for autoscaling, so a slip in it costs no history.
        return observed.demand.filter(|_| !is_known || !policy.is_valid()).cloned();
    };
    let just_served = claims.actions.iter().filter_map(|action| match action {
        Action::Bind { member, claim } if member.mark.is_none() && claim.pairing().is_none() => Some(*claim),
        _ => None,
    });
    let has_cap = |team: &str| observed.team_limits.get(team).is_some_and(|limits| limits.max_claims.is_some());
    let pending = just_served.chain(claims.waiting.iter().copied()).map(|claim| Arrival {
        uid: &claim.uid,
        created: timer.wall_time(claim.age_counts_from()),
        may_have_been_held_back: claim.team().is_some_and(has_cap),
    });
    let pending: Vec<_> = pending.collect();
    let available = members.unclaimed.iter().filter(|entry| entry.state.is_provisioned()).count();

    let mut demand = observed.demand.cloned().unwrap_or_else(|| Demand::new(timer.now));
    demand.observe(goal, &pending, available, timer.now);
    let blocked: HashSet<_> = members.troubled(Entry::is_blocked).map(|member| &member.name).collect();
    let unblocked: Vec<_> = observed.members.iter().copied().filter(|member| !blocked.contains(&member.name)).collect();
    demand.watch_builds(&unblocked, observed.api_regained.max(policy.resumed), timer.monotonic_now());
    if let Some(next) = demand.next_decision(goal) {
        timer.wake_at(next);
    }
    Some(demand)
}

/// The largest target that the caps leave room for. With a larger one the pool would never be quiet, and a rollout
/// would have no room for its surge.
pub(super) fn room(Context { policy, observed, .. }: &Context<'_, '_>, members: &Collection<'_>) -> u32 {
    let slots = match &policy.slots {
        Slots::Inventory(slots) => {
            let is_empty = |slot: &&String| observed.members.iter().all(|member| member.slot_name() != Some(slot));
            let unusable = observed.promised_slots.iter().chain(observed.occupied_slots.keys()).filter(is_empty);
            Some(as_count(slots.len().saturating_sub(unusable.count())))
        }
        Slots::None | Slots::Numbered(_) => None,
    };
    let shared = share::max_size(policy, &observed.group);
    let Some(cap) = policy.max_size.into_iter().chain(slots).chain(shared).min() else { return u32::MAX };
    let room = cap.saturating_sub(as_count(members.claimed.len()));
    let needs_surge = match policy.strategy {
        Strategy::Slow => false,
        Strategy::Rolling { max_unavailable, .. } => max_unavailable.rounded_down(room) == 0,
    };
    room.saturating_sub(u32::from(needs_surge && members.stale_entries().next().is_some()))
}
