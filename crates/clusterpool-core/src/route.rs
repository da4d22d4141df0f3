//! Gives each claim that has a selector to one pool.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{Allowance, Claim, Collection, Member, Policy, Slots, State, Time};

/// What one pool could do for another claim.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    /// The pool's name.
    pub pool: String,
    /// Its ready members, less the claims that already wait for them.
    pub ready: i64,
    /// Its other unclaimed members, plus as many as it may still create.
    pub room: i64,
    /// How much of `room` is members that are asleep.
    pub asleep: i64,
    /// How much of `room` is members that are being built.
    pub building: i64,
    /// Whether it can build members.
    pub outlook: Outlook,
}

/// Whether a pool can build members, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Outlook {
    /// As far as is known.
    Sound,
    /// Its last try failed, and it may try again.
    Failing,
    /// It is invalid or suspended, or waits out a backoff.
    Stopped,
}

/// From best to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Ready,
    Asleep,
    Building,
    Room,
    /// It has been failing, but a member is on its way. Leaving it for a full pool would get that member deleted unseen.
    Trying,
    Full,
    CannotBuild(Outlook),
}

impl Offer {
    /// An offer from the named pool.
    pub fn new(pool: impl Into<String>, ready: i64, room: i64) -> Self {
        Self { pool: pool.into(), ready, room, asleep: 0, building: 0, outlook: Outlook::Sound }
    }

    /// What a pool offers, with these members and this many claims that name it and wait.
    ///
    /// Lower its `outlook` if a recent plan said that it [`cannot_build`](crate::Plan::cannot_build).
    pub fn of<'a>(
        pool: &str,
        policy: &Policy,
        members: impl IntoIterator<Item = &'a Member>,
        queued: u32,
        now: Time,
    ) -> Self {
        if policy.suspended {
            return Self { outlook: Outlook::Stopped, ..Self::new(pool, 0, 0) };
        }
        let members = Collection::new(policy, members, now);
        let number = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let [ready, asleep, building] =
            [State::Ready, State::Standby, State::Provisioning].map(|state| number(members.in_state(state).count()));
        let slots = match &policy.slots {
            Slots::Inventory(slots) => u32::try_from(slots.len()).ok(),
            Slots::None | Slots::Numbered(_) => None,
        };
        let cap = policy.max_size.into_iter().chain(slots).min().unwrap_or(u32::MAX);
        let headroom =
            (i64::from(cap) - number(members.unclaimed.len() + members.claimed.len() + members.deleting.len())).max(0);
        Self {
            pool: pool.into(),
            ready: ready - i64::from(queued),
            room: number(members.unclaimed.len()) - ready + headroom,
            asleep,
            building,
            outlook: if policy.is_valid() { Outlook::Sound } else { Outlook::Stopped },
        }
    }

    /// What another controller's pool is taken to offer the claims that it already has. Only a ready member beats
    /// it, unless it can't build. Let no other claim select it.
    #[doc(hidden)]
    pub fn of_another_controller(pool: &str, outlook: Outlook) -> Self {
        let asleep = if outlook == Outlook::Sound { i64::from(u32::MAX) } else { 0 };
        Self { asleep, outlook, ..Self::new(pool, 0, asleep) }
    }

    /// `is_current` says that the claim is already with this pool.
    fn rank(&self, is_current: bool) -> Rank {
        let has_one_among = |others: i64| self.ready.saturating_add(others) > 0;
        if has_one_among(0) {
            Rank::Ready
        } else if has_one_among(self.asleep) {
            Rank::Asleep
        } else if is_current
            && self.outlook == Outlook::Failing
            && has_one_among(self.asleep.saturating_add(self.building))
        {
            Rank::Trying
        } else if self.outlook != Outlook::Sound {
            Rank::CannotBuild(self.outlook)
        } else if has_one_among(self.asleep.saturating_add(self.building)) {
            Rank::Building
        } else if has_one_among(self.room) {
            Rank::Room
        } else {
            Rank::Full
        }
    }
}

/// Chooses a pool for each unbound claim: one with a ready member, else a sleeping one, else one being built, else
/// room, else the first by name. Pools that can't build come last.
///
/// Each claim comes with the pool that it has now, which it leaves only for a better one. The offers must not
/// count these claims. Returns the claims that move, with their new pools.
///
/// ```
/// use clusterpool_core::{Claim, Offer, Time, route};
///
/// let claim = Claim::new("job", "uid", Time::UNIX_EPOCH);
/// let offers = vec![Offer::new("a", 0, 5), Offer::new("b", 1, 0)];
/// let moves = route(offers, vec![(&claim, None)], |_claim, _pool| true);
/// assert_eq!(moves, [(&claim, Some("b".to_owned()))]);
/// ```
pub fn route<'a>(
    offers: Vec<Offer>,
    claims: Vec<(&'a Claim, Option<&str>)>,
    selects: impl Fn(&Claim, &str) -> bool,
) -> Vec<(&'a Claim, Option<String>)> {
    route_among_teams(offers, claims, BTreeMap::new(), selects)
}

/// Where one namespace stands with one pool that admits it.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    /// The members that it holds there, and its claims that name the pool and wait.
    pub taken: u32,
    /// What the pool allows it.
    pub allowance: Allowance,
}

impl Share {
    fn has_room(&self) -> bool {
        self.allowance.max_claims.is_none_or(|most| self.taken < most)
    }
}

/// Like [`route`], but a guest goes only where its namespace has room, with no more priority than it is allowed, and in
/// turn with other namespaces. `shares` is by namespace, then by pool.
///
/// A guest that has no room anywhere takes nothing from the offers. It gets a pool only to wait in.
pub fn route_among_teams<'a>(
    mut offers: Vec<Offer>,
    mut claims: Vec<(&'a Claim, Option<&str>)>,
    mut shares: BTreeMap<&str, BTreeMap<&str, Share>>,
    selects: impl Fn(&Claim, &str) -> bool,
) -> Vec<(&'a Claim, Option<String>)> {
    offers.sort_by(|a, b| a.pool.cmp(&b.pool));
    claims.sort_by_key(|(claim, _)| claim.queue_key());
    if !shares.is_empty() {
        take_turns(&mut claims, &shares, &selects);
    }
    let mut moves = Vec::new();
    for (claim, current) in claims {
        let mut shares = claim.team().and_then(|team| shares.get_mut(team));
        let candidates = offers.iter_mut().filter(|offer| selects(claim, &offer.pool)).map(|offer| {
            let is_capped =
                shares.as_ref().and_then(|shares| shares.get(offer.pool.as_str())).is_some_and(|it| !it.has_room());
            let is_current = Some(offer.pool.as_str()) == current;
            ((is_capped, (!is_capped).then(|| offer.rank(is_current)), !is_current), offer)
        });
        let chosen = candidates.min_by(|(one, _), (other, _)| one.cmp(other)).map(|((is_capped, ..), offer)| {
            offer.ready -= i64::from(!is_capped);
            offer.pool.as_str()
        });
        if let Some(share) = chosen.zip(shares.as_mut()).and_then(|(pool, shares)| shares.get_mut(pool)) {
            share.taken += 1;
        }
        if chosen != current {
            moves.push((claim, chosen.map(str::to_owned)));
        }
    }
    moves
}

/// Among equal priorities, the namespace that has the fewest members goes first.
fn take_turns(
    claims: &mut [(&Claim, Option<&str>)],
    shares: &BTreeMap<&str, BTreeMap<&str, Share>>,
    selects: impl Fn(&Claim, &str) -> bool,
) {
    let shares_of = |claim: &Claim| claim.team().and_then(|team| shares.get(team)).into_iter().flatten();
    let priority = |claim: &Claim| {
        let allowed =
            shares_of(claim).filter(|(pool, _)| selects(claim, pool)).map(|(_, share)| share.allowance.max_priority);
        Reverse(claim.priority.min(allowed.max().unwrap_or(i32::MAX)))
    };
    claims.sort_by_cached_key(|(claim, _)| (priority(claim), claim.created.timestamp(), &claim.name));
    let (mut rounds, mut places) = (BTreeMap::new(), BTreeMap::new());
    for (claim, _) in claims.iter() {
        let taken = || shares_of(claim).map(|(_, share)| share.taken).sum::<u32>();
        let round = rounds.entry((claim.team(), priority(claim))).or_insert_with(taken);
        *round += 1;
        places.insert(claim.name.as_str(), (priority(claim), *round));
    }
    claims.sort_by_key(|(claim, _)| places.get(claim.name.as_str()).copied());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(offers: &[(&str, i64, i64)], current: &[Option<&str>]) -> Vec<String> {
        let claims: Vec<_> =
            (0..current.len()).map(|n| Claim::new(format!("c{n}"), "", crate::Time::UNIX_EPOCH)).collect();
        let offers = offers.iter().map(|(pool, ready, room)| Offer::new(*pool, *ready, *room)).collect();
        let moves = route(offers, claims.iter().zip(current.iter().copied()).collect(), |_, pool| pool != "other");
        moves.iter().map(|(claim, pool)| format!("{} to {}", claim.name, pool.as_deref().unwrap_or("none"))).collect()
    }

    #[test]
    fn claims_spread_over_ready_members_then_room_then_names() {
        let offers = [("c", 1, 0), ("b", 0, 1), ("a", 0, 0), ("other", 9, 9)];
        assert_eq!(moves(&offers, &[None; 3]), ["c0 to c", "c1 to b", "c2 to a"]);
    }

    #[test]
    fn a_claim_moves_only_for_a_better_offer_or_when_its_pool_stops_matching() {
        assert!(moves(&[("a", 0, 9), ("b", 0, 9)], &[Some("b")]).is_empty());
        assert_eq!(moves(&[("a", 1, 9), ("b", 0, 9)], &[Some("b")]), ["c0 to a"]);
        assert_eq!(moves(&[("other", 1, 9)], &[Some("other")]), ["c0 to none"]);
    }

    #[test]
    fn a_sleeping_member_beats_one_being_built_which_beats_room_and_a_failing_pool_comes_last() {
        let offers = vec![
            Offer { building: 1, outlook: Outlook::Failing, ..Offer::new("a", 0, 9) },
            Offer::new("b", 0, 1),
            Offer { building: 1, ..Offer::new("c", 0, 1) },
            Offer { asleep: 1, ..Offer::new("d", 0, 1) },
        ];
        let claims: Vec<_> = (0..4).map(|n| Claim::new(n.to_string(), "", Time::UNIX_EPOCH)).collect();
        let moves = route(offers, claims.iter().map(|claim| (claim, None)).collect(), |_, _| true);
        assert_eq!(moves.into_iter().filter_map(|(_, pool)| pool).collect::<Vec<_>>(), ["d", "c", "b", "b"]);
    }
}
