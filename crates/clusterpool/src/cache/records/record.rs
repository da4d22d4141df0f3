use std::{
    fmt,
    hash::{Hash, Hasher},
};

use super::{
    AlertRuleRecord, ClaimRecord, CompanionRecord, DependencyRecord, GrantRecord, MemberRecord, PoolRecord, QuotaLine,
};
use crate::{cache::Scope, k8s::Id};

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
pub(crate) enum Body {
    Pool(Box<PoolRecord>),
    Claim(Box<ClaimRecord>),
    Member(MemberRecord),
    Companion(Box<CompanionRecord>),
    Grant(Box<GrantRecord>),
    AlertRule(AlertRuleRecord),
    Quota(Vec<QuotaLine>),
    Dependency(DependencyRecord),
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

    pub fn as_grant(&self) -> Option<&GrantRecord> {
        if let Body::Grant(grant) = &self.body { Some(grant) } else { None }
    }

    pub fn quota_lines(&self) -> &[QuotaLine] {
        if let Body::Quota(lines) = &self.body { lines } else { &[] }
    }

    /// Where it is filed: under its scope and, for a claim that may still move, under its namespace too.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        let may_move = self.scope.pool().is_some() && self.as_claim().is_some_and(ClaimRecord::may_move);
        std::iter::once(self.scope.clone()).chain(may_move.then(|| Scope::namespace_of(&self.id)))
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
