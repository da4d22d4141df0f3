//! Gathers what `plan` needs for one pool.

use std::collections::BTreeMap;

use clusterpool_core::{Claim, Grant, Member, Observed, Policy, Refusal, Scope as Visibility, Version};

use super::Index;
use crate::{
    Config,
    cache::{Body, PoolRecord, Scope, Source},
    k8s::{Id, Key, Kind},
    spec::{Compiled, Needed, Tracked, allows_companion_kind},
};

#[derive(Debug)]
pub(crate) struct PlanInputs<'a> {
    pub policy: Policy,
    pub tracked: Vec<Tracked>,
    /// Every watch that the pool relies on. Plan only when none of them is still listing.
    pub sources: Vec<Source>,
    observed: Observed<'a>,
    grants: Vec<Grant>,
}

impl<'a> PlanInputs<'a> {
    /// For a pool, which need not exist, or for the claims of a namespace that no pool will take.
    pub fn new(index: &'a Index, config: &Config, scope: &'a Scope) -> Self {
        let claims = index.group(&Source::Claims, scope).filter(|record| record.scope == *scope);
        let mut inputs = Self {
            policy: Policy::new(0, ""),
            tracked: Vec::new(),
            sources: Vec::new(),
            observed: Observed::new([], claims.filter_map(|record| Some(&record.as_claim()?.claim))),
            grants: Vec::new(),
        };
        let Some((id, pool)) = scope.pool().and_then(|id| Some((id, index.pool(id)?))) else {
            inputs.policy.scope = Visibility::NoPool;
            return inputs;
        };
        match &pool.compiled {
            Ok(compiled) => inputs.read_spec(index, config, id, pool, compiled),
            Err(problem) => {
                inputs.policy.version = last_version(pool);
                inputs.policy.scope = Visibility::Claims;
                inputs.policy.problems.push(problem.clone());
            }
        }
        inputs.policy.deleting = pool.deleting;
        inputs.observed.memory = pool.memory();
        let retained = pool.status.retained_kinds.iter().filter_map(|kind| kind.rsplit_once('/'));
        let retained = retained.map(|(api_version, kind)| Kind::new(api_version, kind));
        inputs.sources.extend(retained.filter(|kind| allows_companion_kind(config, kind)).map(Source::Companions));
        inputs.read_members(index, scope, pool);
        inputs
    }

    /// Hands over what was observed. Call it once: a pool of thousands is not worth copying.
    pub fn observed<'s>(&'s mut self, refusal: Option<&'s Refusal>) -> (&'s Policy, Observed<'s>) {
        let mut observed: Observed<'s> = std::mem::take(&mut self.observed);
        observed.grants = self.grants.iter().collect();
        observed.refusal = refusal;
        (&self.policy, observed)
    }

    /// Notes that the pool needs this watch, and its failure if it has failed. Returns whether it is sound.
    fn rely_on(&mut self, index: &Index, source: Source) -> bool {
        let failure = index.failure(&source);
        self.policy.problems.extend(failure.map(|failure| failure.message.clone()));
        self.sources.push(source);
        failure.is_none()
    }

    fn read_spec(&mut self, index: &Index, config: &Config, id: &Id, pool: &PoolRecord, compiled: &Compiled) {
        self.policy = compiled.policy.clone();
        self.policy.deferred_by = pool.deferred.then(|| format!("{} {}", config.pool_kind.name(), id.name));
        for Needed { kind, name, is_tracked } in &compiled.dependencies {
            let source = Source::Dependency(kind.clone(), id.sibling(name));
            let found = index.get(&source, &id.sibling(name)).map(|record| &record.body);
            match (self.rely_on(index, source), found) {
                (true, Some(Body::Dependency(dependency))) if *is_tracked => {
                    if dependency.deferred {
                        self.policy.deferred_by.get_or_insert_with(|| format!("{kind} {name}"));
                    }
                    match &dependency.content_digest {
                        Some(digest) => self.tracked.push(Tracked {
                            kind: kind.clone(),
                            name: name.clone(),
                            content_digest: digest.clone(),
                        }),
                        None => self.policy.problems.push(format!(
                            "dependsOn: {kind} {name} needs the label {}=true before its content is tracked",
                            config.domain.key(Key::TRACK)
                        )),
                    }
                }
                (true, None) => self.policy.problems.push(format!("dependsOn: {kind} {name} is missing")),
                _ => {}
            }
        }
        // While a tracked dependency is away, the version stays as it was.
        let is_whole =
            self.tracked.len() == compiled.spec.depends_on.iter().filter(|needed| needed.track_content).count();
        self.policy.version = if is_whole { compiled.version(&self.tracked) } else { last_version(pool) };
        for kind in &compiled.companion_kinds {
            self.rely_on(index, Source::Companions(kind.clone()));
        }
    }

    fn read_members(&mut self, index: &'a Index, scope: &'a Scope, pool: &PoolRecord) {
        let source = match pool.member_source() {
            Some(source) if self.rely_on(index, source.clone()) => source,
            _ => return self.policy.scope = Visibility::PendingClaims,
        };

        let records = index.table(&source).map(|table| table.group(scope));
        self.observed.members.reserve(records.as_ref().map_or(0, ExactSizeIterator::len));
        for record in records.into_iter().flatten().filter_map(|record| record.as_member()) {
            self.observed.members.push(&record.member);
            self.observed.moved_claims.extend(moved_claim(index, scope, &record.member));
        }
        let companions = index.companions(scope).filter_map(|(_, record)| record.as_companion());
        self.observed.companions = companions.map(|record| &record.companion).collect();
        // Trouble with these watches concerns only claims with subjects, and is reported on them.
        self.sources.extend([Source::Roles, Source::RoleBindings]);
        self.read_grants(index, scope, &source);
    }

    fn read_grants(&mut self, index: &Index, scope: &Scope, members: &Source) {
        let mut grants = BTreeMap::new();
        for binding in index.group(&Source::RoleBindings, scope).filter_map(|record| record.as_grant()) {
            grants.insert(&binding.grant.claim_uid, binding.grant.clone());
        }
        for role in index.group(&Source::Roles, scope).filter_map(|record| record.as_grant()) {
            let secret = || {
                let claim = &index.get(&Source::Claims, &scope.id_of(&role.grant.claim))?.as_claim()?.claim;
                let member = index.get(members, &scope.id_of(&claim.pairing()?.member))?.as_member()?;
                Some(&member.kubeconfig.as_ref()?.name)
            };
            let is_current = role.secret.is_some() && role.secret.as_ref() == secret();
            let grant = grants.entry(&role.grant.claim_uid).and_modify(|grant| grant.complete = is_current);
            grant.or_insert_with(|| role.grant.clone());
        }
        self.grants = grants.into_values().collect();
    }
}

fn last_version(pool: &PoolRecord) -> Version {
    pool.status.version.as_deref().unwrap_or_default().into()
}

fn moved_claim<'a>(index: &'a Index, pool: &Scope, member: &Member) -> Option<&'a Claim> {
    let record = index.get(&Source::Claims, &pool.id_of(&member.mark.as_ref()?.claim))?;
    record.as_claim().filter(|_| record.scope != *pool).map(|record| &record.claim)
}
