use crate::{Claim, Companion, Grant, Member, Memory, Refusal};

/// Everything seen of one pool. It must include the caller's own earlier writes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Observed<'a> {
    /// The pool's members, in any order.
    pub members: Vec<&'a Member>,
    /// The pool's claims, in any order.
    pub claims: Vec<&'a Claim>,
    /// Claims that marked a member here and have since moved to another pool.
    pub moved_claims: Vec<&'a Claim>,
    /// The companions of its members, and spare ones.
    pub companions: Vec<&'a Companion>,
    /// The access granted for its claims.
    pub grants: Vec<&'a Grant>,
    /// What the last reconcile stored.
    pub memory: Memory,
    /// Set while creates are refused.
    pub refusal: Option<&'a Refusal>,
}

impl<'a> Observed<'a> {
    /// A pool that has only members and claims.
    pub fn new(members: impl IntoIterator<Item = &'a Member>, claims: impl IntoIterator<Item = &'a Claim>) -> Self {
        Self { members: members.into_iter().collect(), claims: claims.into_iter().collect(), ..Self::default() }
    }
}
