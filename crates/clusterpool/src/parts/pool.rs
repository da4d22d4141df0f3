//! One reconcile of one pool: what to plan on, and the body of each write.

use std::sync::{Arc, Mutex};

use clusterpool_core::{Action, Binding, Claim, Member, Observed, Plan, Policy, Time, unstable::Fallback};
use kube::api::{DeleteParams, Preconditions};
use serde::Serialize;
use serde_json::{Value, json};

use super::shared::{Parts, Shared, lock};
use crate::{
    Config, MemberContext, ObjectError, PoolKind,
    api::OnFailure,
    embed::DynMemberKind,
    engine::Report,
    inputs::{PlanInputs, PoolMemory},
    k8s::{Id, names::random_member_name},
    requests::task::Purpose,
    spec::Compiled,
    store::{Index, Record, Scope, Source},
    writes::{
        add_demand_history, mark_patch, member_selector, new_member, pool_status, record_member,
        with_foreign_conditions,
    },
};

/// A pool and its members, as one reconcile read them. Every patch is a JSON merge patch.
pub struct Pool<'a> {
    config: &'a Config,
    shared: &'a Mutex<Shared>,
    id: Id,
    index: Arc<Index>,
    scope: Scope,
    members: Option<Source>,
    policy: Policy,
    memory: PoolMemory,
    now: Time,
}

impl std::fmt::Debug for Pool<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pool({})", self.id)
    }
}

impl<P: PoolKind + Serialize> Parts<P> {
    /// Reads a pool, and all its members. Objects that belong to no pool, or to another, are passed over.
    ///
    /// A spec that can't be used is no error: the plan then says `Valid=False`. So it does for member namespaces, shared limits,
    /// `hibernateAfter`, companions,
    /// dependencies, an inventory, addons, checks, teams and alerts, which only the controller serves. Nor does a
    /// plan made here ever build from the last good version.
    ///
    /// # Errors
    /// If an object's metadata can't be read, or its kind is not in the configuration.
    pub fn read(&self, pool: &P, members: &[impl Serialize], now: Time) -> Result<Pool<'_>, ObjectError> {
        let (id, index) = self.index(pool, members, now)?;
        let scope = Scope::Pool(id.clone());
        let PlanInputs { mut policy, members, .. } = PlanInputs::new(&index, &self.config, &scope);
        if let Some(compiled) = index.pool(&id).and_then(|pool| pool.compiled.as_ref().ok())
            && let spec = &compiled.spec
            && !(spec.companions.is_empty()
                && spec.depends_on.is_empty()
                && compiled.work_left.is_empty()
                && spec.claims_from.is_empty()
                && spec.claim_labels.is_empty()
                && spec.inventory.is_empty()
                && spec.member_namespace.is_none()
                && spec.shared_limit.is_none()
                && spec.hibernate_after.is_none()
                && spec.alerts.is_none()
                && spec.rollout.as_ref().is_none_or(|rollout| rollout.on_failure != Some(OnFailure::UseLastGood)))
        {
            policy.problems = vec![
                "memberNamespace, sharedLimit, hibernateAfter, companions, dependsOn, inventory, addons, checks, claimsFrom, claimLabels, alerts and UseLastGood need clusterpool's own controller".into(),
            ];
        }
        (policy.fallback, policy.shared_limit) = (Fallback::Unsupported, None);
        (policy.can_sleep, policy.hibernate_after) = (false, None);
        let mut shared = lock(&self.shared);
        let memory = &mut shared.pools.entry(id.clone()).or_default().memory;
        memory.follow(&index, &scope, &policy, now);
        Ok(Pool {
            config: &self.config,
            shared: &self.shared,
            id,
            index,
            scope,
            members,
            policy,
            memory: memory.clone(),
            now,
        })
    }
}

impl Pool<'_> {
    /// What the pool asks for.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Its members and memory, with your claims on it. Give each claim that has one its [`Binding`].
    pub fn observed<'a>(&'a self, claims: &'a [Claim]) -> Observed<'a> {
        let mut observed = PlanInputs::new(&self.index, self.config, &self.scope).observed;
        observed.claims = claims.iter().collect();
        self.memory.add_to(&mut observed);
        observed
    }

    /// The object to create for an [`Action::Create`].
    ///
    /// # Errors
    /// If the kind's `build` fails.
    pub fn new_member(&self) -> Result<Value, ObjectError> {
        let name = random_member_name(&self.id.name, &mut fastrand::Rng::new());
        let context = MemberContext {
            version: Some(&self.policy.version),
            ..MemberContext::new(&self.id.namespace, &self.id.name, &name)
        };
        new_member(self.config, self.compiled()?, (&self.id.namespace, &self.policy.uid), self.kind()?, &context)
            .map_err(ObjectError)
    }

    /// The patch of the member for an [`Action::Bind`] or [`Action::Restore`], and what to store on the claim after it.
    ///
    /// # Errors
    /// If the member is not one of this reconcile's, or the kind's `bind_patch` fails.
    pub fn bind(&self, member: &Member, claim: &Claim) -> Result<(Value, Binding), ObjectError> {
        let (record, binding) = (self.record(member)?, Binding::new(&self.policy, member, claim, self.now));
        let context = MemberContext::of(&self.id.namespace, &self.id.name, member);
        let own = match member.mark {
            None => (self.kind()?.bind_patch)(&binding, &context).map_err(ObjectError)?,
            Some(_) => None,
        };
        let patch = mark_patch(self.config, &binding.mark(), &record.uid, own).map_err(ObjectError)?;
        Ok((only_if_unchanged(patch, record), binding))
    }

    /// The patch of the member for an [`Action::Resume`], if `awake`, or an [`Action::Hibernate`].
    ///
    /// # Errors
    /// If the member is not one of this reconcile's, or its kind can't sleep.
    pub fn power(&self, member: &Member, awake: bool) -> Result<Value, ObjectError> {
        let patch = self.kind()?.power_patch(&self.compiled()?.spec.template, awake).map_err(ObjectError)?;
        Ok(only_if_unchanged(patch, self.record(member)?))
    }

    /// The members of the plan's [`Action::RecordReady`], by name, each with its patch. Only a
    /// member that has been ready counts as available in a rollout, and only one that recorded its UID is known
    /// for what it is after a restore.
    pub fn proofs(&self) -> Vec<(&str, Value)> {
        let records = self.members.iter().flat_map(|source| self.index.group(source, &self.scope));
        let mut patches = Vec::new();
        for record in records {
            if let Some(stored) = record.as_member().filter(|stored| self.policy.needs_record(&stored.member)) {
                let patch = record_member(self.config, self.compiled().ok(), &record.uid, stored);
                patches.push((&*record.id.name, only_if_unchanged(patch, record)));
            }
        }
        patches
    }

    /// The parameters for an [`Action::Delete`].
    ///
    /// # Errors
    /// If the member is not one of this reconcile's.
    pub fn delete(&self, member: &Member) -> Result<DeleteParams, ObjectError> {
        let Record { uid, resource_version, .. } = self.record(member)?;
        let preconditions =
            Preconditions { uid: Some(uid.to_string()), resource_version: Some(resource_version.to_string()) };
        Ok(DeleteParams::background().preconditions(preconditions))
    }

    /// Sets the pool's gauges, and returns the patch of its status if that has changed. Call it for every plan.
    pub fn report(&self, plan: &Plan<'_>) -> Option<Value> {
        let mut shared = lock(self.shared);
        shared.metrics.planned(&self.id, &Report::of(plan, true, self.policy.visibility));
        let record = self.index.get(&Source::Pools, &self.id)?;
        let pool = record.as_pool()?;
        shared.pools.entry(self.id.clone()).or_default().memory.remember(
            pool,
            plan.memory.clone(),
            plan.demand.clone(),
        );
        let selector = member_selector(self.config, &self.id.name);
        let mut status = pool_status(selector, plan, &self.policy, &pool.status, pool.generation, self.now);
        let has_changed = status != pool.status;
        add_demand_history(&mut status, &pool.status, plan);
        let sent = with_foreign_conditions(&status, &pool.foreign_conditions).ok()?;
        has_changed.then(|| only_if_unchanged(json!({"status": sent}), record))
    }

    /// Counts an action that has worked. This is what feeds the counter of stale deletions.
    pub fn count(&self, action: &Action<'_>) {
        let purpose = match action {
            Action::Create { .. } => Purpose::Created,
            Action::Delete { reason, .. } => Purpose::Deleted { reason: *reason, cause: None, holder: None },
            Action::Bind { member, claim, .. } if claim.in_status.is_none() => Purpose::Bound {
                holder: None,
                member: member.name.as_str().into(),
                waiting_since: claim.created,
                member_ready_since: member.proven_at,
            },
            _ => return,
        };
        let shared = lock(self.shared);
        shared.metrics.start(&self.id);
        shared.metrics.count(&self.id, &purpose);
    }

    fn compiled(&self) -> Result<&Compiled, ObjectError> {
        let compiled = self.index.pool(&self.id).and_then(|pool| pool.compiled.as_deref().ok());
        compiled.ok_or_else(|| ObjectError("the pool's spec can't be read".into()))
    }

    fn kind(&self) -> Result<&DynMemberKind, ObjectError> {
        let kind = self.members.as_ref().and_then(|source| self.config.find_member_kind(&source.kind(self.config)));
        kind.map(Arc::as_ref).ok_or_else(|| ObjectError("the pool's member kind is not known".into()))
    }

    fn record(&self, member: &Member) -> Result<&Record, ObjectError> {
        let record = self.members.as_ref().and_then(|source| self.index.get(source, &self.id.sibling(&member.name)));
        record.map(Arc::as_ref).ok_or_else(|| ObjectError(format!("{} was not read with this pool", member.name)))
    }
}

fn only_if_unchanged(mut patch: Value, record: &Record) -> Value {
    patch["metadata"]["uid"] = (*record.uid).into();
    patch["metadata"]["resourceVersion"] = (*record.resource_version).into();
    patch
}
