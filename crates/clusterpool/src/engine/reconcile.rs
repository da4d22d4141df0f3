//! One reconcile of one scope: gather the inputs, plan, and start a pass of the writes.

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;
use clusterpool_core::{
    Demand, Memory, MonotonicTime, plan,
    unstable::{Refusal, Write},
};

use super::{
    gather::Health,
    orphans::orphan_names,
    output::{Output, Report, Usage},
    pass::Pass,
    scope_state::{ScopeState, forget_turned_away},
    state::Engine,
};
use crate::{
    inputs::{PlanInputs, Routing},
    requests::{
        request::RequestError,
        task::{Intent, Subject, Task},
        unconfirmed::UnconfirmedWrite,
    },
    store::{Index, PoolRecord, Scope, Source},
    writes::{LAST_GOOD_NAME, Skip, Writer},
};

/// The end of another scope's write causes no event here, so a scope that waits for one looks again after this long.
const RECHECK: TimeDelta = TimeDelta::seconds(1);
/// After a plan of a team's claims that no pool admits, the next waits this long for each of them. However many a team
/// makes, they then take only a small share of the loop.
const REST_FOR_EACH_CLAIM: TimeDelta = TimeDelta::microseconds(100);
/// So few claims are quick to plan.
const FEW_CLAIMS: i32 = 100;

/// What planning one scope came to.
#[derive(Default)]
struct Outcome {
    tasks: Vec<Task>,
    wake: Option<MonotonicTime>,
    sources: Vec<Source>,
}

/// What a plan leaves for its scope to remember.
struct PlanResult {
    pass: Pass,
    memory: Memory,
    demand: Option<Demand>,
    needs: Option<clusterpool_core::unstable::Needs>,
    report: Report,
    wake: Option<MonotonicTime>,
    refusal_is_over: bool,
    orphans: Vec<String>,
}

impl Engine {
    /// Plans the next scope that is due. Returns false if none is.
    pub fn reconcile_next(&mut self, now: MonotonicTime) -> bool {
        self.queue.fire_timers(now);
        self.give_up_waiting(now);
        if !self.sees_pools_and_claims() {
            return false;
        }
        let Some(scope) = self.queue.pop() else {
            self.seek_orphans();
            return false;
        };
        let mut state = self.scopes.remove(&scope).unwrap_or_default();
        if let Some(until) = state.pacing.rest_until.filter(|until| *until > now) {
            self.queue.set_wake(&scope, Some(until));
            self.scopes.insert(scope, state);
            return true;
        }
        state.writes.retries.expire(&self.index, &scope, now);

        let pool = scope.pool().and_then(|id| self.index.pool(id));
        let is_foreign = pool.is_some_and(|pool| !self.serves(pool));
        let is_stranded = self.claims_are_gone && !pool.is_some_and(|pool| pool.deleting);
        if let Some(id) = scope.pool()
            && (pool.is_none() || is_foreign)
            && state.memory.planned.take().is_some()
        {
            self.probes.forget(&scope, &mut self.outputs);
            self.share_needs(&scope, &mut state, None);
            self.outputs.extend([Output::PoolGone(id.clone()), Output::Quotas(id.namespace.clone())]);
        }
        // A first read is worth waiting for. One that has failed or is slow is tried beside the pool's other writes.
        let (first_reads, retried_reads) = self.confirming_reads(&scope, &mut state, now);
        let mut outcome = if !first_reads.is_empty() {
            Outcome { tasks: first_reads, wake: None, sources: self.watches.relied_on_by(&scope).to_vec() }
        } else if is_foreign || is_stranded {
            Outcome::default()
        } else {
            self.plan_scope(&scope, &mut state, now)
        };
        outcome.tasks.extend(retried_reads);
        self.schedule(scope, state, outcome, now);
        true
    }

    pub(super) fn serves(&self, pool: &PoolRecord) -> bool {
        self.reader.config.serves_pool(&pool.labels)
    }

    fn give_up_waiting(&mut self, now: MonotonicTime) {
        while let Some((ticket, scopes)) = self.dispatcher.give_up_waiting(now) {
            if let Some(table) = self.index.table_mut(&ticket.source) {
                table.stop_waiting_for(&ticket.id);
            }
            for scope in &scopes {
                self.replan(scope);
            }
        }
    }

    fn confirming_reads(
        &mut self,
        scope: &Scope,
        state: &mut ScopeState,
        now: MonotonicTime,
    ) -> (Vec<Task>, Vec<Task>) {
        let has_failed = |write: &UnconfirmedWrite| state.writes.retries.last_error(&write.read_subject()).is_some();
        for write in state.writes.unconfirmed.take_overtaken(&self.index, has_failed) {
            if write.took_effect(self.index.get(&write.request.source, &write.request.id).map(Arc::as_ref)) {
                self.outputs.push(Output::Wrote {
                    scope: scope.clone(),
                    request: write.request,
                    purpose: write.purpose,
                });
            }
        }
        let (mut first, mut retried) = (Vec::new(), Vec::new());
        for write in
            state.writes.unconfirmed.all().filter(|write| state.writes.retries.allows(&write.read_subject(), now))
        {
            if !self.index.table(&write.request.source).is_some_and(|table| table.is_slow(&write.request.id)) {
                if has_failed(write) { &mut retried } else { &mut first }.push(write.read());
            }
        }
        (first, retried)
    }

    fn plan_scope(&mut self, scope: &Scope, state: &mut ScopeState, now: MonotonicTime) -> Outcome {
        let config = &*self.reader.config;
        let mut inputs = PlanInputs::new(&self.index, config, scope);
        let mut sources = std::mem::take(&mut inputs.sources);
        sources.extend(self.further_sources(scope));
        // The Secrets of one member's namespace concern only its claim, which is served once they are listed.
        let is_awaited = |source: &&Source| !matches!(source, Source::Originals(of) if of != scope.namespace());
        let must_wait =
            self.is_standby || sources.iter().filter(is_awaited).any(|source| self.index.is_listing(source));
        if self.is_standby || state.is_from_standby {
            *state = ScopeState { is_from_standby: must_wait, ..ScopeState::default() };
        }
        if must_wait {
            return Outcome { sources, ..Outcome::default() };
        }
        // Gather.
        let (index, wall_now) = (&self.index, now + self.clock_offset);
        if state.memory.planned.is_none() && scope.pool().is_some_and(|id| index.pool(id).is_some()) {
            self.outputs.push(Output::Quotas(scope.namespace().clone()));
        }
        state.follow(index, config, scope, &mut inputs.policy, wall_now);
        let waits_for_create = self.add_creates_in_flight(scope, state, &mut inputs);
        inputs.add_needs(index, scope, |other| self.scopes.get(other)?.needs.as_deref());
        forget_turned_away(&mut self.scopes, scope, &inputs.observed);
        let routing = match scope {
            Scope::Pool(_) | Scope::Team { .. } => Routing::default(),
            Scope::Namespace(namespace) => {
                let health = Health {
                    scopes: &self.scopes,
                    probes: &self.probes,
                    dispatcher: &self.dispatcher,
                    config,
                    clock_offset: self.clock_offset,
                };
                let is_stuck = |claim: &str| state.waits_to_move(claim, now);
                Routing::new(index, config, namespace, &health, &is_stuck, wall_now)
            }
        };
        let preparation = self.probes.gather(index, scope, &inputs, &mut self.outputs);
        let pending_writes = state.writes.pending(self.dispatcher.slow(scope), config);
        let PlanInputs { policy, mut observed, members, last_good, .. } = inputs;
        state.add_to(&mut observed, &pending_writes, &routing);
        observed.preparation = preparation;
        observed.api_regained = self.claims_listed.max(state.api_lost);
        observed.clock_offset = self.clock_offset;

        // Plan.
        let plan = plan(&policy, &observed, wall_now);

        // Write.
        self.probes.follow(scope, &plan, &mut self.outputs, now);
        let mut pacing = state.pacing;
        let mut writer = Writer {
            index,
            dispatcher: &self.dispatcher,
            config,
            scope,
            members: members.clone(),
            policy: &policy,
            last_good: last_good.as_ref(),
            causes: &plan.causes,
            power_reports: &plan.power_reports,
            table: &state.writes,
            planned: state.memory.planned.as_ref(),
            known_specs: self.probes.known_specs(scope),
            turned_away: &state.turned_away,
            names: state.writes.creates.unsettled_names().iter(),
            rng: &mut self.rng,
            now: wall_now,
            monotonic_now: now,
        };
        let mut pass = Pass::for_plan(&mut writer, &plan, &mut pacing);
        pass.add_moves(&writer, &routing.moves, routing.waiting);
        pacing.rest_until = rest_until(index, scope, now);
        let must_look_again = waits_for_create || (!pass.held.is_empty() && self.dispatcher.has_full_team());

        if let Some(id) = scope.pool()
            && state.had_teams
        {
            self.outputs.push(Output::Teams(id.clone(), Usage::by_namespace(id, &observed, &plan)));
        }
        let wall_wake = plan.wake.into_iter().chain(routing.wake).min();
        let wake = wall_wake.and_then(|wake| wake.checked_sub_signed(self.clock_offset));
        let result = PlanResult {
            report: Report::of(&plan, !pass.only_serves_claims, policy.visibility),
            wake: [wake, pass.wake, must_look_again.then(|| now + RECHECK)].into_iter().flatten().min(),
            orphans: orphan_names(&policy, &observed),
            refusal_is_over: plan.refusal_is_over,
            memory: plan.memory,
            demand: plan.demand,
            needs: plan.needs,
            pass,
        };
        state.pacing = pacing;
        let (tasks, wake) = self.remember(scope, state, result, members.as_ref(), now);
        Outcome { tasks, wake, sources }
    }

    /// Returns the pass's tasks, and when to plan again.
    fn remember(
        &mut self,
        scope: &Scope,
        state: &mut ScopeState,
        result: PlanResult,
        members: Option<&Source>,
        now: MonotonicTime,
    ) -> (Vec<Task>, Option<MonotonicTime>) {
        let PlanResult { pass, memory, demand, needs, report, mut wake, refusal_is_over, orphans } = result;
        self.share_needs(scope, state, needs);
        self.outputs.extend(pass.skipped.into_iter().map(|why| Output::Skipped { scope: scope.clone(), why }));
        let records = members.into_iter().flat_map(|members| self.index.group(members, scope));
        state.history.planned(records.filter_map(|record| Some(&record.as_member()?.member)));
        if !pass.only_serves_claims {
            let in_flight = self
                .dispatcher
                .slow(scope)
                .map(|task| &task.subject)
                .chain(state.writes.unconfirmed.all().map(|write| &write.subject));
            let wanted: BTreeSet<&Subject> =
                pass.tasks.iter().map(|task| &task.subject).chain(in_flight).chain(&pass.held).collect();
            let is_bound = |claim: &str| {
                self.index
                    .get(&Source::Claims, &scope.claim_id(claim))
                    .and_then(|record| record.as_claim()?.claim.pairing())
                    .is_some()
            };
            if !pass.is_cut_short
                && state.writes.retries.forget_unwanted(|subject| wanted.contains(subject), is_bound, now)
            {
                wake = Some(now);
            }
        }
        // Each of these changes what the pool should report, so it is planned again at once.
        if refusal_is_over {
            state.writes.creates.drop_refusal();
            wake = Some(now);
        }
        for (subject, cause) in pass.unbuildable {
            if self.note_unbuildable(scope, state, subject, cause, now) {
                wake = Some(now);
            }
        }

        let Some(id) = scope.pool() else { return (pass.tasks, wake) };
        if state.orphans != orphans {
            state.orphans.clone_from(&orphans);
            self.outputs.push(Output::Orphans(id.clone(), orphans));
        }
        if let Some(pool) = self.index.pool(id) {
            state.memory.remember(pool, memory, demand);
            self.outputs.push(Output::Planned(id.clone(), Box::new(report)));
        }
        (pass.tasks, wake)
    }

    /// A write that could not even be asked for counts as refused. Returns whether that is news.
    fn note_unbuildable(
        &mut self,
        scope: &Scope,
        state: &mut ScopeState,
        subject: Subject,
        cause: String,
        now: MonotonicTime,
    ) -> bool {
        let (writes, error) = (&mut state.writes, RequestError::not_sent(cause.clone()));
        match (subject.intent, scope.pool()) {
            (Intent::Write(Write::Create), Some(pool)) => {
                let refusal = writes.creates.refuse(&error, None, &*subject.name == LAST_GOOD_NAME, false, now);
                self.outputs.push(Output::Refused { pool: pool.clone(), refusal });
                return true;
            }
            // One that is backing off has been reported already.
            (Intent::Write(Write::Complete), _) if !writes.retries.allows(&subject, now) => return false,
            (Intent::Write(Write::Complete), Some(pool)) => {
                self.outputs.push(Output::Refused { pool: pool.clone(), refusal: Refusal::new(cause, now) })
            }
            _ => self.outputs.push(Output::Skipped { scope: scope.clone(), why: Skip::Unbuildable(cause) }),
        }
        writes.retries.fail(subject, &error, now);
        true
    }

    fn schedule(
        &mut self,
        scope: Scope,
        state: ScopeState,
        Outcome { tasks, wake, sources }: Outcome,
        now: MonotonicTime,
    ) {
        let wake = wake.into_iter().chain(state.writes.retries.next_change(now)).min();
        let is_busy = !tasks.is_empty() || self.dispatcher.slow(&scope).next().is_some();
        let is_forgettable = !is_busy
            && wake.is_none()
            && sources.is_empty()
            && state.memory.planned.is_none()
            && state.turned_away.is_empty()
            && state.pacing.rest_until.is_none();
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

fn rest_until(index: &Index, scope: &Scope, now: MonotonicTime) -> Option<MonotonicTime> {
    let Scope::Team { .. } = scope else { return None };
    let claims = i32::try_from(index.table(&Source::Claims)?.group(scope).len()).ok()?;
    (claims > FEW_CLAIMS).then(|| now + REST_FOR_EACH_CLAIM * claims)
}
