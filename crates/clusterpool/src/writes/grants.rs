//! A claim's access to its kubeconfig: the Role and RoleBinding of its subjects and, if its member is in another namespace, a copy to read.

use clusterpool_core::{Claim, Grant, Member, unstable::Write};
use serde_json::{Value, json};

use super::{Built, Skip, Writer};
use crate::{
    api::{SecretKeyRef, Subject, SubjectKind},
    k8s::{Id, Key},
    requests::{
        request::{Request, Verb},
        task::{self, Expect, Intent, Priority, Purpose, Task, TaskStep},
    },
    store::{KubeconfigCopy, MemberRecord, Record, Source, grant_name, secret_rules},
};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn grant_subject(claim_uid: &str) -> task::Subject {
    task::Subject::new(Source::Roles, grant_name(claim_uid), Intent::ShownElsewhere)
}

impl Writer<'_> {
    pub(super) fn grant(&self, member: &Member, claim: &Claim) -> Built {
        let Some(SecretKeyRef { name: secret, .. }) = &self.member(member)?.1.kubeconfig else {
            return Err(Skip::Waiting(format!("{} names no kubeconfig Secret", member.name)));
        };
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
        let task =
            self.let_subjects_read(Task::empty(Priority::Urgent, grant_subject(&claim.uid)), claim, secret, slot)?;
        if task.steps.is_empty() { Err(Skip::Done) } else { Ok(task) }
    }

    /// The copy comes first. If a Secret of its name is not ours, the create fails and nobody is given that one.
    pub(super) fn copy_kubeconfig(&self, member: &Member, claim: &Claim) -> Built {
        let (record, held) = (self.claim(claim)?.0, self.member(member)?.1);
        let KubeconfigCopy { id, copy, needs_copying, .. } = self.index.kubeconfig_copy(record, held);
        if copy.is_none() && !needs_copying {
            return Err(Skip::Waiting(format!("{} has no kubeconfig Secret", member.name)));
        }
        let mut task = self.copy(Task::empty(Priority::Urgent, grant_subject(&claim.uid)), record, held)?;
        if claim.has_subjects {
            task = self.let_subjects_read(task, claim, &id.name, None)?;
        }
        if task.steps.is_empty() { Err(Skip::Done) } else { Ok(task) }
    }

    /// Adds a read of the original and a write of the copy, if they differ.
    pub(super) fn copy(&self, mut task: Task, claim: &Record, member: &MemberRecord) -> Built {
        let KubeconfigCopy { id, copy, needs_copying, .. } = self.index.kubeconfig_copy(claim, member);
        let Some(SecretKeyRef { name, key }) = member.kubeconfig.as_ref().filter(|_| needs_copying) else {
            return Ok(task);
        };
        let namespace = member.namespace(self.scope);
        let read = Request::new(Source::Originals(namespace.clone()), Id::new(namespace, name), Verb::Get);
        task.steps.push_back(TaskStep {
            request: read,
            purpose: Purpose::Routine("ReadKubeconfig"),
            expect: Some(Expect::Key(key.clone())),
        });
        if let Some(copy) = copy.filter(|copy| copy.as_grant().is_some_and(|stored| stored.is_immutable)) {
            // The next plan makes it again.
            task.steps.pop_back();
            return Ok(task.then(Request::on(Source::Copies, copy, Verb::Delete), Purpose::Routine("ReplaceCopy")));
        }
        let write = if let Some(copy) = copy {
            let removed: Value =
                copy.as_grant().into_iter().flat_map(|stored| &stored.keys).map(|key| (key, Value::Null)).collect();
            Request::on(Source::Copies, copy, Verb::Patch(json!({"data": removed})))
        } else {
            let mut secret = self.made_for_claim(json!({"apiVersion": "v1", "kind": "Secret"}), claim);
            self.stamp(&mut secret, "labels", [(Key::COPY_FOR, Some(self.pool_name()?))]);
            Request::new(Source::Copies, id, Verb::Create(secret))
        };
        Ok(task.then(write, Purpose::Routine("CopyKubeconfig")))
    }

    fn made_for_claim(&self, mut object: Value, claim: &Record) -> Value {
        object["metadata"] =
            json!({"name": grant_name(&claim.uid), "ownerReferences": self.owned_by(&Source::Claims, claim)});
        self.stamp(&mut object, "labels", [(Key::CLAIM_UID, Some(&*claim.uid))]);
        let pools = Some(self.scope.namespace()).filter(|pools| **pools != claim.id.namespace);
        self.stamp(
            &mut object,
            "annotations",
            [
                (Key::CLAIM, Some(&*claim.id.name)),
                (Key::POOL_KIND, Some(self.config.pool_kind_name())),
                (Key::POOL_NAMESPACE, pools.map(|pools| &**pools)),
            ],
        );
        object
    }

    fn let_subjects_read(&self, task: Task, claim: &Claim, secret: &str, slot: Option<&str>) -> Built {
        let ((record, stored), pool) = (self.claim(claim)?, self.pool_name()?);
        let id = record.id.sibling(&grant_name(&claim.uid));
        let create = |source: Source, object: Value| {
            let mut object = self.made_for_claim(object, record);
            object["apiVersion"] = format!("{RBAC}/v1").into();
            self.stamp_made_for(&mut object, pool);
            self.stamp(&mut object, "annotations", [(Key::SLOT, slot)]);
            Request::new(source, id.clone(), Verb::Create(object))
        };

        // The Role comes first. If one of that name is not ours, the create fails and nobody is bound to it.
        let role = match self.index.get(&Source::Roles, &id) {
            None => Some(create(Source::Roles, json!({"kind": "Role", "rules": secret_rules(secret)}))),
            Some(role) if role.as_grant().is_some_and(|role| role.secret.as_deref() == Some(secret)) => None,
            Some(role) => Some(Request::on(Source::Roles, role, Verb::Patch(json!({"rules": secret_rules(secret)})))),
        };
        let subjects: Vec<_> = stored.subjects.iter().map(|subject| rbac_subject(subject, &id.namespace)).collect();
        let role_ref = json!({"apiGroup": RBAC, "kind": "Role", "name": *id.name});
        let binding = json!({"kind": "RoleBinding", "roleRef": role_ref, "subjects": subjects});
        let binding =
            self.index.get(&Source::RoleBindings, &id).is_none().then(|| create(Source::RoleBindings, binding));
        Ok(role.into_iter().chain(binding).fold(task, |task, request| task.then(request, Purpose::Routine("Grant"))))
    }

    pub(super) fn revoke(&self, grant: &Grant) -> Built {
        let mut task =
            Task::empty(Priority::Urgent, grant_subject(&grant.claim_uid)).about(Intent::Write(Write::Other));
        let id = self.scope.claim_id(&grant.claim).sibling(&task.subject.name);
        for source in [Source::RoleBindings, Source::Roles, Source::Copies] {
            if let Some(record) = self.index.get(&source, &id) {
                task = task.then(Request::on(source, record, Verb::Delete), Purpose::Routine("Revoke"));
            }
        }
        if task.steps.is_empty() { Err(Skip::Done) } else { Ok(self.if_unchanged(task, Source::Claims, &grant.claim)) }
    }
}

fn rbac_subject(subject: &Subject, claim_namespace: &str) -> Value {
    if subject.kind == SubjectKind::ServiceAccount {
        let namespace = subject.namespace.as_deref().unwrap_or(claim_namespace);
        json!({"kind": subject.kind, "name": subject.name, "namespace": namespace})
    } else {
        json!({"kind": subject.kind, "name": subject.name, "apiGroup": RBAC})
    }
}
