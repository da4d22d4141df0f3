//! What every write may look up, and the pieces that they share.

use clusterpool_core::{Claim, Condition, Member, Policy, Time};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use serde_json::{Value, json};

use super::skip::{Built, Skip};
use crate::{
    Config,
    cache::{ClaimRecord, Index, MemberRecord, PoolRecord, Record, Scope, Source},
    embed::DynMemberKind,
    engine::{
        request::{Request, Verb},
        retries::Retries,
        task::{Expect, Task},
    },
    k8s::{Key, to_api_time},
    spec::Compiled,
};

pub(in crate::engine) struct Writer<'a> {
    pub(super) index: &'a Index,
    pub(super) config: &'a Config,
    pub(super) scope: &'a Scope,
    pub(super) policy: &'a Policy,
    pub(super) retries: &'a Retries,
    /// The unsettled names that this pass has yet to use.
    pub(super) names: std::slice::Iter<'a, String>,
    pub(super) rng: &'a mut fastrand::Rng,
    pub now: Time,
}

impl<'a> Writer<'a> {
    pub fn new(
        index: &'a Index,
        config: &'a Config,
        scope: &'a Scope,
        policy: &'a Policy,
        retries: &'a Retries,
        rng: &'a mut fastrand::Rng,
        now: Time,
    ) -> Self {
        Self { index, config, scope, policy, retries, names: retries.unsettled_names().iter(), rng, now }
    }

    pub fn unless_backing_off(&self, task: Task) -> Built {
        if self.retries.allows(&task.subject, self.now) {
            return Ok(task);
        }
        Err(Skip::Waiting(format!("a write for {} failed, and will be tried again", task.subject.name)))
    }

    pub fn has_pool(&self) -> bool {
        self.scope.pool().is_some_and(|id| self.index.pool(id).is_some())
    }

    pub(super) fn pool(&self) -> Built<(&'a Record, &'a PoolRecord)> {
        let record = self.scope.pool().and_then(|id| self.index.get(&Source::Pools, id));
        record.and_then(|record| Some((&**record, record.as_pool()?))).ok_or_else(|| Skip::missing("the pool"))
    }

    pub(super) fn pool_name(&self) -> Built<&'a str> {
        self.scope.pool().map(|id| &*id.name).ok_or_else(|| Skip::missing("the pool"))
    }

    pub(super) fn compiled(&self) -> Built<&'a Compiled> {
        self.pool()?.1.compiled.as_deref().map_err(|problem| Skip::Unbuildable(problem.clone()))
    }

    pub(super) fn member_kind(&self) -> Built<&'a DynMemberKind> {
        self.pool()?.1.member_kind.as_deref().ok_or_else(|| Skip::missing("the member kind"))
    }

    pub(super) fn members(&self) -> Built<Source> {
        Ok(Source::Members(self.member_kind()?.kind.clone()))
    }

    pub(super) fn member(&self, member: &Member) -> Built<(&'a Record, &'a MemberRecord)> {
        let record = self.index.get(&self.members()?, &self.scope.id_of(&member.name));
        record.and_then(|record| Some((&**record, record.as_member()?))).ok_or_else(|| Skip::missing(&member.name))
    }

    pub(super) fn claim(&self, claim: &Claim) -> Built<(&'a Record, &'a ClaimRecord)> {
        let record = self.index.get(&Source::Claims, &self.scope.id_of(&claim.name));
        record.and_then(|record| Some((&**record, record.as_claim()?))).ok_or_else(|| Skip::missing(&claim.name))
    }

    pub(super) fn on_member(&self, member: &Member, verb: Verb) -> Built<Request> {
        Ok(Request::on(self.members()?, self.member(member)?.0, verb))
    }

    /// Makes a task wait for a live read that shows the named object just as the index does.
    pub(super) fn if_unchanged(&self, task: Task, source: Source, name: &str) -> Task {
        let id = self.scope.id_of(name);
        let version = self.index.get(&source, &id).map(|record| record.resource_version.clone());
        task.only_if(source, id, Expect::Unchanged(version))
    }

    /// A merge patch of annotations. `None` removes one.
    pub(super) fn annotate<'v>(&self, annotations: impl IntoIterator<Item = (Key, Option<&'v str>)>) -> Value {
        json!({"metadata": {"annotations": self.config.domain.entries(annotations)}})
    }

    /// Adds our own labels or annotations to a new object, beside its author's.
    pub(super) fn stamp<'v>(
        &self,
        object: &mut Value,
        field: &str,
        entries: impl IntoIterator<Item = (Key, Option<&'v str>)>,
    ) {
        for (key, value) in entries.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            object["metadata"][field][self.config.domain.key(key)] = value.into();
        }
    }

    pub(super) fn owned_by(&self, source: &Source, owner: &Record) -> Value {
        let kind = source.kind(self.config);
        json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": *owner.id.name, "uid": owner.uid}])
    }

    /// Gives a condition its times. The transition time moves only when the status does.
    pub(super) fn condition(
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
            last_transition_time: unchanged
                .map_or_else(|| to_api_time(self.now), |earlier| earlier.last_transition_time.clone()),
        }
    }
}
