//! Which pools admit which claims from other namespaces, and what has been made for those claims.

use std::sync::Arc;

use kube::core::SelectorExt;

use super::{Body, ClaimRecord, Index, MemberRecord, PoolRecord, Record, Scope, Source, copy_of, grant_name};
use crate::{k8s::Id, spec::ClaimsFromRule};

impl PoolRecord {
    pub fn claims_from(&self) -> &[ClaimsFromRule] {
        self.compiled.as_ref().map_or(&[], |compiled| &compiled.claims_from)
    }
}

impl Index {
    /// The first entry that matches. While labels that an entry asks about are unknown, no later one applies.
    pub fn rule_for<'p>(&self, pool: &'p PoolRecord, team: &str) -> Option<&'p ClaimsFromRule> {
        let reads_labels =
            pool.claims_from().iter().any(ClaimsFromRule::reads_labels) && self.failure(&Source::Namespaces).is_none();
        let labels = reads_labels.then(|| self.get(&Source::Namespaces, &Id::new("", team))).flatten();
        let labels =
            labels.and_then(|record| if let Body::Namespace(labels) = &record.body { Some(labels) } else { None });
        let mut answers = pool.claims_from().iter().map_while(|rule| Some((rule, rule.matches(team, labels)?)));
        answers.find_map(|(rule, matches)| matches.then_some(rule))
    }

    /// The pool's members that are marked for the team's claims.
    pub fn held_by<'a>(&'a self, pool: &'a Scope, team: &str) -> impl Iterator<Item = &'a MemberRecord> + use<'a> {
        let team_scope = pool.team_scope(team);
        let records = self.member_sources().flat_map(move |source| self.group(source, &team_scope));
        records.filter(move |record| record.scope == *pool).filter_map(|record| self.accepted_member(record))
    }

    /// Whether the pool that a cross-namespace claim is filed under deals with it: by its `claimsFrom`, or since it holds a member there.
    pub fn admits(&self, record: &Record) -> bool {
        let Some((stored, team)) = record.as_claim().and_then(|stored| Some((stored, stored.claim.team()?))) else {
            return true;
        };
        let pool = record.scope.pool().and_then(|id| self.pool(id)).filter(|_| !stored.is_foreign);
        let is_its_own =
            |held: &MemberRecord| held.member.mark.as_ref().is_some_and(|mark| mark.claim == stored.claim.name);
        pool.is_some_and(|pool| self.rule_for(pool, team).is_some())
            || self.held_by(&record.scope, team).any(is_its_own)
    }

    /// Whether the scope has anything to do with the team's claims.
    pub fn deals_with(&self, scope: &Scope, team: &str) -> bool {
        let admits = |pool: &PoolRecord| self.rule_for(pool, team).is_some();
        match scope {
            Scope::Pool(id) => self.pool(id).is_some_and(admits) || self.held_by(scope, team).next().is_some(),
            Scope::Namespace(namespace) => self.pools_in(namespace).any(|(_, pool)| admits(pool)),
            Scope::Team { .. } => true,
        }
    }

    /// The claims that are filed under the scope, but for those of the teams that it has nothing to do with.
    pub fn claims_in<'a>(&'a self, scope: &Scope) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
        let claims =
            self.table(&Source::Claims).map(|table| table.group_of_teams(scope, |team| self.deals_with(scope, team)));
        claims.into_iter().flatten()
    }

    /// Whether the claim's selector matches the pool, and the pool would have it.
    pub fn selects(&self, stored: &ClaimRecord, pool: &PoolRecord) -> bool {
        stored.selector.as_ref().is_some_and(|selector| selector.matches(&pool.labels))
            && stored.claim.team().is_none_or(|team| self.rule_for(pool, team).is_some())
    }

    /// If so, routing answers the cross-namespace claim. If not, its team's scope does.
    pub fn has_pool_for(&self, stored: &ClaimRecord, namespace: &Arc<str>) -> bool {
        self.pools_in(namespace).any(|(_, pool)| !pool.deleting && self.selects(stored, pool))
    }

    /// What a claim in another namespace than its member has been given of that member's kubeconfig.
    pub fn kubeconfig_copy<'a>(&'a self, claim: &Record, member: &MemberRecord) -> KubeconfigCopy<'a> {
        let id = claim.id.sibling(&grant_name(&claim.uid));
        let (copy, role) = (self.get(&Source::Copies, &id), self.get(&Source::Roles, &id));
        let namespace = member.namespace(&claim.scope);
        let originals = Source::Originals(namespace.clone());
        let original = member.kubeconfig.as_ref().and_then(|place| {
            let record = self.get(&originals, &Id::new(namespace, &place.name))?;
            Some(copy_of(&place.name, &place.key, &record.resource_version))
        });
        let has_subjects = claim.as_claim().is_some_and(|stored| stored.claim.has_subjects);
        let names_copy = role.and_then(|role| role.as_grant()?.secret.as_deref()) == Some(&*id.name);
        KubeconfigCopy {
            copy: copy.map(|record| &**record),
            needs_copying: original.is_some()
                && original.as_ref() != copy.and_then(|copy| copy.as_grant()?.copy_of.as_ref()),
            is_usable: (copy.is_some() || (member.kubeconfig.is_none() && !has_subjects))
                && (!has_subjects || (names_copy && self.get(&Source::RoleBindings, &id).is_some())),
            id,
        }
    }
}

pub(crate) struct KubeconfigCopy<'a> {
    /// Of the copy, and of the Role and RoleBinding beside it.
    pub id: Id,
    pub copy: Option<&'a Record>,
    /// The original exists, and the copy is missing or differs. A copy outlasts its original, which may be mid-rotation.
    pub needs_copying: bool,
    /// There is a copy, perhaps an old one, and the subjects can read it.
    pub is_usable: bool,
}
