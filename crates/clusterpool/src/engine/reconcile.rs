//! Plans one pool, and turns the plan into a pass of tasks.

use chrono::TimeDelta;
use clusterpool_core::{Action, DeleteReason, Plan, Policy, Standing, Time, plan};
use kube::core::SelectorExt;

use super::{
    Engine, Output, PoolState, Report,
    task::{Lane, Purpose, Task},
    write::Writer,
};
use crate::{
    cache::{PlanInputs, Source},
    engine::request::{Request, RequestError, Verb},
    k8s::Id,
};

/// Passes are kept short, so that a plan is never acted on long after it was made.
const LONGEST_URGENT_PASS: usize = 128;
const LONGEST_BACKGROUND_PASS: usize = 32;
/// Claims go first, but after this many passes the pool is refilled beside them.
const LONGEST_URGENT_STREAK: u8 = 8;
/// Changes to a pool's status within this long are merged into one write.
const STATUS_INTERVAL: TimeDelta = TimeDelta::milliseconds(250);

/// What planning one pool came to.
#[derive(Default)]
struct Outcome {
    pass: Vec<Task>,
    wake: Option<Time>,
    sources: Vec<Source>,
}

impl Engine {
    /// Plans the next pool that is due. Returns false if none is.
    pub fn reconcile_next(&mut self, now: Time) -> bool {
        while let Some((_, pool)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.set_wake(&pool, None);
            self.touch(&pool);
        }
        let Some(id) = self.sees_pools_and_claims().then(|| self.queue.pop_front()).flatten() else { return false };
        let mut state = self.pools.remove(&id).unwrap_or_default();
        state.dirty = false;

        let is_ours = |labels| self.selector.as_ref().is_none_or(|selector| selector.matches(labels));
        let ours = self.index.pool(&id).map(|pool| is_ours(&pool.labels));
        if ours != Some(true) && state.planned.take().is_some() {
            self.outputs.extend([Output::PoolGone(id.clone()), Output::Quotas(id.lobby())]);
        }
        let outcome = match ours {
            _ if !state.retries.unconfirmed.is_empty() => confirm_writes(&state, now),
            Some(false) => Outcome::default(),
            _ => self.plan_pool(&id, &mut state, now),
        };

        let wake = outcome.wake.into_iter().chain(state.retries.next_retry(now)).min();
        let is_idle = outcome.pass.is_empty();
        let is_forgettable = is_idle && wake.is_none() && outcome.sources.is_empty() && state.planned.is_none();
        state.pass = outcome.pass;
        self.pools.insert(id.clone(), state);
        self.set_wake(&id, wake);
        self.set_sources(&id, outcome.sources);
        if !id.is_lobby() {
            self.touch_lobby(&id);
        }
        if is_forgettable {
            self.pools.remove(&id);
        } else if !is_idle {
            self.active.push_front(id);
        }
        true
    }

    fn plan_pool(&mut self, id: &Id, state: &mut PoolState, now: Time) -> Outcome {
        let config = &*self.reader.config;
        let mut inputs = PlanInputs::new(&self.index, config, id);
        let pool = self.index.get(&Source::Pools, id);
        let mut sources = std::mem::take(&mut inputs.sources);
        sources.extend(pool.and_then(|it| it.as_pool()).filter(|it| it.involves_alerts()).map(|_| Source::AlertRules));
        if id.is_lobby() && self.index.group(&Source::Claims, id).next().is_some() {
            // A pool whose members are not yet listed would look empty.
            let pools = self.index.in_namespace(&Source::Pools, id).filter_map(|it| it.as_pool()?.member_source());
            sources.extend(pools.collect::<std::collections::BTreeSet<_>>());
        }
        if sources.iter().any(|source| self.index.is_listing(source)) {
            return Outcome { sources, ..Outcome::default() };
        }
        if let Some(record) = pool {
            let planned =
                (record.uid.clone(), record.as_pool().and_then(|it| it.generation), inputs.policy.version.clone());
            match state.planned.replace(planned) {
                None => self.outputs.push(Output::Quotas(id.lobby())),
                // An edit may have mended whatever was refused.
                earlier if earlier != state.planned => state.retries.refusal = None,
                Some(_) => {}
            }
        }

        let refusal = state.retries.refusal.clone();
        let (policy, observed) = inputs.observed(refusal.as_ref());
        let plan = plan(policy, &observed, now);
        // A refusal that nothing will put to the test again is no longer the reason for anything.
        let retries = plan.actions.iter().any(|it| matches!(it, Action::Create { .. } | Action::Complete { .. }));
        let lapsed = state.retries.refusal.take_if(|it| plan.lacking == 0 || (it.retry_at <= now && !retries));
        let mut writer = Writer::new(&self.index, config, id, policy, &state.retries, &mut self.rng, now);
        let moves = writer.moves();
        // A claim on its way to a pool must not be told that none matches.
        let is_routing = !moves.is_empty();
        let mut pass = urgent_tasks(&writer, moves, &plan);
        let mut wake = lapsed.map(|_| now).or(plan.wake);
        state.urgent_streak = if pass.is_empty() { 0 } else { (state.urgent_streak + 1) % (LONGEST_URGENT_STREAK + 1) };
        if state.urgent_streak == 0 && !is_routing {
            let status_wake = background_tasks(&mut writer, &plan, &mut state.status_due, &mut pass);
            wake = wake.into_iter().chain(status_wake).min();
        }
        if let Some((message, slot)) = writer.unbuildable.take() {
            state.retries.refuse(&RequestError::local(message), slot, false, now);
            let refusal = state.retries.refusal.clone();
            self.outputs.extend(refusal.map(|refusal| Output::Refused { pool: id.clone(), refusal }));
            // Plan again at once, to report it.
            wake = Some(now);
        }
        if pool.is_some() {
            self.outputs.push(Output::Planned(id.clone(), Box::new(report(policy, plan))));
        }
        Outcome { pass, wake, sources }
    }
}

fn confirm_writes(state: &PoolState, now: Time) -> Outcome {
    let read = |(source, id): &(Source, Id)| {
        // The read backs off apart from the write that failed.
        let task = Task::empty(Lane::Urgent, (source.clone(), format!("{}?", id.name).into()));
        task.then(Request::new(source.clone(), id.clone(), Verb::Get), Purpose::Routine("SettleDoubt"))
    };
    let pass = state.retries.unconfirmed.keys().map(read).filter(|task| state.retries.allows(&task.subject, now));
    Outcome { pass: pass.collect(), wake: None, sources: state.sources.clone() }
}

fn urgent_tasks(writer: &Writer<'_>, moves: Vec<Task>, plan: &Plan<'_>) -> Vec<Task> {
    let actions = plan.actions.iter().filter_map(|action| writer.for_claim(action));
    let settled = plan.standings.iter().filter(|(_, standing)| !matches!(standing, Standing::Pending { .. }));
    let reports = settled.filter_map(|(claim, standing)| writer.report(claim, standing));
    moves
        .into_iter()
        .chain(actions)
        .chain(reports)
        .filter(|task| writer.may_try(task))
        .take(LONGEST_URGENT_PASS)
        .collect()
}

/// Adds to the pass. Returns when to come back for a status that was held over.
fn background_tasks(
    writer: &mut Writer<'_>,
    plan: &Plan<'_>,
    status_due: &mut Option<Time>,
    pass: &mut Vec<Task>,
) -> Option<Time> {
    let finalizer = writer.finalizer(plan);
    // Nothing is created before the finalizer that will clean it up, or deleted before the memory of it is stored.
    let may_create = finalizer.is_none();
    let may_delete = writer.has_stored(&plan.memory);
    let mut status = finalizer.or_else(|| writer.status(plan)).filter(|task| writer.may_try(task));
    let held_until = status_due.filter(|due| *due > writer.now && may_create && may_delete && status.is_some());
    if held_until.is_some() {
        status = None;
    } else if status.is_some() && may_create {
        *status_due = Some(writer.now + STATUS_INTERVAL);
    }
    pass.extend(status.into_iter().chain(writer.alert_rule().filter(|task| writer.may_try(task))));

    let limit = pass.len() + LONGEST_BACKGROUND_PASS;
    let is_allowed = |action: &&Action<'_>| match action {
        Action::Create { .. } | Action::Complete { .. } => may_create,
        Action::Delete { reason: DeleteReason::Stale | DeleteReason::Failed, .. } => may_delete,
        _ => true,
    };
    for action in plan.actions.iter().filter(is_allowed) {
        if pass.len() >= limit || writer.unbuildable.is_some() {
            break;
        }
        pass.extend(writer.for_member(action).filter(|task| writer.may_try(task)));
    }
    let pending = plan.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Pending { .. }));
    let reports = pending.filter_map(|(claim, standing)| writer.report(claim, standing));
    pass.extend(reports.filter(|task| writer.may_try(task)).take(LONGEST_BACKGROUND_PASS));
    held_until
}

fn report(policy: &Policy, plan: Plan<'_>) -> Report {
    let pending = plan.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Pending { .. }));
    let is_deferred = plan.status.condition("Progressing").is_some_and(|it| it.reason == "Deferred");
    Report {
        oldest_pending: pending.map(|(claim, _)| claim.created).min(),
        held: policy.paused || is_deferred,
        counts: plan.status.counts,
        throttled: plan.status.throttled,
    }
}
