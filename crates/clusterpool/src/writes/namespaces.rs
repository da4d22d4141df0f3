//! A member's own namespace, and the copies in it.

use clusterpool_core::{MemberNamespace, unstable::Write};
use serde_json::{Value, json};

use super::{Built, Skip, Writer, companions::place_of};
use crate::{
    k8s::{Id, Key},
    requests::{
        request::{Request, Verb},
        task::{Expect, Intent, Priority, Purpose, Subject, Task, TaskStep},
    },
    spec::Compiled,
    store::{NamespaceRecord, OutdatedCopy, Record, Source},
};

impl<'a> Writer<'a> {
    /// Adds what comes before the create of a member: its namespace, the copies, and the companions that are not late.
    ///
    /// The namespace is always created, so a name that is taken fails the task and nothing is put into another's namespace.
    pub(super) fn make_namespace(
        &self,
        mut task: Task,
        compiled: &Compiled,
        member: &Id,
        slot: Option<&str>,
        companion_key: Option<&str>,
    ) -> Built {
        let create = Verb::Create(self.new_namespace(compiled, member, slot)?);
        task = task.then(
            Request::new(Source::MemberNamespaces, Id::new("", &member.namespace), create),
            Purpose::Routine("MakeNamespace"),
        );
        for (kind, name) in &compiled.copies {
            task = self.write_copy(task, member, &OutdatedCopy { kind: kind.clone(), name, copy: None })?;
        }
        for companion in compiled.companions(&member.name, slot, None).filter(|it| it.spec.after.is_none()) {
            let mut object = self.new_companion(companion, slot)?;
            self.stamp(
                &mut object,
                "annotations",
                [(Key::MEMBER, Some(&*member.name)), (Key::COMPANION_KEY, companion_key)],
            );
            let (source, id) = place_of(&object)?;
            task = task.then(Request::new(source, id, Verb::Create(object)), Purpose::Routine("MakeCompanion"));
        }
        Ok(task)
    }

    pub(super) fn new_namespace(&self, compiled: &Compiled, member: &Id, slot: Option<&str>) -> Built<Value> {
        let labels = compiled.spec.member_namespace.as_ref().map(|namespace| &namespace.labels);
        let mut namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": *member.namespace, "labels": labels}});
        self.stamp_made_for(&mut namespace, self.pool_name()?);
        let member_kind = self.member_kind()?.kind.to_string();
        let annotations = [
            (Key::POOL_NAMESPACE, Some(&**self.scope.namespace())),
            (Key::POOL_UID, Some(&self.pool()?.0.uid)),
            (Key::MEMBER, Some(&member.name)),
            (Key::MEMBER_KIND, Some(&member_kind)),
            (Key::SLOT, slot),
        ];
        self.stamp(&mut namespace, "annotations", annotations);
        Ok(namespace)
    }

    pub(super) fn update_copies(&self, namespace: &MemberNamespace) -> Built {
        let (record, _) = self.namespace(namespace)?;
        let mut task = Task::empty(Priority::Background, subject(record));
        let mut copies = self.index.outdated_copies(self.pool()?.1, record);
        // A create fails for good if the name is taken, and must not hold back a rotated credential.
        copies.sort_by_key(|outdated| outdated.copy.is_none());
        for outdated in copies {
            task = self.write_copy(task, &Id::new(&namespace.name, &namespace.member), &outdated)?;
        }
        if task.steps.is_empty() { Err(Skip::Done) } else { Ok(task) }
    }

    /// Adds a read of the original, and the write that its content goes into.
    fn write_copy(&self, mut task: Task, member: &Id, OutdatedCopy { kind, name, copy }: &OutdatedCopy<'_>) -> Built {
        let (original, copies) = (self.scope.id_of(name), Source::Companions(kind.clone()));
        task.steps.push_back(TaskStep {
            request: Request::new(Source::Dependency(kind.clone(), original.clone()), original, Verb::Get),
            purpose: Purpose::Routine("ReadOriginal"),
            expect: Some(Expect::Content),
        });
        let write = if let Some(copy) = copy {
            // A merge patch keeps the keys that it does not name.
            let mut patch = json!({});
            for (field, key) in copy.as_companion().iter().filter_map(|it| it.copied.as_ref()).flat_map(|it| &it.keys) {
                patch[field][key] = Value::Null;
            }
            Request::on(copies, copy, Verb::Patch(patch))
        } else {
            let mut object = json!({"apiVersion": "v1", "kind": kind.name(), "metadata": {"name": name}});
            self.stamp_made_for(&mut object, self.pool_name()?);
            let annotations =
                [(Key::POOL_NAMESPACE, Some(&**self.scope.namespace())), (Key::MEMBER, Some(&member.name))];
            self.stamp(&mut object, "annotations", annotations);
            Request::new(copies, member.sibling(name), Verb::Create(object))
        };
        Ok(task.then(write, Purpose::Routine("Copy")))
    }

    pub(super) fn delete_namespace(&self, namespace: &MemberNamespace) -> Built {
        let (record, stored) = self.namespace(namespace)?;
        let on_namespace = |verb| Request::on(Source::MemberNamespaces, record, verb);
        let mut task = Task::empty(Priority::Background, subject(record));
        if !namespace.allows_delete {
            let allow = Verb::Patch(self.annotate([(Key::ALLOW_DELETE, Some("true"))]));
            task = task.then(on_namespace(allow), Purpose::Routine("AllowDelete"));
        }
        if !namespace.deleting {
            task = task.then(on_namespace(Verb::Delete), Purpose::Routine("NamespaceUnused"));
        }
        let member = Id::new(&namespace.name, &namespace.member);
        Ok(task.only_if(Source::Members(stored.member_kind.clone()), member, Expect::Absent))
    }

    fn namespace(&self, namespace: &MemberNamespace) -> Built<(&'a Record, &'a NamespaceRecord)> {
        let record = self.index.namespace_of_pool(self.scope, &namespace.name);
        let found = record.and_then(|record| Some((&**record, record.as_member_namespace()?)));
        found.ok_or_else(|| Skip::missing(&namespace.name))
    }
}

fn subject(namespace: &Record) -> Subject {
    Subject::new(Source::MemberNamespaces, namespace.id.name.clone(), Intent::Write(Write::Other))
}
