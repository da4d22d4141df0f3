//! One reconcile. Each step is a file, takes what it reads and returns a value. [`plan`] calls them in order.

pub mod claims;
pub mod collection;
pub mod context;
mod demand;
mod members;
pub mod observed;
mod order;
pub mod preparation;
mod status;
#[cfg(test)]
mod suspension;
mod target;
#[cfg(test)]
pub(crate) mod testing;
mod versions;
pub mod veto;

use std::{collections::BTreeMap, time::Duration};

use self::{
    collection::Collection,
    context::Context,
    members::{
        breaker, companions,
        count::{Budget, Tally},
        fallback, namespaces,
        needs::PoolState,
        power, release,
        resize::ResizePlan,
        size,
    },
    status::Facts,
};
use crate::{
    Action, Claim, Demand, Memory, Observed, Policy, Standing, Status, Time, Visibility, Wait,
    model::{
        pending_write::Write,
        power::PowerReport,
        shared_limit::Needs,
        time::{Timer, after},
    },
    prepare::member::Assessment,
};

/// How long selector claims avoid a pool after it last could not build.
const FAILING_FOR: Duration = Duration::from_mins(5);

/// What one reconcile decided.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Plan<'a> {
    /// What to write. Actions on claims come first.
    pub actions: Vec<Action<'a>>,
    /// What to tell each claim that is not being bound, restored or deleted.
    pub standings: Vec<(&'a Claim, Standing<'a>)>,
    /// What lies behind those waits that have a cause, in the words of the server or the provisioner.
    pub causes: Vec<(Wait, String)>,
    /// What to tell bound claims about sleep, by UID.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub power_reports: BTreeMap<&'a str, PowerReport>,
    /// What to report on the pool.
    pub status: Status,
    /// What to store, before deleting any member.
    pub memory: Memory,
    /// What an autoscaled pool has learned, for the next reconcile. No delete waits for it to be stored.
    pub demand: Option<Demand>,
    /// What to tell the pools that it shares a limit with. Plan them again when this changes.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub needs: Option<Needs>,
    /// One of those pools has not been planned yet, so the status and the waits of claims are not worth writing.
    pub awaits_group: bool,
    /// When to plan again if nothing changes.
    pub wake: Option<Time>,
    /// How many unclaimed members the pool aims to keep, besides those for pending claims.
    pub target: u32,
    /// How many members the pool would create or complete if nothing held it back.
    pub lacking: u32,
    /// Its members fail, are refused or are throttled, so a selector claim is better off elsewhere.
    pub cannot_build: bool,
    /// New members are built from the last good version, since the current one is failing or paused.
    pub falls_back: bool,
    /// No create is wanted any more, so drop [`Observed::refusal`] and plan again.
    pub refusal_is_over: bool,
    /// What preparation has made of each member that it concerns.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub assessments: Vec<Assessment<'a>>,
    /// The rollout is paused, suspended or outside its windows, or all that is left of it is deferred.
    pub rollout_held: bool,
    /// The pool is being deleted and nothing of it is left, so its finalizer can go.
    pub drained: bool,
}

/// Decides what one reconcile does. The [crate's front page](crate) has an example.
pub fn plan<'a>(policy: &Policy, observed: &Observed<'a>, now: Time) -> Plan<'a> {
    let timer = &mut Timer::with_offset(now, observed.clock_offset);
    let mut pool = Context::new(policy, observed, timer);

    // 0. Work out which members are ready, and what the others need next.
    let (assessments, preparing) = preparation::assess(&pool);
    let mut members = Collection::of(&pool, &assessments, timer);
    if !policy.deleting {
        pool.pending_writes.spare_paused(members.troubled(|_| true).chain(members.claimed()));
    }
    let unfinishable = companions::fail_refused_members(&pool, &mut members, timer);

    // 1. Bind, and learn from the claims.
    let claims = claims::bind::bind(&pool, &members, timer);
    let (claimed_power, power_reports) = claims::sleep::set_power(&pool, &claims.standings, timer);
    let mut demand = demand::learn(&pool, &members, &claims, timer);
    members.apply(&claims.actions);
    if let Some(demand) = &demand {
        let room = demand::room(&pool, &members);
        pool.target.raise_to(demand, policy, room);
    }

    // 2. Count.
    fallback::mark_trials(&pool, &mut members, &claims);
    let namespaces = namespaces::tend(&pool, timer);
    let tally = Tally::new(&pool, &members, &claims, namespaces.awaited);
    let mut budget = Budget::new(&pool, &members, tally.counts);

    // 3. Release.
    let releases = if policy.is_suspended() {
        Vec::new()
    } else {
        release::release(&pool, &members, &claims.releasable, &mut budget)
    };
    members.apply(&releases);

    // 4. Resize, and replace stale members.
    let manages_members = policy.visibility == Visibility::Everything && policy.keeps_members();
    let pool_state = PoolState { pool: &pool, members: &members, tally: &tally, claims: &claims, releases: &releases };
    let resize = if manages_members {
        ResizePlan::resize(pool_state, &mut budget, timer)
    } else if policy.is_draining() {
        ResizePlan::without_resizing(pool_state, size::drain(&pool, &members, &mut budget), timer)
    } else {
        ResizePlan::without_resizing(pool_state, Vec::new(), timer)
    };
    members.apply(&resize.actions);

    // 5. Power, and companions.
    let power = if manages_members { power::set_power(&pool, &members, &tally, &resize, timer) } else { Vec::new() };
    let mut companions = companions::tend(&pool, &members, &resize.slot_use);
    if policy.is_suspended() {
        companions.actions.clear();
    }

    // 6. Report.
    let lacking = resize.lacking.saturating_add(unfinishable).saturating_add(companions.incomplete);
    let facts = Facts {
        pool: &pool,
        members: &members,
        claims: &claims,
        tally,
        budget,
        releases: &releases,
        resize: &resize,
        namespaces: &namespaces,
        demand: demand.as_ref(),
        lacking,
    };
    let report = status::report(&facts);
    if let Some(demand) = &mut demand {
        demand.set_held_back(report.is_held_back);
    }
    let mut memory = resize.memory;
    memory.altered_members = observed.altered.iter().map(|altered| altered.name.clone()).collect();
    (memory.recent.starvation, memory.recent.turns) = (claims.starvation, claims.turns);
    memory.recent.empty_since = namespaces.empty_since;
    memory.recent.failing_until = if report.cannot_build {
        Some(after(pool.monotonic_now, FAILING_FOR))
    } else {
        observed.memory.recent.failing_until
    };

    let mut actions: Vec<_> =
        [claims.actions, claimed_power, releases, resize.actions, power, companions.actions, namespaces.actions]
            .into_iter()
            .flatten()
            .collect();
    preparation::add_actions(&pool, members.kept, preparing, &mut actions);
    // The namespace of a refused member holds its slot for a moment, which must not end the backoff.
    let waits_to_retry = namespaces.empty.iter().any(|namespace| namespace.slot.is_some())
        || resize.share.as_ref().is_some_and(|share| share.lets_another_go_first || share.is_provisional);
    let wanted = lacking.saturating_add(resize.wants_trial.into());
    Plan {
        refusal_is_over: breaker::refusal_is_over(&pool, &actions, wanted, waits_to_retry),
        falls_back: pool.falls_back(),
        actions,
        assessments,
        power_reports,
        awaits_group: resize.share.as_ref().is_some_and(|share| share.is_provisional),
        needs: resize.share.map(|share| share.needs),
        standings: claims.standings.into_iter().chain(report.pending_claims).collect(),
        status: report.status,
        memory,
        demand,
        causes: report.causes,
        cannot_build: report.cannot_build,
        wake: timer.wake,
        target: pool.target.size(),
        lacking,
        rollout_held: report.rollout_held,
        drained: is_drained(policy, observed),
    }
}

fn is_drained(policy: &Policy, observed: &Observed<'_>) -> bool {
    policy.is_draining()
        && policy.visibility.sees_members()
        && observed.members.is_empty()
        && observed.altered.is_empty()
        && !observed.pending_writes.iter().any(|pending| pending.write == Write::Create && pending.in_flight)
        && observed.grants.is_empty()
        && observed.namespaces.all.is_empty()
        && observed.companions.iter().all(|companion| companion.restored)
}
