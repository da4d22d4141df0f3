//! How many members the pool should have. Nothing else reads [`Policy::size`].

use crate::Policy;

#[derive(Clone, Copy)]
pub(super) struct Target(u32);

impl Target {
    pub fn of(policy: &Policy) -> Self {
        Self(policy.size)
    }

    pub fn size(self) -> u32 {
        self.0
    }

    /// Unclaimed members, less the target and the claims that wait. Negative if the pool is short.
    pub fn drift(self, unclaimed: u32, waiting_claims: u32) -> i64 {
        i64::from(unclaimed) - i64::from(self.0) - i64::from(waiting_claims)
    }
}
