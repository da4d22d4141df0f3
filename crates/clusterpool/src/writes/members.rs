use clusterpool_core::{
    Companion, DeleteReason, Member, Slots,
    unstable::{ClaimedPower, WorkItem, Write},
};
use serde_json::{Value, json};

use super::{Built, Skip, Writer, new_member, record_member};
use crate::{
    MemberContext,
    inputs::LastGood,
    k8s::{
        Id, Key,
        names::{random_letters, random_member_name, slot_member_name},
    },
    requests::{
        altered::{KnownMember, Repair},
        request::{Request, Verb},
        task::{Expect, Holder, Intent, Priority, Purpose, Subject, Task},
    },
    store::Source,
};

/// What the status calls the member of a dry run, whose own name is new each time.
pub(crate) const DRY_RUN_NAME: &str = "a replacement for the stale members";

/// Stands for the name of a member of the last good version that could not be built.
pub(crate) const LAST_GOOD_NAME: &str = "a member of the last good version";

impl Writer<'_> {
    pub(super) fn create(&mut self, slot: Option<&str>, last_good: Option<&LastGood<'_>>) -> Built {
        let ((id, member), is_last_good) = (self.build(slot, last_good)?, last_good.is_some());
        let compiled = last_good.map_or(self.compiled()?, |it| it.compiled);
        let mut task = Task::empty(
            Priority::Creation { slot: slot.map(Into::into), is_last_good },
            Subject::new(self.members()?, id.name.clone(), Intent::Write(Write::Create)),
        );
        if compiled.spec.member_namespace.is_some() {
            let companion_key = member["metadata"]["annotations"][self.config.domain.key(Key::COMPANION_KEY)].as_str();
            task = self.make_namespace(task, compiled, &id, slot, companion_key)?;
            return Ok(task.then(Request::new(self.members()?, id, Verb::Create(member)), Purpose::Created));
        }
        let dry_runs =
            if !is_last_good && self.needs_companion_dry_run() { self.dry_runs(&id.name, slot)? } else { Vec::new() };
        let secrets =
            slot.map(|_| (self.member_kind()?.reused_secrets)(&id.name).map_err(Skip::Unbuildable)).transpose()?;
        let request = Request::new(self.members()?, id, Verb::Create(member));
        for secret in secrets.into_iter().flatten() {
            let read = Request::new(Source::Leftovers, self.scope.id_of(&secret), Verb::Get);
            task = task.then(read, Purpose::Routine("FindLeftover"));
        }
        task.steps.extend(dry_runs);
        Ok(task.then(request, Purpose::Created))
    }

    /// Asks whether a member and its companions would be accepted.
    pub(super) fn dry_run(&mut self, slot: Option<&str>) -> Built {
        let (id, mut member) = self.build(slot, None)?;
        self.move_beside_pool(&mut member);
        let subject = Subject::new(self.members()?, DRY_RUN_NAME, Intent::Write(Write::DryRun));
        let mut task = Task::empty(Priority::Background, subject);
        if id.namespace != *self.scope.namespace() {
            let namespace = Verb::DryRun(self.new_namespace(self.compiled()?, &id, slot)?);
            let request = Request::new(Source::MemberNamespaces, Id::new("", &id.namespace), namespace);
            task = task.then(request, Purpose::Routine("DryRun"));
        }
        task.steps.extend(self.dry_runs(&id.name, slot)?);
        let request = Request::new(self.members()?, self.scope.id_of(&id.name), Verb::DryRun(member));
        let mut task = task.then(request, Purpose::DryRun(self.planned.cloned()));
        for step in &mut task.steps {
            step.expect = Some(Expect::AcceptableOnceThereIsRoom);
        }
        Ok(task)
    }

    fn build(&mut self, slot: Option<&str>, last_good: Option<&LastGood<'_>>) -> Built<(Id, Value)> {
        let (current, members) = ((self.compiled()?, &self.policy.version), self.members()?);
        let (compiled, version) = last_good.map_or(current, |it| (it.compiled, &it.version));
        let name = match slot {
            Some(slot) => slot_member_name(self.config.domain.as_str(), self.pool_name()?, slot),
            None => self.free_name(&members)?,
        };
        let id = compiled.member_id(&name);
        let context = MemberContext {
            slot,
            version: Some(version),
            ..MemberContext::new(&id.namespace, self.pool_name()?, &name)
        };
        let pool = (&**self.scope.namespace(), &*self.pool()?.0.uid);
        let mut member =
            new_member(self.config, compiled, pool, self.member_kind()?, &context).map_err(Skip::Unbuildable)?;
        let companion_key = (!compiled.spec.companions.is_empty()).then(|| random_letters(self.rng, 20));
        let is_incomplete = companion_key.is_some() && compiled.spec.member_namespace.is_none();
        self.stamp(
            &mut member,
            "annotations",
            [(Key::COMPANION_KEY, companion_key.as_deref()), (Key::INCOMPLETE, is_incomplete.then_some("true"))],
        );
        Ok((id, member))
    }

    /// Reads each altered member. One of ours is deleted with its pool, or is fixed once a dry run shows that the cause is gone.
    pub fn repair_altered_members(&mut self) -> Vec<Built> {
        self.table.altered.all().map(|known| self.repair(known)).collect()
    }

    fn repair(&mut self, KnownMember { altered, repair }: &KnownMember) -> Built {
        let (members, id) = (self.members()?, self.member_id(&altered.name));
        let read = Request::new(members.clone(), id.clone(), Verb::Get);
        let task = self.unless_held(
            Task::new(Priority::Background, read, Purpose::Routine("FindAlteredMember")).about(Intent::ShownElsewhere),
        )?;
        let Some(Repair { uid, patch }) = repair.as_ref().filter(|_| !self.policy.is_suspended()) else {
            return Ok(task);
        };
        let on_member = |verb| Request { uid: Some(uid.clone()), ..Request::new(members.clone(), id.clone(), verb) };
        if self.policy.deleting {
            return Ok(task.then(
                on_member(Verb::Delete),
                Purpose::Deleted { reason: DeleteReason::PoolDeleted, cause: None, holder: None },
            ));
        }
        let name = self.free_name(&members)?;
        let slot = self.compiled()?.spec.inventory.first().map(|entry| entry.name.as_str());
        let (_, mut sample) = self.build(slot.or((self.policy.slots != Slots::None).then_some("0")), None)?;
        sample["metadata"]["name"] = name.as_str().into();
        self.move_beside_pool(&mut sample);
        let dry_run = Request::new(members.clone(), self.scope.id_of(&name), Verb::DryRun(sample));
        Ok(task
            .then(dry_run, Purpose::Routine("DryRun"))
            .then(on_member(Verb::Patch(patch.clone())), Purpose::Routine("RepairAlteredMember")))
    }

    pub(super) fn record_ready(&self, member: &Member) -> Built {
        let (record, stored) = self.member(member)?;
        let patch = record_member(self.config, self.compiled().ok(), &record.uid, stored);
        let mut request = self.on_member(member, Verb::Patch(patch))?;
        // Nothing that anyone else writes can make it untrue.
        request.resource_version = None;
        let reason = if stored.member.lacks_proof { "Proven" } else { "RecordUid" };
        Ok(Task::new(Priority::Background, request, Purpose::Routine(reason)).about(Intent::Write(Write::Update)))
    }

    /// With no work item left, the member is proven.
    pub(super) fn record_progress(&self, member: &Member, left: &[WorkItem]) -> Built {
        let list = WorkItem::write_list(left);
        let patch = self.annotate([
            (Key::PREPARING, list.as_deref()),
            (Key::MEMBER_UID, Some(&*self.member(member)?.0.uid)),
            (Key::PROVEN, Some(if left.is_empty() { "true" } else { "false" })),
        ]);
        let request = self.on_member(member, Verb::Patch(patch))?;
        Ok(Task::new(Priority::Background, request, Purpose::Routine("Prepared")).about(Intent::Write(Write::Update)))
    }

    /// We choose the name, so that a create that is sent twice makes one member.
    fn free_name(&mut self, members: &Source) -> Built<String> {
        let pool = self.pool_name()?;
        loop {
            let name = self.names.next().cloned().unwrap_or_else(|| random_member_name(pool, self.rng));
            let has_namespace = self.index.namespace_for(self.scope, &name).is_some();
            if !has_namespace && self.index.get(members, &self.member_id(&name)).is_none() {
                return Ok(name);
            }
        }
    }

    pub(super) fn delete(
        &self,
        member: &Member,
        reason: DeleteReason,
        keep: &[&Companion],
        cause: Option<String>,
    ) -> Built {
        let delete = self.on_member(member, Verb::Delete)?;
        let mut task = Task::empty(Priority::Background, Subject::of(&delete, Write::Delete));
        // Once it is retiring no claim can get it, so what is detached next has never had a holder.
        if !keep.is_empty() && !member.is_retiring() {
            let retire = Verb::Patch(self.annotate([(Key::RETIRING, Some("true"))]));
            task = task.then(self.on_member(member, retire)?, Purpose::Routine("Retire"));
        }
        for companion in keep {
            task = task.then(self.detach(companion)?, Purpose::Routine("KeepForReplacement"));
        }
        let holder =
            member.mark.as_ref().map(|mark| Holder { claim: self.scope.claim_id(&mark.claim), job: mark.job.clone() });
        let task = task.then(delete, Purpose::Deleted { reason, cause, holder });

        // The claim of a duplicate still exists, and its status already rules this member out.
        let Some(mark) = member.mark.as_ref().filter(|_| reason != DeleteReason::Duplicate) else { return Ok(task) };
        if mark.deadline.is_some_and(|deadline| deadline <= self.now) {
            return Ok(task);
        }
        // The read also catches a namesake that the watch has yet to show, which may be the claim restored.
        Ok(self.if_no_other_claim(task, &mark.claim))
    }

    /// The record goes in the same patch as the kind's own, so that neither is ever stored alone.
    pub(super) fn set_claimed_power(&self, member: &Member, power: ClaimedPower, request: Option<&str>) -> Built {
        let awake = power != ClaimedPower::Asleep;
        let (mut patch, purpose) = if awake == member.wanted_awake {
            (json!({}), Purpose::Routine("RecordPower"))
        } else {
            let patch = self.member_kind()?.power_patch(&self.compiled()?.spec.template, awake);
            (patch.map_err(Skip::Unbuildable)?, Purpose::Powered { awake })
        };
        let annotations = json!({"metadata": {"annotations": {}}});
        let can_be_stamped =
            |pointer| patch.pointer(pointer).or(annotations.pointer(pointer)).is_some_and(Value::is_object);
        if !["", "/metadata", "/metadata/annotations"].into_iter().all(can_be_stamped) {
            return Err(Skip::Unbuildable(
                "the kind's patch for sleep must leave metadata and annotations as maps".into(),
            ));
        }
        for (key, value) in [(Key::POWER_STATE, Some(&*power.to_string())), (Key::POWER, request)] {
            patch["metadata"]["annotations"][self.config.domain.key(key)] = value.into();
        }
        let request = self.on_member(member, Verb::Patch(patch))?;
        Ok(Task::new(Priority::Urgent, request, purpose).about(Intent::Write(Write::Power)))
    }

    pub(super) fn set_power(&self, member: &Member, awake: bool) -> Built {
        let patch =
            self.member_kind()?.power_patch(&self.compiled()?.spec.template, awake).map_err(Skip::Unbuildable)?;
        Ok(Task::new(Priority::Background, self.on_member(member, Verb::Patch(patch))?, Purpose::Powered { awake })
            .about(Intent::Write(Write::Power)))
    }
}
