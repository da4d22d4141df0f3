//! Where a pool's members are, and what is in the namespaces that were made for them.

use std::sync::Arc;

use clusterpool_core::Member;

use super::{Body, Index, MemberRecord, PoolRecord, Record, Scope, Source};
use crate::k8s::{Id, Kind, names::member_namespace};

impl PoolRecord {
    pub fn has_member_namespaces(&self) -> bool {
        self.compiled.as_ref().is_ok_and(|compiled| compiled.spec.member_namespace.is_some())
    }
}

/// A pool that gives each member a namespace counts an object in its own namespace only if this holds.
pub(crate) fn has_more_than_the_pool_label(member: &Member) -> bool {
    member.version.is_some() || member.mark.is_some()
}

/// A copy in a member's namespace that is missing, or differs from its original.
pub(crate) struct OutdatedCopy<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub copy: Option<&'a Record>,
}

impl Index {
    /// Where the pool's member of this name is, or would be.
    pub fn member_id(&self, pool: &Scope, member: &str) -> Id {
        let beside_pool = pool.id_of(member);
        let exists = |id: &Id| {
            self.member_sources().filter_map(|source| self.get(source, id)).any(|record| record.scope == *pool)
        };
        if (self.table(&Source::MemberNamespaces).is_none() && !self.is_partial) || exists(&beside_pool) {
            return beside_pool;
        }
        let apart = Id::new(&member_namespace(pool.namespace(), member), member);
        let is_apart = self.has_member_namespaces(pool) || exists(&apart) || self.namespace_for(pool, member).is_some();
        if is_apart { apart } else { beside_pool }
    }

    fn has_member_namespaces(&self, pool: &Scope) -> bool {
        pool.pool().and_then(|id| self.pool(id)).is_some_and(PoolRecord::has_member_namespaces)
    }

    /// The namespace that the pool made for a member of this name.
    pub fn namespace_for(&self, pool: &Scope, member: &str) -> Option<&Arc<Record>> {
        self.table(&Source::MemberNamespaces)?;
        self.namespace_of_pool(pool, &member_namespace(pool.namespace(), member))
    }

    pub fn namespace_of_pool(&self, pool: &Scope, name: &str) -> Option<&Arc<Record>> {
        self.get(&Source::MemberNamespaces, &Id::new("", name)).filter(|record| record.scope == *pool)
    }

    /// The object as a member, if its pool accepts it as one. Labels alone can't put a cluster into a pool whose members
    /// have their own namespaces, or anyone who could write to any namespace could hand a cluster to its claims.
    pub fn accepted_member<'a>(&self, record: &'a Record) -> Option<&'a MemberRecord> {
        let stored = record.as_member()?;
        let is_accepted = match &stored.own_namespace {
            Some(namespace) => self.is_partial || self.namespace_of_pool(&record.scope, namespace).is_some(),
            None if has_more_than_the_pool_label(&stored.member) => true,
            None => !self.has_member_namespaces(&record.scope),
        };
        is_accepted.then_some(stored)
    }

    pub fn members_of<'a>(&'a self, source: &Source, pool: &Scope) -> impl Iterator<Item = &'a MemberRecord> + use<'a> {
        self.group(source, pool).filter_map(|record| self.accepted_member(record))
    }

    /// Of the copies that the pool lists, and of those that the namespace has from an earlier list.
    pub fn outdated_copies<'a>(&'a self, pool: &'a PoolRecord, namespace: &Record) -> Vec<OutdatedCopy<'a>> {
        let mut outdated = Vec::new();
        for kind in [Kind::secret(), Kind::config_map()] {
            let copies = Source::Companions(kind.clone());
            let Some(table) = self.table(&copies).filter(|_| self.failure(&copies).is_none()) else { continue };
            let listed = pool.compiled.iter().flat_map(|compiled| &compiled.copies).filter(|(of, _)| *of == kind);
            let missing = listed.filter(|(_, name)| table.get(&Id::new(&namespace.id.name, name)).is_none());
            let present = table.in_namespace(&namespace.id.name).filter_map(|record| {
                let content = record.as_companion()?.copied.as_ref()?;
                Some((&*record.id.name, Some(&**record), Some(&content.digest)))
            });
            for (name, copy, digest) in missing.map(|(_, name)| (name.as_str(), None, None)).chain(present) {
                let original = self.digest_to_copy(&kind, &namespace.scope.id_of(name));
                if original.is_some() && original != digest {
                    outdated.push(OutdatedCopy { kind: kind.clone(), name, copy });
                }
            }
        }
        outdated
    }

    /// Unset if the object is missing or may not be copied. Its copies then stay as they are.
    fn digest_to_copy(&self, kind: &Kind, id: &Id) -> Option<&Arc<str>> {
        match &self.get(&Source::Dependency(kind.clone(), id.clone()), id)?.body {
            Body::Dependency(dependency) => dependency.digest_to_copy.as_ref()?.as_ref().ok(),
            _ => None,
        }
    }
}
