use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
};

use super::{
    AlertRuleRecord, ClaimRecord, CompanionRecord, DependencyRecord, GrantRecord, MemberRecord, NamespaceRecord,
    PoolRecord, QuotaLine,
};
use crate::{k8s::Id, store::Scope};

/// One object at one resourceVersion.
#[derive(Clone)]
pub(crate) struct Record {
    pub id: Id,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    pub scope: Scope,
    pub body: Body,
}

#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "most records are members, and `plan` reads them faster unboxed")]
pub(crate) enum Body {
    Pool(Box<PoolRecord>),
    Claim(Box<ClaimRecord>),
    Member(MemberRecord),
    Companion(Box<CompanionRecord>),
    Grant(Box<GrantRecord>),
    AlertRule(AlertRuleRecord),
    Quota(Vec<QuotaLine>),
    Dependency(DependencyRecord),
    MemberNamespace(Box<NamespaceRecord>),
    /// Its labels.
    Namespace(BTreeMap<String, String>),
    /// Only its resourceVersion matters.
    Original,
}

impl Record {
    pub fn as_pool(&self) -> Option<&PoolRecord> {
        if let Body::Pool(pool) = &self.body { Some(pool) } else { None }
    }

    pub fn as_claim(&self) -> Option<&ClaimRecord> {
        if let Body::Claim(claim) = &self.body { Some(claim) } else { None }
    }

    pub fn as_member(&self) -> Option<&MemberRecord> {
        if let Body::Member(member) = &self.body { Some(member) } else { None }
    }

    pub fn as_companion(&self) -> Option<&CompanionRecord> {
        if let Body::Companion(companion) = &self.body { Some(companion) } else { None }
    }

    pub fn as_member_namespace(&self) -> Option<&NamespaceRecord> {
        if let Body::MemberNamespace(namespace) = &self.body { Some(namespace) } else { None }
    }

    pub fn as_grant(&self) -> Option<&GrantRecord> {
        if let Body::Grant(grant) = &self.body { Some(grant) } else { None }
    }

    pub fn quota_lines(&self) -> &[QuotaLine] {
        if let Body::Quota(lines) = &self.body { lines } else { &[] }
    }

    /// Where it is filed: under its scope; a claim that may still move, under its pool's namespace too; and a cross-namespace claim or
    /// its member, with its team.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        let may_move = self.scope.pool().is_some() && self.as_claim().is_some_and(ClaimRecord::may_move);
        let team = match &self.body {
            Body::Claim(stored) => stored.claim.team(),
            Body::Member(stored) => stored.member.mark.as_ref().and_then(|mark| mark.team()),
            _ => None,
        };
        std::iter::once(self.scope.clone())
            .chain(may_move.then(|| Scope::Namespace(self.scope.namespace().clone())))
            .chain(team.map(|team| self.scope.team_scope(team)))
    }

    /// Whether a plan would come out the same with either.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        let same_body = match (&self.body, &other.body) {
            (Body::Claim(a), Body::Claim(b)) => a == b,
            (Body::Member(a), Body::Member(b)) => a == b,
            (Body::Companion(a), Body::Companion(b)) => a == b,
            (Body::Grant(a), Body::Grant(b)) => a == b,
            (Body::AlertRule(a), Body::AlertRule(b)) => a == b,
            (Body::Quota(a), Body::Quota(b)) => a == b,
            (Body::Dependency(a), Body::Dependency(b)) => a == b,
            (Body::MemberNamespace(a), Body::MemberNamespace(b)) => a == b,
            (Body::Namespace(a), Body::Namespace(b)) => a == b,
            // Pools are few, so every change to one is taken to matter.
            _ => false,
        };
        same_body && self.uid == other.uid && self.scope == other.scope
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.id, self.resource_version)
    }
}

/// The UID and resourceVersion stand for the rest.
impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.uid, &self.resource_version).hash(state);
    }
}
