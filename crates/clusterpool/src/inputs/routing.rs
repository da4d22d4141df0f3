//! Gathers what `route` needs for one namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use clusterpool_core::{
    Claim, Observed, Policy, State, Time, conditions,
    unstable::{Checks, Offer, Outlook, PendingWrite, Reported, SelectorClaim, Share, TeamLimits, route},
};

use super::group::is_limit_reached;
use crate::{
    Config,
    api::ClaimPhase,
    k8s::from_api_time,
    store::{ClaimRecord, Index, PoolRecord, Record, Scope, Source},
};

/// A routine probe causes no plan when it ends, so routing looks again after this long.
const PROBE_RECHECK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Routing<'a> {
    /// The selector claims that should be given to another pool, or to none.
    pub moves: Vec<(&'a Claim, Option<String>)>,
    /// How many claims were considered.
    pub waiting: usize,
    /// Claims with no pool, which another controller's pool matches.
    pub left_to_others: BTreeSet<&'a str>,
    /// Cross-namespace claims that a pool would have, but that can't be given to it. No other scope answers them.
    pub unroutable: Vec<&'a Claim>,
    /// When an offer will get better by itself.
    pub wake: Option<Time>,
}

/// What a running controller knows of its pools, which their objects don't show.
pub(crate) trait PoolHealth {
    /// How long the pool is known to be failing.
    fn failing_until(&self, _pool: &Scope) -> Option<Time> {
        None
    }

    fn pending_writes(&self, _pool: &Scope) -> Vec<PendingWrite> {
        Vec::new()
    }

    /// Adds what its probes have found.
    fn add_to(&self, _pool: &Scope, _checks: Option<Checks>, _observed: &mut Observed<'_>) {}
}

impl PoolHealth for () {}

impl<'a> Routing<'a> {
    /// A claim `is_stuck` while it waits to try a move again that has failed.
    pub fn new(
        index: &'a Index,
        config: &Config,
        namespace: &Arc<str>,
        health: &impl PoolHealth,
        is_stuck: &dyn Fn(&str) -> bool,
        now: Time,
    ) -> Self {
        let (scope, mut routing) = (Scope::Namespace(namespace.clone()), Self::default());
        let waiting = index.claims_in(&scope).filter_map(|record| record.as_claim());
        let (stuck, waiting): (Vec<_>, Vec<_>) =
            waiting.filter(|stored| stored.may_move()).partition(|stored| is_stuck(&stored.claim.name));
        let stuck = stuck.into_iter().filter(|stored| stored.claim.is_cross_namespace && stored.pool.is_none());
        let stuck = stuck.filter(|stored| index.has_pool_for(stored, namespace));
        routing.unroutable = stuck.map(|stored| &stored.claim).collect();
        routing.waiting = waiting.len();
        let groups = Groups::of(&waiting);

        let is_ours = |pool: &PoolRecord| config.serves_pool(&pool.labels);
        let pools: BTreeMap<&str, _> = index.pools_in(namespace).map(|pool| (&*pool.0.id.name, pool)).collect();
        let (mut offers, mut marked_for, mut reached_limits) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for &(record, pool) in pools.values().filter(|(_, pool)| !pool.deleting) {
            if !groups.examples.iter().any(|stored| index.selects(stored, pool)) {
                continue;
            }
            let outlook = routing.outlook(pool, health.failing_until(&record.scope), now);
            if is_ours(pool) {
                let members =
                    pool.member_source().into_iter().flat_map(|source| index.members_of(&source, &record.scope));
                let members: Vec<_> = members.map(|stored| &stored.member).collect();
                marked_for.extend(members.iter().filter_map(|member| Some(member.mark.as_ref()?.claim_uid.as_str())));
                let pending_writes = health.pending_writes(&record.scope);
                let mut observed = Observed::new(members, []);
                observed.pending_writes = pending_writes.iter().collect();
                observed.memory.kept = pool.memory().kept;
                health.add_to(
                    &record.scope,
                    pool.compiled.as_ref().ok().and_then(|compiled| compiled.checks),
                    &mut observed,
                );
                let mut offer = offer(index, record, pool, &observed, now);
                if offer.is_being_probed && offer.ready <= 0 {
                    routing.wake = routing.wake.into_iter().chain([now + PROBE_RECHECK]).min();
                }
                offer.outlook = offer.outlook.max(outlook);
                offer.is_at_shared_limit = pool.shared_limit().is_some_and(|(name, _)| {
                    *reached_limits.entry(name).or_insert_with(|| is_limit_reached(index, namespace, name))
                });
                offers.push(offer);
            } else {
                offers.push(Offer::of_another_controller(&record.id.name, outlook));
            }
            if let (Some(offer), status) = (offers.last_mut(), &pool.status) {
                offer.lacks_current = status.uses_last_good || (status.stale > 0 && status.stale >= status.size);
            }
        }

        let foreign = pools.values().map(|(_, pool)| *pool).filter(|pool| !pool.deleting && !is_ours(pool));
        let foreign: Vec<_> = foreign.collect();
        let is_left =
            |stored: &&ClaimRecord| stored.pool.is_none() && foreign.iter().any(|it| index.selects(stored, it));
        let are_left: Vec<bool> = groups.examples.iter().map(is_left).collect();
        let may_move = |stored: &ClaimRecord| match stored.pool.as_deref().map(|name| pools.get(name)) {
            None => true,
            // Only once that pool's controller has said that it has no member ready.
            Some(Some((_, pool))) if !is_ours(pool) => {
                stored.status.phase == Some(ClaimPhase::Pending) && stored.status.pool == stored.pool
            }
            // A claim that has a member marked for it is about to be bound there.
            Some(_) => !marked_for.contains(stored.claim.uid.as_str()),
        };
        let mut movable = Vec::with_capacity(waiting.len());
        for (stored, &group) in waiting.iter().zip(&groups.of_each) {
            if are_left[group] {
                routing.left_to_others.insert(&stored.claim.name);
            }
            if may_move(stored) {
                movable.push(SelectorClaim { claim: &stored.claim, pool: stored.pool.as_deref(), group });
            }
        }
        let may_go = |group: usize, name: &str| {
            let stored = groups.examples[group];
            pools.get(name).is_some_and(|(_, pool)| {
                index.selects(stored, pool) && (is_ours(pool) || stored.pool.as_deref() == Some(name))
            })
        };
        let mut shares = BTreeMap::new();
        for team in groups.examples.iter().filter_map(|stored| stored.claim.team()) {
            shares.entry(team).or_insert_with(|| {
                pools.iter().filter_map(|(name, (pool, _))| Some((*name, share(index, pool, team)?))).collect()
            });
        }
        routing.moves = route(offers, movable, shares, may_go);
        routing
    }

    /// What the pool's status, and the controller's memory of it, say of its chances.
    fn outlook(&mut self, pool: &PoolRecord, failing_until: Option<Time>, now: Time) -> Outlook {
        let status = &pool.status;
        let is = |kind, wanted: &str| status.condition(kind).is_some_and(|condition| condition.status == wanted);
        // The conditions tell of the current version, and a claim would get the last good one.
        let (progress, backoff) = if status.uses_last_good {
            (None, &status.last_good_backoff)
        } else {
            (status.condition(conditions::PROGRESSING), &status.backoff)
        };
        let reported = Reported {
            is_invalid: is(conditions::VALID, "False"),
            is_throttled: is(conditions::THROTTLED, "True"),
            progress: progress.map_or("", |progress| &progress.reason),
            backoff_until: backoff.as_ref().map(|backoff| from_api_time(&backoff.until)),
        };
        let (outlook, wake) = Outlook::of(reported, failing_until, now);
        self.wake = self.wake.into_iter().chain(wake).min();
        outlook
    }
}

/// Claims that have the same selector, namespace and pool, so that one can be matched against the pools for all.
struct Groups<'a> {
    examples: Vec<&'a ClaimRecord>,
    /// Each claim's place in `examples`.
    of_each: Vec<usize>,
}

impl<'a> Groups<'a> {
    fn of(claims: &[&'a ClaimRecord]) -> Self {
        let (mut known, mut examples) = (BTreeMap::new(), Vec::new());
        let mut of_each = Vec::with_capacity(claims.len());
        for &stored in claims {
            let key = (stored.selector_hash, stored.claim.team(), &stored.pool, stored.claim.current_only);
            let group = *known.entry(key).or_insert(examples.len());
            // Selectors may share a hash and yet differ.
            if examples.get(group).is_some_and(|example: &&ClaimRecord| example.selector == stored.selector) {
                of_each.push(group);
            } else {
                of_each.push(examples.len());
                examples.push(stored);
            }
        }
        Self { examples, of_each }
    }
}

/// `None` if the pool does not admit the team.
fn share(index: &Index, pool: &Record, team: &str) -> Option<Share> {
    let rule = index.rule_for(pool.as_pool()?, team)?;
    let claims = index.group(&Source::Claims, &pool.scope.team_scope(team)).filter(|claim| claim.scope == pool.scope);
    let queued = claims.filter_map(|record| record.as_claim()).filter(|stored| is_queued_by_name(stored)).count();
    Some(Share {
        taken: u32::try_from(held(index, pool, team) + queued).unwrap_or(u32::MAX),
        limits: TeamLimits { max_claims: rule.max_claims, max_priority: rule.max_priority, is_servable: true },
    })
}

fn held(index: &Index, pool: &Record, team: &str) -> usize {
    index.held_by(&pool.scope, team).filter(|held| held.member.state != State::Deleting).count()
}

/// How many more members the team may hold there. The pool's own namespace has no cap.
fn room(index: &Index, pool: &Record, team: Option<&str>) -> usize {
    let Some(team) = team else { return usize::MAX };
    let Some(rule) = pool.as_pool().and_then(|pool| index.rule_for(pool, team)) else { return 0 };
    rule.max_claims.map_or(usize::MAX, |most| (most as usize).saturating_sub(held(index, pool, team)))
}

fn is_queued_by_name(stored: &ClaimRecord) -> bool {
    stored.selector.is_none() && stored.claim.pairing().is_none()
}

fn offer(index: &Index, record: &Record, pool: &PoolRecord, observed: &Observed<'_>, now: Time) -> Offer {
    let claims = index.claims_in(&record.scope).filter_map(|record| record.as_claim());
    let mut by_team = BTreeMap::new();
    for stored in claims.filter(|stored| is_queued_by_name(stored)) {
        *by_team.entry(stored.claim.team()).or_default() += 1;
    }
    let queued: usize = by_team.into_iter().map(|(team, claims)| room(index, record, team).min(claims)).sum();
    let queued = u32::try_from(queued).unwrap_or(u32::MAX);
    match &pool.compiled {
        Ok(compiled) => Offer::of(&record.id.name, &compiled.policy, observed, queued, now),
        Err(problem) => {
            let mut policy = Policy::new(0, "");
            policy.problems.push(problem.clone());
            Offer::of(&record.id.name, &policy, observed, queued, now)
        }
    }
}
