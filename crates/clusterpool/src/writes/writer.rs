//! What every write may look up, and the pieces that they share.

use std::collections::{BTreeMap, BTreeSet};

use clusterpool_core::{Claim, Member, MonotonicTime, Policy, Time, Version, Wait, unstable::Write};
use serde_json::{Value, json};

use super::skip::{Built, Skip};
use crate::{
    Config,
    embed::DynMemberKind,
    inputs::{LastGood, PlannedSpec},
    k8s::{Id, Key},
    requests::{
        dispatch::Dispatcher,
        request::{Request, Verb},
        table::WriteTable,
        task::{Expect, Intent, Purpose, Task},
    },
    spec::{Compiled, KnownSpec},
    store::{ClaimRecord, Index, MemberRecord, PoolRecord, Record, Scope, Source},
};

pub(crate) struct Writer<'a> {
    pub index: &'a Index,
    pub dispatcher: &'a Dispatcher,
    pub config: &'a Config,
    pub scope: &'a Scope,
    pub members: Option<Source>,
    pub policy: &'a Policy,
    pub last_good: Option<&'a LastGood<'a>>,
    pub causes: &'a [(Wait, String)],
    pub power_reports: &'a BTreeMap<&'a str, clusterpool_core::unstable::PowerReport>,
    pub table: &'a WriteTable,
    pub planned: Option<&'a PlannedSpec>,
    /// The specs from which members that are being prepared were built.
    pub known_specs: Option<&'a BTreeMap<Version, KnownSpec>>,
    /// The UIDs of the claims that have been told that there is no such pool.
    pub turned_away: &'a BTreeSet<String>,
    /// The unsettled names that this pass has yet to use.
    pub names: std::slice::Iter<'a, String>,
    pub rng: &'a mut fastrand::Rng,
    pub now: Time,
    pub monotonic_now: MonotonicTime,
}

impl<'a> Writer<'a> {
    /// Holds a task back if it has failed lately, or if it would have to wait for an earlier request.
    pub fn unless_held(&self, task: Task) -> Built {
        let is_slow =
            |request: &Request| self.index.table(&request.source).is_some_and(|table| table.is_slow(&request.id));
        // A bind ends by showing the member. Until it has marked it, the claim may still be told that it waits.
        let would_repeat = |slow: &Task| {
            let is_marking = slow.steps.front().is_some_and(|step| step.purpose == Purpose::Marked);
            !is_marking
                && slow.subject.intent == Intent::Write(Write::Bind)
                && task.next_request().is_some_and(|request| slow.touches(&request.source, &request.id))
        };
        let why = if !self.table.retries.allows(&task.subject, self.monotonic_now) {
            "failed, and will be tried again"
        } else if task.steps.iter().any(|step| is_slow(&step.request))
            || self.dispatcher.slow(self.scope).any(|slow| slow.subject == task.subject || would_repeat(slow))
            || self.table.unconfirmed.all().any(|write| task.touches(&write.request.source, &write.request.id))
        {
            "is still in flight"
        } else if !self.dispatcher.has_room_for(self.scope, &task) {
            "waits behind others like it that have no answer"
        } else {
            return Ok(task);
        };
        Err(Skip::Waiting(format!("a write for {} {why}", task.subject.name)))
    }

    /// How many members, with their companions, may be held in memory for one pass.
    pub fn members_at_once(&self) -> usize {
        let specs = self.compiled().ok().into_iter().chain(self.last_good.map(|it| &**it.compiled));
        specs.map(|compiled| compiled.members_at_once).min().unwrap_or(usize::MAX)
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
        let kind = self.config.find_member_kind(&self.members()?.kind(self.config));
        kind.map(|kind| &**kind).ok_or_else(|| Skip::missing("the member kind"))
    }

    pub(super) fn members(&self) -> Built<Source> {
        self.members.clone().ok_or_else(|| Skip::missing("the member kind"))
    }

    pub fn member_id(&self, name: &str) -> Id {
        self.index.member_id(self.scope, name)
    }

    pub(super) fn member(&self, member: &Member) -> Built<(&'a Record, &'a MemberRecord)> {
        let record = self.index.get(&self.members()?, &self.member_id(&member.name));
        record.and_then(|record| Some((&**record, record.as_member()?))).ok_or_else(|| Skip::missing(&member.name))
    }

    pub(super) fn claim(&self, claim: &Claim) -> Built<(&'a Record, &'a ClaimRecord)> {
        let record = self.index.get(&Source::Claims, &self.scope.claim_id(&claim.name));
        record.and_then(|record| Some((&**record, record.as_claim()?))).ok_or_else(|| Skip::missing(&claim.name))
    }

    pub(super) fn on_member(&self, member: &Member, verb: Verb) -> Built<Request> {
        Ok(Request::on(self.members()?, self.member(member)?.0, verb))
    }

    /// Makes a task wait for a live read that shows the named object just as the index does.
    pub(super) fn if_unchanged(&self, task: Task, source: Source, name: &str) -> Task {
        let id = if source == Source::Claims { self.scope.claim_id(name) } else { self.member_id(name) };
        let version = self.index.get(&source, &id).map(|record| record.resource_version.clone());
        task.only_if(source, id, Expect::Unchanged(version))
    }

    /// Makes a task wait for a live read that shows no claim of this name, or the one that the index has.
    pub(super) fn if_no_other_claim(&self, task: Task, name: &str) -> Task {
        let id = self.scope.claim_id(name);
        let uid = self.index.get(&Source::Claims, &id).map(|record| record.uid.clone());
        task.only_if(Source::Claims, id, Expect::Uid(uid))
    }

    /// A merge patch of annotations. `None` removes one.
    pub(super) fn annotate<'v>(&self, annotations: impl IntoIterator<Item = (Key, Option<&'v str>)>) -> Value {
        json!({"metadata": {"annotations": self.config.domain.entries(annotations)}})
    }

    pub(super) fn stamp<'v>(
        &self,
        object: &mut Value,
        field: &str,
        entries: impl IntoIterator<Item = (Key, Option<&'v str>)>,
    ) {
        self.config.domain.stamp(object, field, entries);
    }

    /// Makes a new companion, grant or rule the pool's.
    pub(super) fn stamp_made_for(&self, object: &mut Value, pool: &str) {
        self.stamp(object, "labels", [(Key::MADE_FOR, Some(pool))]);
        self.stamp(object, "annotations", [(Key::POOL_KIND, Some(self.config.pool_kind_name()))]);
    }

    /// For a dry run, which needs a namespace that exists.
    pub(super) fn move_beside_pool(&self, object: &mut Value) {
        object["metadata"]["namespace"] = (**self.scope.namespace()).into();
    }

    pub(super) fn owned_by(&self, source: &Source, owner: &Record) -> Value {
        let kind = source.kind(self.config);
        json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": *owner.id.name, "uid": owner.uid}])
    }
}
