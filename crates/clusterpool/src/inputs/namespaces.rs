//! What `plan` needs to know of members that have their own namespaces.

use std::collections::BTreeSet;

use super::pool::PlanInputs;
use crate::{
    Config,
    k8s::{Id, Kind},
    spec::Compiled,
    store::{Body, Index, PoolRecord, Scope, Source},
};

impl<'a> PlanInputs<'a> {
    /// No member is built until every object to copy is there, and may be copied.
    pub(super) fn read_objects_to_copy(&mut self, index: &Index, pool: &Id, compiled: &Compiled) {
        for (kind, name) in &compiled.copies {
            let source = Source::Dependency(kind.clone(), pool.sibling(name));
            let found = index.get(&source, &pool.sibling(name)).map(|record| &record.body);
            let problem = |what: &str| format!("memberNamespace.copy: {kind} {name} {what}");
            match (self.rely_on(index, source), found) {
                (true, Some(Body::Dependency(found))) => {
                    let refusal = found.digest_to_copy.as_ref().and_then(|digest| digest.as_ref().err());
                    self.policy.problems.extend(refusal.map(|refusal| problem(refusal)));
                }
                (true, None) => {
                    self.missing.push(problem("is missing"));
                    self.policy.problems.push(problem("is missing"));
                }
                _ => {}
            }
        }
    }

    /// Returns false if the pool's members are in namespaces that can't be seen.
    pub(super) fn watch_namespaces(
        &mut self,
        index: &Index,
        config: &Config,
        scope: &Scope,
        pool: &PoolRecord,
    ) -> bool {
        if !pool.has_member_namespaces() && !has_namespaces_left(index, config, scope) {
            return true;
        }
        if !config.makes_namespaces() {
            return false;
        }
        for source in [Source::Companions(Kind::secret()), Source::Companions(Kind::config_map())] {
            if !self.sources.contains(&source) {
                self.rely_on(index, source);
            }
        }
        if config.claims.exists() {
            self.rely_on(index, Source::Copies);
        }
        self.rely_on(index, Source::MemberNamespaces)
    }

    pub(super) fn read_namespaces(&mut self, index: &'a Index, scope: &'a Scope, members: &Source) {
        if !self.sources.contains(&Source::MemberNamespaces) {
            return;
        }
        let (pool, namespaces) = (scope.pool().and_then(|id| index.pool(id)), &mut self.observed.namespaces);
        for record in index.group(&Source::MemberNamespaces, scope) {
            let Some(stored) = record.as_member_namespace() else { continue };
            namespaces.all.push(&stored.namespace);
            if pool.is_some_and(|pool| !index.outdated_copies(pool, record).is_empty()) {
                namespaces.with_outdated_copies.push(&stored.namespace);
            }
        }

        for record in index.group(members, scope) {
            let Some(namespace) = record.as_member().and_then(|stored| stored.own_namespace.as_ref()) else { continue };
            match index.accepted_member(record) {
                None => namespaces.disowned_members.push(&record.id.name),
                Some(stored) if stored.member.mark.as_ref().is_some_and(|mark| !mark.external) => {
                    self.sources.push(Source::Originals(namespace.clone()));
                }
                Some(_) => {}
            }
        }

        // A member of an earlier version may need a copy that the pool no longer lists.
        let copies = index.companions(scope).filter(|(_, it)| it.as_companion().is_some_and(|it| it.copied.is_some()));
        let originals: BTreeSet<_> = copies.map(|(source, copy)| (source, &copy.id.name)).collect();
        for (source, name) in originals {
            if let Source::Companions(kind) = source {
                self.sources.push(Source::Dependency(kind.clone(), scope.id_of(name)));
            }
        }
    }
}

/// For a pool that is gone, or whose spec can't be read or has lost the field.
pub(super) fn has_namespaces_left(index: &Index, config: &Config, scope: &Scope) -> bool {
    let mut members = index.member_sources().flat_map(|source| index.group(source, scope));
    config.makes_namespaces()
        && (index.group(&Source::MemberNamespaces, scope).next().is_some()
            || members.any(|record| record.id.namespace != *scope.namespace()))
}
