//! What the status says about a shared limit.

use super::Facts;
use crate::model::{
    shared_limit::{Needs, SharedUse},
    status::some_names,
};

impl Facts<'_, '_> {
    /// Why the shared limit leaves the pool no room, if it leaves none.
    pub(super) fn full_shared_limit(&self) -> Option<String> {
        let share = self.resize.share.as_ref().filter(|share| share.room == 0)?;
        let SharedUse { name, max_size, members } = &share.usage;
        Some(if members >= max_size {
            let others = [self.who_sets_the_limit(*max_size), self.who_gives_up_nothing(&share.needs)];
            let others: String = others.into_iter().flatten().collect();
            format!("the shared limit {name} ({max_size}) is reached{others}")
        } else if share.rival_for_quota.is_some() {
            format!("a claim of another pool in the shared limit {name} waits for quota, and goes first")
        } else {
            format!("what is left of the shared limit {name} ({max_size}) goes to other pools first")
        })
    }

    fn who_sets_the_limit(&self, max_size: u32) -> Option<String> {
        self.pool.policy.shared_limit.as_ref().filter(|own| own.max_size > max_size)?;
        let lowest = self.pool.observed.group.others.iter().min_by_key(|other| other.max_size)?;
        Some(format!("; pool {} sets that maxSize", lowest.pool))
    }

    fn who_gives_up_nothing(&self, own: &Needs) -> Option<String> {
        let keeps_all = |needs: &Needs| {
            needs.unclaimed > 0 && needs.claims.is_empty() && needs.spare.total() + needs.spare_later == 0
        };
        let (name, _) = self.other_pools().find(|(_, needs)| !own.claims.is_empty() && keeps_all(needs))?;
        Some(format!("; pool {name} gives up no more members, because of its keep or because it can't replace them"))
    }

    /// Clauses that say which members were given up, by this pool and for it.
    pub(super) fn members_given_up(&self) -> Vec<String> {
        let Some(share) = &self.resize.share else { return Vec::new() };
        let clauses = self.other_pools().flat_map(|(name, other)| {
            let given = given_for(&share.needs, other);
            let received = given_for(other, &share.needs);
            [
                given.map(|members| format!("this pool gave up {members} for a claim of pool {name}")),
                received.map(|members| format!("pool {name} gave up {members} for a claim of this pool")),
            ]
        });
        clauses.flatten().collect()
    }

    /// Whether another pool has given up a member for a claim that still waits here.
    pub(super) fn has_been_given_room(&self) -> bool {
        let Some(share) = &self.resize.share else { return false };
        self.other_pools().any(|(_, other)| given_for(other, &share.needs).is_some())
    }

    fn other_pools(&self) -> impl Iterator<Item = (&str, &Needs)> {
        self.pool.observed.group.others.iter().filter_map(|other| Some((other.pool, other.needs.as_ref()?)))
    }
}

fn given_for(giver: &Needs, taker: &Needs) -> Option<String> {
    let members = giver.given_up.iter().filter(|it| taker.claims.iter().any(|claim| claim.uid == it.claim_uid));
    Some(some_names(members.map(|it| it.member.as_str()))).filter(|names| !names.is_empty())
}
