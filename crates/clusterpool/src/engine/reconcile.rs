//! Plans one scope, and starts a pass of its writes.

use std::{collections::BTreeSet, sync::Arc};

use clusterpool_core::{Action, Plan, Policy, Refusal, Time, plan};
use kube::core::SelectorExt;

use super::{
    output::{Output, Report},
    pass::Pass,
    request::RequestError,
    state::{Engine, PlannedSpec, ScopeState},
    task::Task,
    write::Writer,
};
use crate::cache::{PlanInputs, Scope, Source};

/// What planning one scope came to.
#[derive(Default)]
struct Outcome {
    tasks: Vec<Task>,
    wake: Option<Time>,
    sources: Vec<Source>,
}

impl Engine {
    /// Plans the next scope that is due. Returns false if none is.
    pub fn reconcile_next(&mut self, now: Time) -> bool {
        self.queue.fire_timers(now);
        if !self.sees_pools_and_claims() {
            return false;
        }
        let Some(scope) = self.queue.pop() else { return false };
        let mut state = self.scopes.remove(&scope).unwrap_or_default();

        let pool = scope.pool().and_then(|id| self.index.pool(id));
        let is_foreign =
            pool.zip(self.selector.as_ref()).is_some_and(|(pool, selector)| !selector.matches(&pool.labels));
        if let Some(id) = scope.pool()
            && (pool.is_none() || is_foreign)
            && state.planned.take().is_some()
        {
            self.outputs.extend([Output::PoolGone(id.clone()), Output::Quotas(id.namespace.clone())]);
        }
        let outcome = if let Some(tasks) = state.retries.confirming_reads(now) {
            Outcome { tasks, wake: None, sources: self.watches.relied_on_by(&scope).to_vec() }
        } else if is_foreign {
            Outcome::default()
        } else {
            self.plan_scope(&scope, &mut state, now)
        };
        self.schedule(scope, state, outcome, now);
        true
    }

    fn plan_scope(&mut self, scope: &Scope, state: &mut ScopeState, now: Time) -> Outcome {
        let config = &*self.reader.config;
        let mut inputs = PlanInputs::new(&self.index, config, scope);
        let mut sources = std::mem::take(&mut inputs.sources);
        sources.extend(self.further_sources(scope));
        if sources.iter().any(|source| self.index.is_listing(source)) {
            return Outcome { sources, ..Outcome::default() };
        }
        let planned = self.planned_spec(scope, &inputs.policy);
        if planned != state.planned {
            match std::mem::replace(&mut state.planned, planned) {
                None => self.outputs.push(Output::Quotas(scope.namespace().clone())),
                // An edit may have mended whatever was refused.
                Some(_) => state.retries.drop_refusal(),
            }
        }

        let refusal = state.retries.refusal().cloned();
        let (policy, observed) = inputs.observed(refusal.as_ref());
        let plan = plan(policy, &observed, now);
        let mut wake = plan.wake;
        if refusal.as_ref().is_some_and(|refusal| has_lapsed(refusal, &plan, now)) {
            state.retries.drop_refusal();
            wake = Some(now);
        }

        let mut writer = Writer::new(&self.index, config, scope, policy, &state.retries, &mut self.rng, now);
        let moves = writer.moves();
        // A claim on its way to a pool must not be told that none matches.
        let pass = if moves.is_empty() {
            Pass::for_plan(&mut writer, &plan, &mut state.pacing)
        } else {
            Pass::for_moves(&writer, moves)
        };
        self.outputs.extend(pass.skipped.into_iter().map(|why| Output::Skipped { scope: scope.clone(), why }));
        if let Some(pool) = scope.pool().filter(|_| state.planned.is_some()) {
            if let Some(cause) = pass.cannot_create {
                let refusal = state.retries.refuse(&RequestError::not_sent(cause), None, false, now);
                self.outputs.push(Output::Refused { pool: pool.clone(), refusal });
                // Plan again at once, to report it.
                wake = Some(now);
            }
            self.outputs.push(Output::Planned(pool.clone(), Box::new(Report::of(plan))));
        }
        Outcome { tasks: pass.tasks, wake: wake.into_iter().chain(pass.wake).min(), sources }
    }

    /// The watches that the scope's writes need, beyond those that its plan does.
    fn further_sources(&self, scope: &Scope) -> BTreeSet<Source> {
        match scope {
            Scope::Pool(id) => self
                .index
                .pool(id)
                .filter(|pool| pool.involves_alerts())
                .map(|_| Source::AlertRules)
                .into_iter()
                .collect(),
            Scope::Namespace(namespace) => self.sources_for_routing(namespace),
        }
    }

    /// A pool whose members are not yet listed would look empty to a selector claim.
    fn sources_for_routing(&self, namespace: &Arc<str>) -> BTreeSet<Source> {
        if self.index.group(&Source::Claims, &Scope::Namespace(namespace.clone())).next().is_none() {
            return BTreeSet::new();
        }
        self.index.pools_in(namespace).filter_map(|(_, pool)| pool.member_source()).collect()
    }

    fn planned_spec(&self, scope: &Scope, policy: &Policy) -> Option<PlannedSpec> {
        let record = self.index.get(&Source::Pools, scope.pool()?)?;
        Some(PlannedSpec {
            uid: record.uid.clone(),
            generation: record.as_pool()?.generation,
            version: policy.version.clone(),
        })
    }

    fn schedule(&mut self, scope: Scope, mut state: ScopeState, Outcome { tasks, wake, sources }: Outcome, now: Time) {
        let wake = wake.into_iter().chain(state.retries.next_retry(now)).min();
        let is_forgettable = tasks.is_empty() && wake.is_none() && sources.is_empty() && state.planned.is_none();
        self.queue.set_wake(&scope, wake);
        self.rely_on(&scope, sources);
        if let Some(pool) = scope.pool() {
            self.reroute(pool);
        }
        if !tasks.is_empty() {
            self.queue.hold(&scope);
            self.dispatcher.begin_pass(&scope, tasks);
        }
        if !is_forgettable {
            self.scopes.insert(scope, state);
        }
    }
}

/// A refusal is dropped if no create is wanted, or none is planned though one is due.
fn has_lapsed(refusal: &Refusal, plan: &Plan<'_>, now: Time) -> bool {
    let tries_again =
        plan.actions.iter().any(|action| matches!(action, Action::Create { .. } | Action::Complete { .. }));
    plan.lacking == 0 || (refusal.retry_at <= now && !tries_again)
}
