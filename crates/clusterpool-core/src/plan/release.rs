//! Step 3: deletes members whose claim is gone. A claimed member never returns to the pool.

use super::{context::Context, count::Budget, size::stuck_members};
use crate::{Action, Collection, DeleteReason, Member};

pub(super) fn release<'a>(
    pool: &Context<'a, '_>,
    members: &Collection<'a>,
    releasable: &[(&'a Member, DeleteReason)],
    budget: &mut Budget,
) -> Vec<Action<'a>> {
    // Deadlock: a throttled member holds the last of maxConcurrent, while a released one holds the quota it needs.
    let is_blocked = budget.left() == 0 && !releasable.is_empty() && members.deleting.is_empty();
    if is_blocked && pool.policy.max_concurrent > Some(0) {
        return stuck_members(pool, members)
            .take(1)
            .map(|member| Action::delete(member, DeleteReason::Excess))
            .collect();
    }
    budget.spend(releasable.iter().map(|&(member, reason)| Action::delete(member, reason)))
}
