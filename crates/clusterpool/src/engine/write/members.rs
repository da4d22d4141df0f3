use clusterpool_core::{Companion, DeleteReason, Member};
use serde_json::Value;

use super::{Built, Skip, Writer};
use crate::{
    cache::Source,
    engine::{
        request::{Request, Verb},
        task::{Expect, Lane, Purpose, Subject, Task},
    },
    k8s::{
        Key,
        names::{random_letters, random_member_name, slot_member_name},
    },
};

impl Writer<'_> {
    pub(super) fn create(&mut self, slot: Option<&str>) -> Built {
        let (compiled, members) = (self.compiled()?, self.members()?);
        let name = match slot {
            Some(slot) => slot_member_name(self.config.domain.as_str(), self.pool_name()?, slot),
            None => self.free_name(&members)?,
        };
        let mut member = compiled.member(&name, slot);
        if let Err(cause) = (self.member_kind()?.build)(&mut member).and_then(|()| self.check_built(&member, &name)) {
            return Err(Skip::Unbuildable(format!("cannot build a member: {cause}")));
        }
        let companion_key = (!compiled.spec.companions.is_empty()).then(|| random_letters(self.rng, 20));
        self.stamp(&mut member, "labels", [(Key::POOL, Some(self.pool_name()?))]);
        self.stamp(
            &mut member,
            "annotations",
            [
                (Key::VERSION, Some(self.policy.version.as_str())),
                (Key::SLOT, slot),
                (Key::SLOT_VALUES, slot.map(|slot| compiled.slot_digest(slot)).as_deref()),
                (Key::COMPANION_KEY, companion_key.as_deref()),
                (Key::INCOMPLETE, companion_key.as_ref().map(|_| "true")),
            ],
        );
        let request = Request::new(members, self.scope.id_of(&name), Verb::Create(member));
        Ok(Task::new(Lane::Creation { slot: slot.map(Into::into) }, request, Purpose::Created))
    }

    /// We choose the name, so that a create that is sent twice makes one member.
    fn free_name(&mut self, members: &Source) -> Built<String> {
        let pool = self.pool_name()?;
        loop {
            let name = self.names.next().cloned().unwrap_or_else(|| random_member_name(pool, self.rng));
            if self.index.get(members, &self.scope.id_of(&name)).is_none() {
                return Ok(name);
            }
        }
    }

    /// An embedder's `build` may change anything but the member's identity.
    fn check_built(&self, member: &Value, name: &str) -> Result<(), String> {
        let metadata = &member["metadata"];
        let is_map = |field| matches!(metadata[field], Value::Null | Value::Object(_));
        let is_same = metadata["name"] == name && metadata["namespace"] == **self.scope.namespace();
        if is_same && is_map("labels") && is_map("annotations") {
            return Ok(());
        }
        Err("build must keep the name and namespace, and leave labels and annotations as maps".into())
    }

    pub(super) fn delete(&self, member: &Member, reason: DeleteReason, keep: &[&Companion]) -> Built {
        let delete = self.on_member(member, Verb::Delete)?;
        let mut task = Task::empty(Lane::Background, Subject::of(&delete));
        // Once it is retiring no claim can get it, so what is detached next has never had a holder.
        if !keep.is_empty() && !member.retiring {
            let retire = Verb::Patch(self.annotate([(Key::RETIRING, Some("true"))]));
            task = task.then(self.on_member(member, retire)?, Purpose::Routine("Retire"));
        }
        for companion in keep {
            task = task.then(self.detach(companion)?, Purpose::Routine("KeepForReplacement"));
        }
        let task = task.then(delete, Purpose::Deleted(reason));

        // The claim of a duplicate still exists, and its status already rules this member out.
        let Some(mark) = member.mark.as_ref().filter(|_| reason != DeleteReason::Duplicate) else { return Ok(task) };
        Ok(task.only_if(
            Source::Claims,
            self.scope.id_of(&mark.claim),
            Expect::Gone { uid: mark.claim_uid.as_str().into() },
        ))
    }

    pub(super) fn set_power(&self, member: &Member, awake: bool) -> Built {
        let (sleep, wake) = self.member_kind()?.power.as_ref().ok_or_else(|| Skip::missing("how the kind sleeps"))?;
        let (patch, reason) = if awake { (wake, "Resume") } else { (sleep, "Hibernate") };
        Ok(Task::new(Lane::Background, self.on_member(member, Verb::Patch(patch.clone()))?, Purpose::Routine(reason)))
    }
}
