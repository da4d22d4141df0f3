//! What is kept of one pool's preparation between plans. A restart forgets it, and probes every member.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use clusterpool_core::{
    Action, MonotonicTime, Plan, Standing, State, Version,
    unstable::{Checks, Outcome, Preparation, Step, Verdict, WorkItem},
};

use super::member::{Effects, Tracked};
use crate::{
    api::ReadinessCheck,
    inputs::{LastGood, PlanInputs},
    spec::{Compiled, KnownSpec, Wait, in_order},
    store::{AddonContent, CompanionRecord, Index, MemberRecord, Scope},
};

#[derive(Debug, Clone, Default)]
pub(super) struct PoolState {
    /// The last that could be used.
    pub checks: Option<Checks>,
    pub readiness_checks: Arc<[ReadinessCheck]>,
    /// Of the current version, and of the members that began with another.
    pub specs: BTreeMap<Version, KnownSpec>,
    pub members: BTreeMap<Arc<str>, Tracked>,
    /// The companions that were seen to end, by their member's key and their place. A Job may go as soon as it has.
    ended: BTreeMap<String, BTreeMap<u8, Outcome>>,
    /// Claims wait in its queue.
    pub has_pending_claims: bool,
    /// What was last gathered, but for the results of probes.
    gathered: Preparation,
}

impl PoolState {
    pub fn gather(&mut self, index: &Index, inputs: &PlanInputs<'_>, effects: &mut Effects<'_>) -> Preparation {
        let pool = effects.pool;
        let records = inputs.members.iter().flat_map(|members| index.members_of(members, pool));
        let unprepared: Vec<_> = records.filter(|it| !it.member.work_left.is_empty()).collect();

        let in_use: BTreeSet<_> = unprepared.iter().filter_map(|stored| stored.member.version.as_ref()).collect();
        let last_good = inputs.last_good.as_ref().filter(|it| it.version != inputs.policy.version);
        self.specs.retain(|version, _| *version == inputs.policy.version || in_use.contains(version));
        if let Some(LastGood { version, compiled, addons }) = last_good.filter(|it| in_use.contains(&it.version)) {
            self.learn_spec(version, compiled, addons);
        }
        if let Some(compiled) = pool.pool().and_then(|id| index.pool(id)?.compiled.as_ref().ok()) {
            self.follow_spec(compiled, inputs, effects);
        }

        let mut preparation = Preparation {
            checks: self.checks,

            companions: self.companions_of(&unprepared, index, pool),
            ..Preparation::default()
        };
        for stored in unprepared {
            match self.spec_of(stored) {
                None => _ = preparation.with_unknown_spec.insert(stored.member.name.clone()),
                Some(spec) if stored.kubeconfig.is_none() && spec.needs_kubeconfig() => {
                    preparation.lacking_kubeconfig.insert(stored.member.name.clone());
                }
                Some(_) => {}
            }
        }
        self.gathered = preparation;
        self.latest()
    }

    pub fn latest(&self) -> Preparation {
        let probes = self.members.iter().map(|(name, tracked)| (name.clone(), tracked.state.clone())).collect();
        Preparation { probes, ..self.gathered.clone() }
    }

    fn learn_spec(&mut self, version: &Version, compiled: &Arc<Compiled>, addons: &[AddonContent]) {
        let manifests = match self.specs.get(version) {
            Some(spec) => spec.manifests.clone(),
            None => in_order(addons.iter().filter_map(|addon| addon.manifests.as_deref().ok())).into(),
        };
        let waits = compiled.spec.addons.iter().zip(addons).map(|(addon, content)| Wait {
            for_its_objects: addon.wait,
            before_the_next: addon.wait && !content.continues,
        });
        self.specs.insert(version.clone(), KnownSpec { compiled: compiled.clone(), manifests, waits: waits.collect() });
    }

    fn follow_spec(&mut self, compiled: &Arc<Compiled>, inputs: &PlanInputs<'_>, effects: &mut Effects<'_>) {
        if inputs.policy.problems.is_empty() {
            self.learn_spec(&inputs.policy.version, compiled, &inputs.addons);
        }
        if compiled.checks.is_some() && *self.readiness_checks != *compiled.spec.readiness_checks {
            self.readiness_checks = compiled.spec.readiness_checks.as_slice().into();
            for (name, tracked) in &mut self.members {
                tracked.cancel(effects, name);
                tracked.state.invalidate();
            }
        }
        self.checks = compiled.checks.or(self.checks);
    }

    /// The spec that the member was built from. Late companions also need the values that its slot had then.
    fn spec_of(&self, MemberRecord { member, .. }: &MemberRecord) -> Option<&Compiled> {
        let compiled = &self.specs.get(member.version.as_ref()?)?.compiled;
        let has_late_companions = member.work_left.iter().any(|item| matches!(item, WorkItem::Make(_)));
        let has_same_slot = || member.slot.as_ref().is_none_or(|slot| slot.values == compiled.slot_digest(&slot.name));
        (!has_late_companions || has_same_slot()).then_some(compiled)
    }

    fn companions_of(
        &mut self,
        unprepared: &[&MemberRecord],
        index: &Index,
        pool: &Scope,
    ) -> BTreeMap<String, BTreeMap<u8, Outcome>> {
        let keys: BTreeSet<_> = unprepared.iter().filter_map(|stored| stored.member.companion_key.as_ref()).collect();
        self.ended.retain(|key, _| keys.contains(key));
        let mut companions = self.ended.clone();
        if keys.is_empty() {
            return companions;
        }
        for stored in index.companions(pool).filter_map(|(_, record)| record.as_companion()) {
            let key = stored.companion.key.as_ref().filter(|key| keys.contains(key));
            if let Some((key, (place, outcome))) = key.zip(stored.progress.as_ref()) {
                companions.entry(key.clone()).or_default().entry(*place).or_insert_with(|| outcome.clone());
                self.note_if_ended(stored);
            }
        }
        companions
    }

    pub fn note_if_ended(&mut self, stored: &CompanionRecord) {
        let ended = stored.progress.clone().filter(|(_, outcome)| !matches!(outcome, Outcome::Running(_)));
        if let Some((key, (place, outcome))) = stored.companion.key.clone().zip(ended) {
            self.ended.entry(key).or_default().entry(place).or_insert(outcome);
        }
    }

    /// Keeps what the plan made of each member, queues the probes that it asks for, and cancels all others.
    pub fn follow(&mut self, plan: &Plan<'_>, effects: &mut Effects<'_>, now: MonotonicTime) {
        self.has_pending_claims =
            plan.standings.iter().any(|(_, standing)| matches!(standing, Standing::Pending { place: 1.., .. }));
        let mut wanted = HashMap::new();
        for action in &plan.actions {
            if let Action::Probe { member, kind, due } = action {
                wanted.insert(&member.name, (*kind, *due));
            }
        }

        let mut earlier = std::mem::take(&mut self.members);
        for assessment in &plan.assessments {
            let member = assessment.member;
            let known = earlier.remove_entry(member.name.as_str());
            let (name, mut tracked) = known.unwrap_or_else(|| (member.name.as_str().into(), Tracked::default()));
            if tracked.state.is_under_way && !assessment.probe.is_under_way {
                tracked.cancel(effects, &name);
            }
            tracked.state.clone_from(&assessment.probe);
            match wanted.get(&member.name) {
                Some(&(kind, due)) => tracked.enqueue(effects, &name, kind, due),
                None => tracked.cancel(effects, &name),
            }

            let stage =
                assessment.stage.filter(|stage| stage.step != Step::Health && stage.verdict != Verdict::Unconfirmed);
            tracked.note_step(effects, stage.map(|stage| stage.step), now);
            if let Some(cause) = &assessment.message
                && assessment.state == State::Failed
                && tracked.last_cause.as_ref() != Some(cause)
            {
                tracked.note_failure(effects, &name, Step::Companions, cause);
            }
            self.members.insert(name, tracked);
        }
        for (name, mut tracked) in earlier {
            tracked.cancel(effects, &name);
        }
    }
}
