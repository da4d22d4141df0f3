//! Gives each claim that has a selector to one pool.

use std::collections::BTreeMap;

use crate::{Claim, Collection, Member, Policy, Slots, State, Time};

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
    mut offers: Vec<Offer>,
    mut claims: Vec<(&'a Claim, Option<&str>)>,
    selects: impl Fn(&Claim, &str) -> bool,
) -> Vec<(&'a Claim, Option<String>)> {
    offers.sort_by(|a, b| a.pool.cmp(&b.pool));
    claims.sort_by_key(|(claim, _)| claim.queue_key());
    let mut moves = Vec::new();
    for (claim, current) in claims {
        let candidates = offers.iter_mut().filter(|offer| selects(claim, &offer.pool));
        let best = candidates.min_by_key(|offer| {
            let is_current = Some(offer.pool.as_str()) == current;
            (offer.rank(is_current), !is_current)
        });
        let chosen = best.map(|offer| {
            offer.ready -= 1;
            offer.pool.as_str()
        });
        if chosen != current {
            moves.push((claim, chosen.map(str::to_owned)));
        }
    }
    moves
}

/// Like [`route`], but a guest goes only where its namespace has room. `rooms` has that for each namespace and pool.
///
/// A guest that has no room anywhere takes nothing from the offers. It gets a pool only to wait in.
#[doc(hidden)]
pub fn route_within_caps<'a>(
    offers: Vec<Offer>,
    mut claims: Vec<(&'a Claim, Option<&str>)>,
    rooms: &BTreeMap<&str, BTreeMap<&str, usize>>,
    selects: impl Fn(&Claim, &str) -> bool,
) -> Vec<(&'a Claim, Option<String>)> {
    claims.sort_by_key(|(claim, _)| claim.queue_key());
    let mut left = rooms.clone();
    let (within, beyond): (Vec<_>, Vec<_>) = claims.into_iter().partition(|(claim, _)| {
        let Some(left) = claim.team().and_then(|team| left.get_mut(team)) else { return true };
        let room = left.iter_mut().find(|(pool, room)| **room > 0 && selects(claim, pool));
        room.map(|(_, room)| *room -= 1).is_some()
    });
    let is_placed = |(claim, pool): &(&Claim, Option<&str>)| pool.is_some_and(|pool| selects(claim, pool));
    let mut moves = route(offers.clone(), beyond.into_iter().filter(|claim| !is_placed(claim)).collect(), &selects);
    let has_room = |claim: &Claim, pool: &str| {
        claim.team().is_none_or(|team| rooms.get(team).and_then(|it| it.get(pool)) > Some(&0))
    };
    moves.extend(route(offers, within, |claim, pool| has_room(claim, pool) && selects(claim, pool)));
    moves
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
