use std::sync::Arc;

use clusterpool_core::{Companion, Member};
use serde_json::Value;

use super::Writer;
use crate::{
    cache::{Record, Source},
    engine::{
        request::{Request, Verb},
        task::{Lane, Purpose, Task},
    },
    k8s::{Key, Kind},
};

impl<'a> Writer<'a> {
    /// Makes or takes over each companion, then says on the member that it is whole.
    pub(super) fn complete(&mut self, member: &Member) -> Option<Task> {
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
        let mut finish = self.on_member(member, Verb::Patch(self.annotate([(Key::INCOMPLETE, None)])))?;
        // Its provisioner is busy writing to it, and nothing that it writes bears on this.
        finish.resource_version = None;
        let mut task = Task::empty(Lane::Creation { slot: None }, (finish.source.clone(), finish.id.name.clone()));

        for (mut object, retained) in self.compiled()?.companions(&member.name, slot) {
            let kind = Kind::of(&object)?;
            let (source, id) =
                (Source::Companions(kind.clone()), self.id.sibling(object["metadata"]["name"].as_str()?));
            let Some(record) = self.index.get(&source, &id) else {
                self.attach(&mut object, member)?;
                self.stamp(&mut object, "labels", [(Key::MADE_FOR, Some(&*self.id.name))]);
                self.stamp(&mut object, "annotations", [(Key::SLOT, slot), (Key::RETAINED, retained.as_deref())]);
                task = task.then(Request::new(source, id, Verb::Create(object)), Purpose::Routine("MakeCompanion"));
                continue;
            };
            let found = &record.as_companion()?.companion;
            let is_its_spare = found.key.is_none() && found.retained == retained && found.slot.as_deref() == slot;
            if found.deleting || record.pool != *self.id || !(is_its_spare || found.key == member.companion_key) {
                self.unbuildable =
                    Some((format!("{kind} {} is in the way of a companion of {}", id.name, member.name), None));
                return None;
            } else if is_its_spare {
                task = task.then(self.hand_over(source, record, member)?, Purpose::Routine("ReuseCompanion"));
            }
        }
        Some(task.then(finish, Purpose::Routine("Complete")))
    }

    /// With an owner, a companion goes with its member even while no controller runs.
    fn attach(&self, object: &mut Value, member: &Member) -> Option<()> {
        object["metadata"]["ownerReferences"] = self.owned_by(&self.members()?, self.member(member)?);
        let entries =
            [(Key::MEMBER, Some(member.name.as_str())), (Key::COMPANION_KEY, Some(member.companion_key.as_deref()?))];
        self.stamp(object, "annotations", entries);
        Some(())
    }

    fn hand_over(&self, source: Source, companion: &Record, member: &Member) -> Option<Request> {
        let mut patch = Value::Null;
        self.attach(&mut patch, member)?;
        Some(Request::on(source, companion, Verb::Patch(patch)))
    }

    /// Makes a companion a spare, owned by the pool.
    pub(super) fn detach(&self, companion: &Companion) -> Option<Request> {
        let (source, record) = self.companion(companion)?;
        let mut patch = self.annotate([(Key::COMPANION_KEY, None)]);
        patch["metadata"]["ownerReferences"] = self.owned_by(&Source::Pools, self.pool_record()?);
        Some(Request::on(source, record, Verb::Patch(patch)))
    }

    pub(super) fn restore_companion(&self, companion: &Companion, member: &Member) -> Option<Task> {
        let (source, record) = self.companion(companion)?;
        Some(Task::new(Lane::Background, self.hand_over(source, record, member)?, Purpose::Routine("Restore")))
    }

    pub(super) fn delete_companion(&self, companion: &Companion) -> Option<Task> {
        let (source, record) = self.companion(companion)?;
        let task =
            Task::new(Lane::Background, Request::on(source, record, Verb::Delete), Purpose::Routine("CompanionUnused"));
        if companion.key.is_none() {
            return Some(task);
        }
        let (members, name) = (self.members()?, &record.as_companion()?.member);
        // Its member may have been moved to another pool.
        let holder = self.index.get(&members, &self.id.sibling(name)).and_then(|record| record.as_member());
        holder.is_none_or(|it| it.member.companion_key != companion.key).then(|| self.if_unchanged(task, members, name))
    }

    fn companion(&self, companion: &Companion) -> Option<(Source, &'a Arc<Record>)> {
        let is_its =
            |source: &&Source| matches!(source, Source::Companions(kind) if kind.to_string() == companion.kind);
        let id = self.id.sibling(&companion.name);
        self.index.tables.keys().filter(is_its).find_map(|source| Some((source.clone(), self.index.get(source, &id)?)))
    }
}
