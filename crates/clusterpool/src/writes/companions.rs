use clusterpool_core::{
    Companion, Member,
    unstable::{CompanionFit, Write},
};
use serde_json::Value;

use super::{Built, Skip, Writer};
use crate::{
    api::SecretKeyRef,
    k8s::{Id, Key, Kind},
    requests::{
        request::{Request, Verb},
        task::{Expect, Intent, Priority, Purpose, Subject, Task, TaskStep},
    },
    spec::Rendered,
    store::{Record, Source},
};

impl<'a> Writer<'a> {
    /// Makes or takes over each companion, then says on the member that it is whole.
    pub(super) fn complete(&self, member: &Member) -> Built {
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
        let mut finish = self.on_member(member, Verb::Patch(self.annotate([(Key::INCOMPLETE, None)])))?;
        // No resourceVersion: the provisioner is busy writing to the member, and nothing that it writes bears on this.
        finish.resource_version = None;
        let last_good =
            self.last_good.filter(|it| member.version.as_ref() == Some(&it.version) && !self.policy.is_current(member));
        let priority = Priority::Creation { slot: None, is_last_good: last_good.is_some() };
        let task = Task::empty(priority, Subject::of(&finish, Write::Complete));
        let compiled = last_good.map_or(self.compiled()?, |it| it.compiled);
        let early = compiled.companions(&member.name, slot, None).filter(|it| it.spec.after.is_none());
        Ok(self.make_companions(task, member, early)?.then(finish, Purpose::Routine("Complete")))
    }

    /// The next plan finds them in the store, and has that recorded on the member.
    pub(super) fn create_late_companions(&self, member: &Member, places: &[u8]) -> Built {
        let spec = member.version.as_ref().and_then(|version| self.known_specs?.get(version));
        let spec = spec.ok_or_else(|| Skip::missing("the spec of the member's version"))?;
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
        let companions = spec.compiled.companions(&member.name, slot, self.member(member)?.1.kubeconfig.as_ref());
        let subject = Subject::new(self.members()?, member.name.as_str(), Intent::Write(Write::Complete));
        let task = self.make_companions(
            Task::empty(Priority::Background, subject),
            member,
            companions.filter(|it| places.contains(&it.place)),
        )?;
        if task.steps.is_empty() {
            return Err(Skip::Unbuildable(format!("the late companions of {} are not as they were made", member.name)));
        }
        Ok(task)
    }

    fn make_companions<'r>(
        &self,
        mut task: Task,
        member: &Member,
        companions: impl Iterator<Item = Rendered<'r>>,
    ) -> Built {
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());

        for companion in companions {
            let (source, id) = place_of(&companion.object)?;
            let Some(record) = self.index.get(&source, &id) else {
                let mut object = self.new_companion(companion, slot)?;
                self.attach(&mut object, member)?;
                task = task.then(Request::new(source, id, Verb::Create(object)), Purpose::Routine("MakeCompanion"));
                continue;
            };
            let (kind, retained) = (source.kind(self.config), &companion.retained);
            let ours = record.as_companion().filter(|_| record.scope == *self.scope);
            match ours.map_or(CompanionFit::InTheWay, |stored| stored.companion.fit_for(member, retained.as_deref())) {
                CompanionFit::Own => {}
                CompanionFit::Spare => {
                    let place = awaited_place(&companion);
                    let patch = self.annotate([
                        (Key::PLACE, place.as_deref()),
                        (Key::WAIT_FOR, companion.spec.wait_for.as_deref()),
                    ]);
                    task =
                        task.then(self.hand_over(source, record, member, patch)?, Purpose::Routine("ReuseCompanion"));
                }
                CompanionFit::InTheWay => {
                    return Err(Skip::Unbuildable(format!(
                        "{kind} {} is in the way of a companion of {}",
                        id.name, member.name
                    )));
                }
            }
        }
        Ok(task)
    }

    /// With all our labels and annotations, but for those that tie it to its member.
    pub(super) fn new_companion(&self, companion: Rendered<'_>, slot: Option<&str>) -> Built<Value> {
        let place = awaited_place(&companion);
        let Rendered { spec, mut object, retained, .. } = companion;
        let pools = Some(&**self.scope.namespace()).filter(|pools| object["metadata"]["namespace"] != *pools);
        let annotations = [
            (Key::PLACE, place.as_deref()),
            (Key::WAIT_FOR, spec.wait_for.as_deref()),
            (Key::SLOT, slot),
            (Key::RETAINED, retained.as_deref()),
            (Key::POOL_NAMESPACE, pools),
        ];
        self.stamp_made_for(&mut object, self.pool_name()?);
        self.stamp(&mut object, "annotations", annotations);
        Ok(object)
    }

    /// Whether the next member's companions get a dry run first. Otherwise a refusal would leave a cluster running
    /// that can't be finished. In a member's own namespace they are made first, and need none.
    pub fn needs_companion_dry_run(&self) -> bool {
        let spec = self.compiled().map(|compiled| &compiled.spec);
        let has_companions = spec.is_ok_and(|spec| !spec.companions.is_empty() && spec.member_namespace.is_none());
        has_companions && (!self.table.creates.has_checked(&self.policy.version) || self.companions_are_refused())
    }

    fn companions_are_refused(&self) -> bool {
        self.table.retries.all().any(|(subject, retry)| {
            subject.intent == Intent::Write(Write::Complete) && retry.is_trouble(subject.intent)
        })
    }

    pub(super) fn dry_runs(&self, member: &str, slot: Option<&str>) -> Built<Vec<TaskStep>> {
        let mut steps = Vec::new();
        let stand_in = SecretKeyRef { name: format!("{member}-kubeconfig"), key: "value".into() };
        for Rendered { mut object, .. } in self.compiled()?.companions(member, slot, Some(&stand_in)) {
            self.move_beside_pool(&mut object);
            let (source, id) = place_of(&object)?;
            if self.index.get(&source, &id).is_none_or(|record| record.scope != *self.scope) {
                self.stamp_made_for(&mut object, self.pool_name()?);
                // One name that is taken says nothing about the version. It does about a stand-in for a refused member.
                let expect = (!self.companions_are_refused()).then_some(Expect::Acceptable);
                steps.push(TaskStep {
                    request: Request::new(source, id, Verb::DryRun(object)),
                    purpose: Purpose::Routine("DryRun"),
                    expect,
                });
            }
        }
        Ok(steps)
    }

    /// With an owner, a companion goes with its member even while no controller runs.
    fn attach(&self, object: &mut Value, member: &Member) -> Built<()> {
        let key = member.companion_key.as_deref().ok_or_else(|| Skip::missing("the companion key"))?;
        object["metadata"]["ownerReferences"] = self.owned_by(&self.members()?, self.member(member)?.0);
        let entries = [(Key::MEMBER, Some(member.name.as_str())), (Key::COMPANION_KEY, Some(key))];
        self.stamp(object, "annotations", entries);
        Ok(())
    }

    fn hand_over(&self, source: Source, companion: &Record, member: &Member, mut patch: Value) -> Built<Request> {
        self.attach(&mut patch, member)?;
        Ok(Request::on(source, companion, Verb::Patch(patch)))
    }

    /// Makes a companion a spare, owned by the pool.
    pub(super) fn detach(&self, companion: &Companion) -> Built<Request> {
        let (source, record) = self.companion(companion)?;
        let mut patch = self.annotate([(Key::COMPANION_KEY, None)]);
        patch["metadata"]["ownerReferences"] = self.owned_by(&Source::Pools, self.pool()?.0);
        Ok(Request::on(source, record, Verb::Patch(patch)))
    }

    pub(super) fn restore_companion(&self, companion: &Companion, member: &Member) -> Built {
        let (source, record) = self.companion(companion)?;
        Ok(Task::new(
            Priority::Background,
            self.hand_over(source, record, member, Value::Null)?,
            Purpose::Routine("Restore"),
        ))
    }

    pub(super) fn delete_companion(&self, companion: &Companion) -> Built {
        let (source, record) = self.companion(companion)?;
        let task = Task::new(
            Priority::Background,
            Request::on(source, record, Verb::Delete),
            Purpose::Routine("CompanionUnused"),
        );
        if companion.key.is_none() {
            return Ok(task);
        }
        let (members, name) = (self.members()?, record.as_companion().map_or("", |stored| &stored.member));
        let holder = self.index.get(&members, &self.scope.id_of(name)).and_then(|record| record.as_member());
        if holder.is_some_and(|holder| companion.belongs_to(&holder.member)) {
            return Err(Skip::Waiting(format!("the member of companion {} has moved to another pool", companion.name)));
        }
        Ok(self.if_unchanged(task, members, name))
    }

    /// The record that `plan` was given this very companion from.
    fn companion(&self, companion: &Companion) -> Built<(Source, &'a Record)> {
        let is_it = |record: &Record| {
            record.as_companion().is_some_and(|stored| std::ptr::eq(&raw const stored.companion, companion))
        };
        let found = self.index.companions(self.scope).find(|(_, record)| is_it(record));
        found.map(|(source, record)| (source.clone(), &**record)).ok_or_else(|| Skip::missing(&companion.name))
    }
}

/// Its place in the spec, if its member waits for it.
fn awaited_place(Rendered { spec, place, .. }: &Rendered<'_>) -> Option<String> {
    (spec.after.is_some() || spec.wait_for.is_some()).then(|| place.to_string())
}

/// Where a companion that has been rendered belongs.
pub(super) fn place_of(companion: &Value) -> Built<(Source, Id)> {
    let kind = Kind::of(companion).ok_or_else(|| Skip::missing("a companion's kind"))?;
    let text = |field: &str| companion["metadata"][field].as_str().unwrap_or_default();
    Ok((Source::Companions(kind), Id::new(text("namespace"), text("name"))))
}
