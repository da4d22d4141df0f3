//! The first part of a reconcile: adds what only a running controller knows to the inputs from the store.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use clusterpool_core::{
    MonotonicTime, Observed, Policy, Time, Visibility,
    unstable::{Checks, PendingWrite, Preparation, Write},
};

use super::{probes::ProbeTracker, scope_state::ScopeState, state::Engine};
use crate::{
    Config,
    inputs::{PoolHealth, Routing, SpecChange},
    k8s::Key,
    requests::{
        dispatch::Dispatcher,
        task::{Intent, Subject},
    },
    spec::ClaimsFromRule,
    store::{Index, PoolRecord, Scope, Source, has_more_than_the_pool_label},
};

impl Engine {
    /// The watches that the scope's writes and routing need, beyond those that its plan does.
    pub(super) fn further_sources(&self, scope: &Scope) -> BTreeSet<Source> {
        let mut sources = BTreeSet::new();
        match scope {
            Scope::Pool(id) if self.index.pool(id).is_some_and(PoolRecord::involves_alerts) => {
                sources.insert(Source::AlertRules);
            }
            // A pool whose members are not yet listed would look empty to a selector claim.
            Scope::Namespace(namespace) if self.index.group(&Source::Claims, scope).next().is_some() => {
                for (_, pool) in self.index.pools_in(namespace).filter(|(_, pool)| self.serves(pool)) {
                    sources.extend(pool.member_source());
                    if pool.claims_from().iter().any(ClaimsFromRule::reads_labels) {
                        sources.insert(Source::Namespaces);
                    }
                }
            }
            _ => {}
        }
        sources
    }
}

/// What routing may ask of the engine, while another part of it is being changed.
pub(super) struct Health<'a> {
    pub scopes: &'a BTreeMap<Scope, ScopeState>,
    pub probes: &'a ProbeTracker,
    pub dispatcher: &'a Dispatcher,
    pub config: &'a Config,
    pub clock_offset: TimeDelta,
}

impl PoolHealth for Health<'_> {
    fn failing_until(&self, pool: &Scope) -> Option<Time> {
        Some(self.scopes.get(pool)?.memory.failing_until()? + self.clock_offset)
    }

    fn pending_writes(&self, pool: &Scope) -> Vec<PendingWrite> {
        self.scopes
            .get(pool)
            .map(|state| state.writes.pending(self.dispatcher.slow(pool), self.config))
            .unwrap_or_default()
    }

    fn add_to(&self, pool: &Scope, checks: Option<Checks>, observed: &mut Observed<'_>) {
        observed.clock_offset = self.clock_offset;
        // Before its first plan, no member of a pool with checks has been probed.
        let unplanned = || {
            checks.filter(|checks| *checks != Checks::None).map(|_| Preparation { checks, ..Preparation::default() })
        };
        observed.preparation = self.probes.latest(pool).or_else(unplanned);
    }
}

impl ScopeState {
    /// Takes note of the pool as it is about to be planned, and adds to its policy what only this state knows.
    pub fn follow(&mut self, index: &Index, config: &Config, scope: &Scope, policy: &mut Policy, now: Time) {
        self.note_turned_away(index, scope);
        let Some((id, pool)) = scope.pool().and_then(|id| Some((id, index.pool(id)?))) else {
            policy.deleting = self.was_deleting && policy.visibility == Visibility::Orphans;
            return;
        };
        let change = self.memory.follow(index, scope, policy, now);
        if change >= SpecChange::Edited {
            self.writes.creates.forget_after_edit();
            self.writes.retries.forget_dry_runs();
        }
        if change == SpecChange::NewPool {
            self.writes.altered.add_earlier(&pool.memory().altered_members);
        }
        (self.was_deleting, self.had_member_namespaces) = (pool.deleting, pool.has_member_namespaces());
        self.had_teams |= !pool.claims_from().is_empty();

        let refusal = self.writes.retries.last_error(&Subject::new(Source::Pools, id.name.clone(), Intent::Finalizer));
        if let Some(error) = refusal
            && !pool.deleting
            && !pool.finalizers.contains(&config.domain.key(Key::FINALIZER))
        {
            policy.problems.push(format!("cannot add the pool's finalizer: {error}"));
        }
    }

    /// Whether the selector claim waits to try a move again that has failed.
    pub fn waits_to_move(&self, claim: &str, now: MonotonicTime) -> bool {
        !self.writes.retries.allows(&Subject::new(Source::Claims, claim, Intent::Write(Write::Bind)), now)
    }

    pub fn add_to<'a>(
        &'a self,
        observed: &mut Observed<'a>,
        pending_writes: &'a [PendingWrite],
        routing: &Routing<'a>,
    ) {
        self.memory.add_to(observed);
        self.writes.add_to(observed, pending_writes);
        // The index leaves these out too, but only while the pool exists.
        if self.had_member_namespaces {
            observed.members.retain(|member| member.has_own_namespace || has_more_than_the_pool_label(member));
        }
        observed.needs_dry_run = self.accepted != self.memory.planned;
        observed.removed_members = self.history.removed_members().collect();
        observed.namespaces.vacated = self.history.vacated_namespaces().collect();
        observed.ended_claims = self.history.ended_claims().collect();
        // A claim on its way to a pool must not be told that none matches.
        let moving: BTreeSet<_> = routing.moves.iter().map(|(claim, _)| &claim.name).collect();
        observed
            .claims
            .retain(|claim| !routing.left_to_others.contains(claim.name.as_str()) && !moving.contains(&claim.name));
        observed.claims.extend(&routing.unroutable);
    }
}
