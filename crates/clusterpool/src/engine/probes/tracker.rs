//! The state of every pool that prepares its members, and the probes that wait or are under way.

use std::collections::BTreeMap;

use clusterpool_core::{
    MonotonicTime, Plan, State, Version, Visibility,
    unstable::{Cause, Checks, Preparation, ProbeKind, Step},
};

use super::{member::Effects, pool::PoolState, queue::ProbeQueue};
use crate::{
    api::ReadinessCheck,
    engine::output::Output,
    inputs::PlanInputs,
    probe::job::{Probe, ProbeId, ProbeJob, ProbeReport, Progress},
    spec::KnownSpec,
    store::{Index, Record, Scope},
};

#[derive(Debug, Clone, Default)]
pub(in crate::engine) struct ProbeTracker {
    pools: BTreeMap<Scope, PoolState>,
    queue: ProbeQueue,
    started: u64,
}

impl ProbeTracker {
    /// What `plan` needs to know of the pool's preparation. `None` if the pool has none.
    pub fn gather(
        &mut self,
        index: &Index,
        pool: &Scope,
        inputs: &PlanInputs<'_>,
        outputs: &mut Vec<Output>,
    ) -> Option<Preparation> {
        let asks_for_it = match pool.pool().and_then(|id| index.pool(id)).map(|pool| &pool.compiled) {
            Some(Ok(compiled)) => !compiled.work_left.is_empty(),
            Some(Err(_)) => self.pools.contains_key(pool),
            None => false,
        };
        let is_needed = asks_for_it || inputs.observed.members.iter().any(|member| !member.work_left.is_empty());
        if !is_needed || inputs.members.is_none() || inputs.policy.visibility == Visibility::PendingClaims {
            self.forget(pool, outputs);
            return None;
        }
        if !self.pools.contains_key(pool) {
            outputs.push(Output::Prepares(pool.clone()));
        }
        let effects = &mut Effects { pool, queue: &mut self.queue, outputs };
        Some(self.pools.entry(pool.clone()).or_default().gather(index, inputs, effects))
    }

    pub fn follow(&mut self, pool: &Scope, plan: &Plan<'_>, outputs: &mut Vec<Output>, now: MonotonicTime) {
        if let Some(state) = self.pools.get_mut(pool) {
            state.follow(plan, &mut Effects { pool, queue: &mut self.queue, outputs }, now);
        }
    }

    pub fn known_specs(&self, pool: &Scope) -> Option<&BTreeMap<Version, KnownSpec>> {
        Some(&self.pools.get(pool)?.specs)
    }

    pub fn forget(&mut self, pool: &Scope, outputs: &mut Vec<Output>) {
        for (name, mut tracked) in self.pools.remove(pool).into_iter().flat_map(|state| state.members) {
            tracked.cancel(&mut Effects { pool, queue: &mut self.queue, outputs }, &name);
        }
    }

    /// Takes note at once of what might have passed by the next plan.
    pub fn changed(&mut self, old: Option<&Record>, new: Option<&Record>, outputs: &mut Vec<Output>) {
        let Some(record) = old.or(new) else { return };
        let (pool, name) = (&record.scope, &record.id.name);
        let Some(state) = self.pools.get_mut(pool) else { return };
        if let Some(companion) = new.and_then(Record::as_companion) {
            state.note_if_ended(companion);
        }
        let (Some(tracked), Some(_)) = (state.members.get_mut(name), record.as_member()) else { return };
        let same = new.filter(|new| new.uid == record.uid && new.scope == *pool).and_then(Record::as_member);
        let effects = &mut Effects { pool, queue: &mut self.queue, outputs };
        match same.map(|stored| &stored.member).filter(|member| member.mark.is_none()) {
            Some(member) if member.can_be_probed() => {}
            Some(member) => {
                tracked.cancel(effects, name);
                tracked.state.stopped(member.state == State::Standby);
            }
            None => {
                tracked.cancel(effects, name);
                state.members.remove(name);
            }
        }
    }

    pub fn latest(&self, pool: &Scope) -> Option<Preparation> {
        self.pools.get(pool).map(PoolState::latest)
    }

    pub fn next_opening(&self, gives_way: bool) -> Option<MonotonicTime> {
        self.queue.next_opening(gives_way)
    }

    pub fn start_next(&mut self, index: &Index, gives_way: bool, now: MonotonicTime) -> Option<Probe> {
        let (pool, member) = self.queue.start_next(gives_way, now)?;
        let PoolState { members, specs, readiness_checks, .. } = self.pools.get_mut(&pool)?;
        let tracked = members.get_mut(&member)?;
        let queued = tracked.queued.as_mut()?;
        self.started += 1;
        (queued.started, queued.time, tracked.state.is_under_way) = (Some(self.started), now, true);

        let id = index.member_id(&pool, &member);
        let records = index.member_sources().filter_map(|source| index.get(source, &id));
        let stored = records.filter(|record| record.scope == pool).find_map(|record| record.as_member())?;
        let job = match queued.kind {
            ProbeKind::Check => {
                let applies = |check: &ReadinessCheck| {
                    !tracked.state.is_spared_new_checks || stored.built_for.contains(&check.digest())
                };
                ProbeJob::Check(
                    readiness_checks.iter().cloned().enumerate().filter(|(_, check)| applies(check)).collect(),
                )
            }
            ProbeKind::ApplyAddons => {
                let KnownSpec { manifests, waits, .. } = specs.get(stored.member.version.as_ref()?)?.clone();
                ProbeJob::Apply { manifests, waits, progress: tracked.progress.clone() }
            }
        };
        Some(Probe {
            ticket: ProbeId { pool, member, number: self.started },
            namespace: id.namespace,
            kubeconfig: stored.kubeconfig.clone(),
            job,
        })
    }

    /// Returns whether the pool must be planned again. A healthy probe of a healthy member changes nothing.
    pub fn probed(&mut self, id: &ProbeId, report: ProbeReport, outputs: &mut Vec<Output>, now: MonotonicTime) -> bool {
        let ProbeId { pool, member, number } = id;
        let Some(PoolState { members, checks, has_pending_claims, .. }) = self.pools.get_mut(pool) else {
            return false;
        };
        let Some(tracked) = members.get_mut(member) else { return false };
        let Some(ended) = tracked.queued.take_if(|queued| queued.started == Some(*number)) else { return false };
        tracked.state.is_under_way = false;
        self.queue.ended(pool, ended.class);

        let (effects, checks) = (&mut Effects { pool, queue: &mut self.queue, outputs }, checks.unwrap_or_default());
        let usual_step = if matches!(checks, Checks::Health { .. }) { Step::Health } else { Step::Checks };
        let step = tracked.step.map_or(usual_step, |(step, _)| step);
        if step == Step::Health {
            effects.outputs.push(Output::StepEnded { pool: pool.clone(), step, took: now - ended.time });
        }
        let had_passed = tracked.state.has_passed();
        tracked.progress = if report.result.is_ok() { Progress::default() } else { report.progress };
        match (report.result, ended.kind) {
            (Ok(()), ProbeKind::ApplyAddons) => tracked.state.addons_applied(),
            (Ok(()), ProbeKind::Check) => {
                tracked.state.probe_passed(now);
                tracked.last_cause = None;
            }
            (Err(error), _) if error.cause == Cause::Waiting => _ = tracked.state.failed(error, now),
            (Err(error), _) => {
                let cause = tracked.state.failed(error, now).to_owned();
                tracked.note_failure(effects, member, step, &cause);
            }
        }
        match checks.next_probe(&tracked.state) {
            Some(due) if had_passed && !*has_pending_claims => {
                tracked.enqueue(effects, member, ProbeKind::Check, due);
                false
            }
            _ => true,
        }
    }

    /// Whether a probe is queued that is more than a routine one.
    #[cfg(test)]
    pub fn has_open_business(&self) -> bool {
        let mut queued = self.pools.values().flat_map(|state| state.members.values()).filter_map(|it| it.queued);
        queued.any(|queued| queued.class != super::queue::Class::Routine)
    }
}
