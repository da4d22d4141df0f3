//! Divides a shared limit among the pools of a group. Every pool works this out from the same needs, and so they agree.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet},
};

use super::count::{as_count, at_most};
use crate::model::shared_limit::{Need, Needs, WaitingClaim};

/// A pool of the group: its name, and its needs.
pub(super) type Pool<'g> = (&'g str, &'g Needs);

/// A waiting claim, with the place of its pool in the group.
pub(super) type Waiting<'g> = (usize, &'g WaitingClaim);

pub(super) struct Division<'g> {
    pools: &'g [Pool<'g>],
    /// Negative if the group is past its limit.
    pub free: i64,
    /// By priority, and then age.
    claims: Vec<Waiting<'g>>,
    /// The UIDs of the claims for which a member has been given up, and of those for which it was for quota.
    given_room: HashSet<&'g str>,
    given_quota: HashSet<&'g str>,
}

impl<'g> Division<'g> {
    pub fn new(pools: &'g [Pool<'g>], max_size: u32) -> Self {
        let claims = pools.iter().enumerate();
        let mut claims: Vec<_> =
            claims.flat_map(|(place, (_, needs))| needs.claims.iter().map(move |it| (place, it))).collect();
        claims.sort_by_key(|(_, claim)| (Reverse(claim.priority), claim.created.timestamp(), &claim.name));
        let given_up = pools.iter().flat_map(|(_, needs)| &needs.given_up);
        Self {
            pools,
            free: i64::from(max_size) - pools.iter().map(|(_, needs)| i64::from(needs.total)).sum::<i64>(),
            claims,
            given_room: given_up.clone().map(|it| it.claim_uid.as_str()).collect(),
            given_quota: given_up.filter(|it| it.for_quota).map(|it| it.claim_uid.as_str()).collect(),
        }
    }

    fn sum(&self, count: impl Fn(&Needs) -> u32) -> usize {
        self.pools.iter().map(|(_, needs)| count(needs) as usize).sum()
    }

    fn needing_room(&self) -> impl Iterator<Item = Waiting<'g>> {
        self.claims.iter().copied().filter(|(_, claim)| claim.need != Need::Nothing)
    }

    /// Another pool whose claim waits for quota. A refill of this one could take that quota first.
    pub fn rival_for_quota(&self, pool: usize) -> Option<usize> {
        let waits = |claim: &WaitingClaim| claim.lacks_quota || self.given_quota.contains(claim.uid.as_str());
        self.claims.iter().find(|(other, claim)| *other != pool && waits(claim)).map(|(other, _)| *other)
    }

    /// This pool's first claim that needs a member, if another pool's claim that lacks quota is ahead of it.
    pub fn claim_behind_another_for_quota(&self, pool: usize) -> Option<&'g WaitingClaim> {
        let place = self.claims.iter().position(|(own, claim)| *own == pool && claim.need != Need::Nothing)?;
        let is_behind = self.claims[..place].iter().any(|(other, claim)| *other != pool && claim.lacks_quota);
        is_behind.then_some(self.claims[place].1)
    }

    /// How many members the pool may create: claims go first, then refills. Room that nobody asks for is open to all.
    pub fn room(&self, pool: usize) -> u32 {
        let served: Vec<_> = self.needing_room().take(at_most(self.free)).collect();
        let for_claims = served.iter().filter(|(own, _)| *own == pool).count();
        let left = at_most(self.free) - served.len();
        as_count(for_claims + if self.rival_for_quota(pool).is_some() { 0 } else { self.room_to_refill(pool, left) })
    }

    /// Each place goes to the pool that has the fewest unclaimed members, and first to those below their `keep`.
    fn room_to_refill(&self, pool: usize, left: usize) -> usize {
        let refills =
            |place: usize| if self.rival_for_quota(place).is_some() { 0 } else { self.pools[place].1.refills };
        let wanted: Vec<u32> = (0..self.pools.len()).map(refills).collect();
        let all: usize = wanted.iter().map(|count| *count as usize).sum();
        if all <= left {
            return wanted[pool] as usize + left - all;
        }
        let turn = |place: usize, given: u32| {
            let (name, needs) = self.pools[place];
            let has = needs.unclaimed + given;
            (given < wanted[place]).then_some(Reverse((has >= needs.keep, has, name, place)))
        };
        let mut given = vec![0; self.pools.len()];
        let mut turns: BinaryHeap<_> = (0..self.pools.len()).filter_map(|place| turn(place, 0)).collect();
        for _ in 0..left {
            let Some(Reverse((.., place))) = turns.pop() else { break };
            given[place] += 1;
            turns.extend(turn(place, given[place]));
        }
        given[pool] as usize
    }

    /// One claim for each member that must be given up, because the limit leaves it no room and no member is leaving.
    pub fn lacking_room(&self) -> Vec<Waiting<'g>> {
        let mut without_room: Vec<_> = self.needing_room().skip(at_most(self.free)).collect();
        let Some(last) = without_room.iter().rposition(|(_, claim)| claim.need == Need::Room) else {
            return Vec::new();
        };
        without_room.truncate(last + 1);
        let was_given_room = |(_, claim): &&Waiting<'_>| self.given_room.contains(claim.uid.as_str());
        // However slow its deletion is, a member that was given up still stands for its claim, but not for a later one.
        let stuck = self.sum(|needs| needs.given_up_stuck).min(without_room.iter().filter(was_given_room).count());
        let leaving = self.sum(|needs| needs.leaving + needs.given_up_leaving) + stuck;
        let excess = at_most(-self.free);
        // A group that is past its limit gives up nothing, unless that would make room in the end.
        if leaving + self.sum(|needs| needs.spare.total() + needs.spare_later) <= excess {
            return Vec::new();
        }
        let given_nothing = without_room.iter().filter(|claim| !was_given_room(claim));
        let wanted = (without_room.len() + excess).saturating_sub(leaving);
        given_nothing.chain(without_room.iter().cycle()).take(wanted).copied().collect()
    }

    /// The same for a quota. Nothing says how much quota a member frees, so no claim costs a second one.
    pub fn lacking_quota(&self) -> Vec<Waiting<'g>> {
        let given_nothing =
            self.claims.iter().filter(|(_, claim)| claim.lacks_quota && !self.given_room.contains(claim.uid.as_str()));
        given_nothing.skip(self.sum(|needs| needs.leaving)).copied().collect()
    }

    /// Those of these claims for which this pool gives up a member. The least useful member in the group goes first, and
    /// among equals that of the pool which has the most to spare.
    pub fn share_of(&self, pool: usize, claims: Vec<Waiting<'g>>) -> Vec<Waiting<'g>> {
        let mut spare: Vec<_> = self.pools.iter().map(|(_, needs)| needs.spare.clone()).collect();
        let mut own = Vec::new();
        for claim in claims {
            let offers = spare.iter().zip(self.pools).enumerate().filter_map(|(place, (spare, (name, _)))| {
                Some((spare.first_to_go()?, Reverse(spare.total()), name, place))
            });
            let Some((sort, .., place)) = offers.min() else { break };
            spare[place].remove(sort);
            own.extend((place == pool).then_some(claim));
        }
        own
    }
}
