//! The Role and RoleBinding that let a claim's subjects read one Secret.

use clusterpool_core::{Claim, Grant, Member, Write};
use serde_json::{Value, json};

use super::{Built, Skip, Writer};
use crate::{
    api::{SecretKeyRef, Subject, SubjectKind},
    cache::{Source, grant_name, secret_rules},
    engine::{
        request::{Request, Verb},
        task::{self, Intent, Lane, Purpose, Task},
    },
    k8s::Key,
};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn grant_subject(claim_uid: &str) -> task::Subject {
    task::Subject::new(Source::Roles, grant_name(claim_uid), Intent::ShownElsewhere)
}

impl Writer<'_> {
    pub(super) fn grant(&self, member: &Member, claim: &Claim) -> Built {
        let ((record, stored), pool) = (self.claim(claim)?, self.pool_name()?);
        let Some(SecretKeyRef { name: secret, .. }) = &self.member(member)?.1.kubeconfig else {
            return Err(Skip::Waiting(format!("{} names no kubeconfig Secret", member.name)));
        };
        let mut task = Task::empty(Lane::Urgent, grant_subject(&claim.uid));
        let id = self.scope.id_of(&task.subject.name);
        let create = |source: Source, mut object: Value| {
            object["apiVersion"] = format!("{RBAC}/v1").into();
            object["metadata"] = json!({"name": *id.name, "ownerReferences": self.owned_by(&Source::Claims, record)});
            self.stamp_made_for(&mut object, pool);
            self.stamp(&mut object, "labels", [(Key::CLAIM_UID, Some(claim.uid.as_str()))]);
            let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
            self.stamp(&mut object, "annotations", [(Key::CLAIM, Some(claim.name.as_str())), (Key::SLOT, slot)]);
            Request::new(source, id.clone(), Verb::Create(object))
        };

        // The Role comes first. If one of that name is not ours, the create fails and nobody is bound to it.
        let role = match self.index.get(&Source::Roles, &id) {
            None => Some(create(Source::Roles, json!({"kind": "Role", "rules": secret_rules(secret)}))),
            Some(role) if role.as_grant().is_some_and(|role| role.secret.as_ref() == Some(secret)) => None,
            Some(role) => Some(Request::on(Source::Roles, role, Verb::Patch(json!({"rules": secret_rules(secret)})))),
        };
        let subjects: Vec<_> =
            stored.subjects.iter().map(|subject| rbac_subject(subject, self.scope.namespace())).collect();
        let role_ref = json!({"apiGroup": RBAC, "kind": "Role", "name": *id.name});
        let binding = json!({"kind": "RoleBinding", "roleRef": role_ref, "subjects": subjects});
        let binding =
            self.index.get(&Source::RoleBindings, &id).is_none().then(|| create(Source::RoleBindings, binding));
        for request in role.into_iter().chain(binding) {
            task = task.then(request, Purpose::Routine("Grant"));
        }
        if task.steps.is_empty() { Err(Skip::Done) } else { Ok(task) }
    }

    pub(super) fn revoke(&self, grant: &Grant) -> Built {
        let mut task = Task::empty(Lane::Urgent, grant_subject(&grant.claim_uid)).about(Intent::Write(Write::Other));
        let id = self.scope.id_of(&task.subject.name);
        for source in [Source::RoleBindings, Source::Roles] {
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
