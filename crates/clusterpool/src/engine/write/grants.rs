//! The Role and RoleBinding that let a claim's subjects read one Secret.

use clusterpool_core::{Claim, Grant, Member};
use serde_json::{Value, json};

use super::Writer;
use crate::{
    api::{ClaimPhase, Subject, SubjectKind},
    cache::{Record, Source, grant_name, secret_rules},
    engine::{
        request::{Request, Verb},
        task::{self, Lane, Purpose, Task},
    },
    k8s::Key,
};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn grant_subject(claim_uid: &str) -> task::Subject {
    (Source::Roles, grant_name(claim_uid).into())
}

impl Writer<'_> {
    pub(super) fn grant(&self, member: &Member, claim: &Claim) -> Option<Task> {
        let record = self.claim(claim).filter(|_| claim.shown.is_some())?;
        let secret = &self.member(member)?.as_member()?.kubeconfig.as_ref()?.name;
        let mut task = Task::empty(Lane::Urgent, grant_subject(&claim.uid));
        let id = self.id.sibling(&task.subject.1);
        let create = |source: Source, mut object: Value| {
            object["apiVersion"] = format!("{RBAC}/v1").into();
            object["metadata"] = json!({"name": *id.name, "ownerReferences": self.owned_by(&Source::Claims, record)});
            self.stamp(
                &mut object,
                "labels",
                [(Key::MADE_FOR, Some(&*self.id.name)), (Key::CLAIM_UID, Some(&claim.uid))],
            );
            let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
            self.stamp(&mut object, "annotations", [(Key::CLAIM, Some(claim.name.as_str())), (Key::SLOT, slot)]);
            Request::new(source, id.clone(), Verb::Create(object))
        };

        // The Role comes first. If one of that name is not ours, the create fails and nobody is bound to it.
        let role = match self.index.get(&Source::Roles, &id) {
            None => Some(create(Source::Roles, json!({"kind": "Role", "rules": secret_rules(secret)}))),
            Some(role) if role.as_grant()?.secret.as_ref() == Some(secret) => None,
            Some(role) => Some(Request::on(Source::Roles, role, Verb::Patch(json!({"rules": secret_rules(secret)})))),
        };
        let subjects: Vec<_> =
            record.as_claim()?.subjects.iter().map(|it| rbac_subject(it, &self.id.namespace)).collect();
        let role_ref = json!({"apiGroup": RBAC, "kind": "Role", "name": *id.name});
        let binding = json!({"kind": "RoleBinding", "roleRef": role_ref, "subjects": subjects});
        let binding =
            self.index.get(&Source::RoleBindings, &id).is_none().then(|| create(Source::RoleBindings, binding));
        for request in role.into_iter().chain(binding) {
            task = task.then(request, Purpose::Routine("Grant"));
        }
        Some(task).filter(|task| !task.steps.is_empty())
    }

    pub(super) fn revoke(&self, grant: &Grant) -> Option<Task> {
        // A claim that still stands is first told that it is lost, which takes a live read of its member.
        let claim =
            self.index.get(&Source::Claims, &self.id.sibling(&grant.claim)).filter(|it| *it.uid == grant.claim_uid);
        let claim = claim.map(|record| &**record).and_then(Record::as_claim);
        if claim.is_some_and(|it| !it.claim.deleting && it.status.phase != Some(ClaimPhase::Lost)) {
            return None;
        }
        let mut task = Task::empty(Lane::Urgent, grant_subject(&grant.claim_uid));
        let id = self.id.sibling(&task.subject.1);
        for source in [Source::RoleBindings, Source::Roles] {
            if let Some(record) = self.index.get(&source, &id) {
                task = task.then(Request::on(source, record, Verb::Delete), Purpose::Routine("Revoke"));
            }
        }
        (!task.steps.is_empty()).then(|| self.if_unchanged(task, Source::Claims, &grant.claim))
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
