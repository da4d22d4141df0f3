//! Plans pools from objects in hand, with no API server.

mod samples;

use std::{collections::BTreeMap, sync::Arc};

use clusterpool_core::{Member, Observed, Policy, Time, unstable::Needs};
use serde_json::Value;

use crate::{
    Config,
    inputs::{PlanInputs, PoolMemory, Routing},
    k8s::{Id, Kind, Raw, drop_nulls, names::member_namespace},
    store::{Body, Index, Reader, Record, Scope, Source},
};

/// An object that can't be read or made.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ObjectError(pub(crate) String);

/// A set of objects, read just as the controller reads them.
///
/// ```
/// use clusterpool::{Config, Snapshot, core};
///
/// let now = core::Time::UNIX_EPOCH;
/// let mut snapshot = Snapshot::new(Config::default(), now);
/// snapshot.insert(serde_json::json!({
///     "apiVersion": "clusterpool.rs/v1alpha1", "kind": "ClusterPool",
///     "metadata": {"namespace": "team", "name": "ci"},
///     "spec": {"size": 2, "template": {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster"}},
/// }))?;
///
/// let creates = snapshot.map_pools(|pool| core::plan(pool.policy, &pool.observed, now).actions.len());
/// assert_eq!(creates, [2]);
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
pub struct Snapshot {
    index: Index,
    reader: Reader,
    now: Time,
}

/// One pool of a [`Snapshot`], ready for [`plan`](clusterpool_core::plan()).
#[derive(Debug)]
#[non_exhaustive]
pub struct PoolView<'a> {
    /// The pool's namespace.
    pub namespace: &'a str,
    /// The pool's name.
    pub name: &'a str,
    /// What it asks for.
    pub policy: &'a Policy,
    /// Its members, claims and companions.
    pub observed: Observed<'a>,
    /// What its version is the hash of.
    pub version_inputs: Value,
    /// Those of the policy's problems that say only that an object is not in the snapshot.
    pub missing: Vec<String>,
}

impl PoolView<'_> {
    /// The namespace that one of its members is in.
    pub fn namespace_of(&self, member: &Member) -> String {
        if member.has_own_namespace { member_namespace(self.namespace, &member.name) } else { self.namespace.into() }
    }
}

impl Snapshot {
    /// An empty snapshot. Objects with no creation time are taken to be made at `now`.
    pub fn new(config: Config, now: Time) -> Self {
        let mut index = Index::default();
        index.is_partial = true;
        Self { index, reader: Reader::new(Arc::new(config), false), now }
    }

    /// Adds an object, in place of any earlier one of its kind and name. Kinds that no pool can use are passed over.
    ///
    /// # Errors
    /// If a pool, a claim or any object's metadata can't be read. The error names the field.
    pub fn insert(&mut self, mut object: Value) -> Result<(), ObjectError> {
        let Some(kind) = Kind::of(&object) else { return Err(ObjectError("it needs an apiVersion and a kind".into())) };
        let text = |field| object["metadata"][field].as_str().unwrap_or_default();
        // Tools give every object a namespace, though a Namespace has none.
        let is_namespace = kind == Source::Namespaces.kind(&self.reader.config);
        let id = Id::new(if is_namespace { "" } else { text("namespace") }, text("name"));
        let sources = self.sources(&kind, &id)?;
        if sources.is_empty() {
            return Ok(());
        }
        drop_nulls(&mut object);
        let raw = Raw::from_value(&object).map_err(|error| ObjectError(error.to_string()))?;
        for source in sources {
            let record = self.reader.read(&source, &raw, None, self.now);
            let problem = match record.as_ref().map(|record| &record.body) {
                Some(Body::Pool(_) | Body::Claim(_) | Body::Member(_)) if id.name.is_empty() => {
                    Some("metadata.name is missing".to_owned())
                }
                Some(Body::Pool(pool)) => pool.compiled.as_ref().err().cloned(),
                Some(Body::Claim(claim)) => claim.claim.problem.clone(),
                _ => None,
            };
            if let Some(problem) = problem {
                return Err(ObjectError(problem));
            }
            self.index.open(source).show(&id, record.map(Arc::new));
        }
        Ok(())
    }

    /// Every part that an object of this kind could play.
    fn sources(&self, kind: &Kind, id: &Id) -> Result<Vec<Source>, ObjectError> {
        let config = &self.reader.config;
        let members = config.find_member_kind(kind).map(|member_kind| Source::Members(member_kind.kind.clone()));
        let mut sources = vec![
            Source::Pools,
            Source::Claims,
            Source::Roles,
            Source::RoleBindings,
            Source::Namespaces,
            Source::MemberNamespaces,
            Source::Copies,
        ];
        sources.extend(members);
        sources.retain(|source| *source != Source::Claims || config.claims.exists());
        sources.retain(|source| source.kind(config).is_same_resource(kind));
        // Passing over it would plan as if the object were gone.
        if let Some(supported) = sources.iter().map(|source| source.kind(config)).find(|supported| supported != kind) {
            return Err(ObjectError(format!("{kind} is supported only as {}", supported.api_version())));
        }
        let name = kind.to_string();
        let may_be_made = config.companion_kinds.contains(&name) || (config.member_namespaces && kind.holds_data());
        sources.extend(may_be_made.then(|| Source::Companions(kind.clone())));
        let may_be_needed = config.dependency_kinds.contains(&name) || kind.holds_data();
        sources.extend(may_be_needed.then(|| Source::Dependency(kind.clone(), id.clone())));
        Ok(sources)
    }

    /// Gives claims with selectors to pools, as a controller first would, then visits each pool in order of name.
    pub fn map_pools<T>(&mut self, mut visit: impl FnMut(PoolView<'_>) -> T) -> Vec<T> {
        self.route_claims();
        // A pool that shares a limit is planned from what the others need.
        let mut needs = BTreeMap::new();
        let shares = |scope: &&Scope| scope.pool().and_then(|id| self.index.pool(id)?.shared_limit()).is_some();
        for scope in self.index.scopes(&Source::Pools).filter(shares) {
            let planned = self.visit(scope, &BTreeMap::new(), |pool| {
                clusterpool_core::plan(pool.policy, &pool.observed, self.now).needs
            });
            needs.extend(planned.flatten().map(|needs| (scope, needs)));
        }
        self.index.scopes(&Source::Pools).filter_map(|scope| self.visit(scope, &needs, &mut visit)).collect()
    }

    fn visit<T>(
        &self,
        scope: &Scope,
        needs: &BTreeMap<&Scope, Needs>,
        visit: impl FnOnce(PoolView<'_>) -> T,
    ) -> Option<T> {
        let id = scope.pool()?;
        let mut inputs = PlanInputs::new(&self.index, &self.reader.config, scope);
        inputs.add_needs(&self.index, scope, |other| needs.get(other));
        let PlanInputs { policy, mut observed, tracked, missing, .. } = inputs;
        let compiled = self.index.pool(id).and_then(|pool| pool.compiled.as_ref().ok());
        let version_inputs = compiled.map(|spec| spec.inputs(&tracked).document().clone()).unwrap_or_default();
        // No Secret is here to compare with its copy, so the claim's status is taken at its word.
        let claims = self.index.claims_in(scope).filter_map(|record| record.as_claim());
        let needing_copy = claims.filter(|it| it.claim.is_cross_namespace || it.status.member_namespace.is_some());
        let with_copy = needing_copy.filter(|it| it.status.kubeconfig_secret_ref.is_some());
        observed.claims_with_access.extend(with_copy.map(|it| it.claim.uid.as_str()));
        let mut memory = PoolMemory::default();
        memory.follow(&self.index, scope, &policy, self.now);
        memory.add_to(&mut observed);
        Some(visit(PoolView {
            namespace: &id.namespace,
            name: &id.name,
            policy: &policy,
            observed,
            version_inputs,
            missing,
        }))
    }

    fn route_claims(&mut self) {
        let namespaces = self.index.scopes(&Source::Claims).filter(|scope| matches!(scope, Scope::Namespace(_)));
        let mut rerouted: Vec<(Record, _)> = Vec::new();
        for scope in namespaces {
            for (claim, pool) in
                Routing::new(&self.index, &self.reader.config, scope.namespace(), &(), &|_| false, self.now).moves
            {
                let record = self.index.get(&Source::Claims, &scope.claim_id(&claim.name));
                rerouted.extend(record.map(|record| ((**record).clone(), pool)));
            }
        }
        for (mut record, pool) in rerouted {
            record.scope = match &pool {
                Some(pool) => Scope::Pool(record.scope.id_of(pool)),
                None => Scope::Namespace(record.scope.namespace().clone()),
            };
            if let Body::Claim(claim) = &mut record.body {
                claim.pool = pool;
            }
            self.index.open(Source::Claims).show(&record.id.clone(), Some(Arc::new(record)));
        }
    }
}
