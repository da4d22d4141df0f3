//! Turns each decision into requests. Every write is made under the UID and resourceVersion that `plan` saw.

mod alerts;
mod binding;
mod claim_status;
mod companions;
mod grants;
mod members;
mod pool_status;

use std::sync::Arc;

use clusterpool_core::{Action, Claim, Condition, Member, Policy, Time};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde_json::{Value, json};

use super::{
    retries::Retries,
    task::{Expect, Lane, Purpose, Task},
};
use crate::{
    Config,
    cache::{Index, PoolRecord, Record, Source},
    embed::DynMemberKind,
    engine::request::{Request, Verb},
    k8s::{Id, Key, to_api_time},
    spec::Compiled,
};

pub(super) struct Writer<'a> {
    index: &'a Index,
    config: &'a Config,
    id: &'a Id,
    policy: &'a Policy,
    retries: &'a Retries,
    /// The unsettled names that this pass has yet to use.
    names: std::slice::Iter<'a, String>,
    rng: &'a mut fastrand::Rng,
    pub now: Time,
    /// Why a member or companion could not even be asked for, and on which slot.
    pub unbuildable: Option<(String, Option<String>)>,
}

impl<'a> Writer<'a> {
    pub fn new(
        index: &'a Index,
        config: &'a Config,
        id: &'a Id,
        policy: &'a Policy,
        retries: &'a Retries,
        rng: &'a mut fastrand::Rng,
        now: Time,
    ) -> Self {
        Self { index, config, id, policy, retries, names: retries.unsettled_names.iter(), rng, now, unbuildable: None }
    }

    pub fn may_try(&self, task: &Task) -> bool {
        self.retries.allows(&task.subject, self.now)
    }

    /// The task for an action that a claim waits on.
    pub fn for_claim(&self, action: &Action<'_>) -> Option<Task> {
        match action {
            Action::Bind { member, claim, .. } => self.bind(member, claim),
            Action::Restore { member, claim, .. } => self.restore(member, claim),
            Action::Grant { member, claim, .. } => self.grant(member, claim),
            Action::Revoke { grant, .. } => self.revoke(grant),
            Action::Expire { claim, reason, .. } => {
                let request = Request::on(Source::Claims, self.claim(claim)?, Verb::Delete);
                Some(Task::new(Lane::Urgent, request, Purpose::Expired(*reason)))
            }
            _ => None,
        }
    }

    /// The task for an action on members or companions.
    pub fn for_member(&mut self, action: &Action<'_>) -> Option<Task> {
        match action {
            Action::Create { slot, .. } => self.create(slot.as_deref()),
            Action::Complete { member, .. } => self.complete(member),
            Action::Delete { member, reason, keep, .. } => self.delete(member, *reason, keep),
            Action::Hibernate { member, .. } => self.set_power(member, false),
            Action::Resume { member, .. } => self.set_power(member, true),
            Action::DeleteCompanion { companion, .. } => self.delete_companion(companion),
            Action::RestoreCompanion { companion, member, .. } => self.restore_companion(companion, member),
            _ => None,
        }
    }

    fn pool_record(&self) -> Option<&'a Arc<Record>> {
        self.index.get(&Source::Pools, self.id)
    }

    fn pool(&self) -> Option<&'a PoolRecord> {
        self.index.pool(self.id)
    }

    fn compiled(&self) -> Option<&'a Compiled> {
        self.pool()?.compiled.as_deref().ok()
    }

    fn member_kind(&self) -> Option<&'a DynMemberKind> {
        self.pool()?.member_kind.as_deref()
    }

    fn members(&self) -> Option<Source> {
        self.pool()?.member_source()
    }

    fn member(&self, member: &Member) -> Option<&'a Arc<Record>> {
        self.index.get(&self.members()?, &self.id.sibling(&member.name))
    }

    fn claim(&self, claim: &Claim) -> Option<&'a Arc<Record>> {
        self.index.get(&Source::Claims, &self.id.sibling(&claim.name))
    }

    fn on_member(&self, member: &Member, verb: Verb) -> Option<Request> {
        Some(Request::on(self.members()?, self.member(member)?, verb))
    }

    /// Makes a task wait for a live read that shows the named object just as the index does.
    fn if_unchanged(&self, task: Task, source: Source, name: &str) -> Task {
        let id = self.id.sibling(name);
        let version = self.index.get(&source, &id).map(|record| record.resource_version.clone());
        task.only_if(source, id, Expect::Unchanged(version))
    }

    /// A merge patch of annotations. `None` removes one.
    fn annotate<'v>(&self, annotations: impl IntoIterator<Item = (Key, Option<&'v str>)>) -> Value {
        json!({"metadata": {"annotations": self.config.domain.entries(annotations)}})
    }

    /// Adds our own labels or annotations to a new object, beside its author's.
    fn stamp<'v>(&self, object: &mut Value, field: &str, entries: impl IntoIterator<Item = (Key, Option<&'v str>)>) {
        for (key, value) in entries.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            object["metadata"][field][self.config.domain.key(key)] = value.into();
        }
    }

    fn owned_by(&self, source: &Source, owner: &Record) -> Value {
        let kind = source.kind(self.config);
        json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": *owner.id.name, "uid": owner.uid}])
    }

    /// Gives a condition its times. The transition time moves only when the status does.
    fn condition(
        &self,
        condition: &Condition,
        earlier: &[meta::Condition],
        generation: Option<i64>,
    ) -> meta::Condition {
        let status = condition.status.map_or("Unknown", |status| if status { "True" } else { "False" });
        let unchanged = earlier.iter().find(|earlier| earlier.type_ == condition.kind && earlier.status == status);
        meta::Condition {
            type_: condition.kind.into(),
            status: status.into(),
            reason: condition.reason.into(),
            message: condition.message.clone(),
            observed_generation: generation,
            last_transition_time: unchanged.map_or_else(|| to_api_time(self.now), |it| it.last_transition_time.clone()),
        }
    }
}
