use std::{
    fmt,
    hash::{Hash, Hasher},
};

use super::{ClaimRecord, CompanionRecord, DependencyRecord, GrantRecord, MemberRecord, PoolRecord, QuotaLine};
use crate::k8s::Id;

/// One object at one resourceVersion.
#[derive(Clone)]
pub(crate) struct Record {
    pub id: Id,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    /// The pool that it is filed under, or its namespace's lobby.
    pub pool: Id,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Body {
    Pool(Box<PoolRecord>),
    Claim(Box<ClaimRecord>),
    Member(MemberRecord),
    Companion(Box<CompanionRecord>),
    Grant(Box<GrantRecord>),
    /// A digest of the rule's spec.
    AlertRule(String),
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

    /// The groups that it is filed under: its pool and, for a claim that may still move, the lobby too.
    pub fn groups(&self) -> impl Iterator<Item = Id> {
        let may_move = !self.pool.is_lobby() && self.as_claim().is_some_and(ClaimRecord::may_move);
        std::iter::once(self.pool.clone()).chain(may_move.then(|| self.pool.lobby()))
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
