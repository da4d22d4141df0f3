//! Gives each claim that has a selector to one pool.

use std::cmp::Reverse;

use crate::{Claim, Member, Policy, Slots, State};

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
}

impl Offer {
    /// An offer from the named pool.
    pub fn new(pool: impl Into<String>, ready: i64, room: i64) -> Self {
        Self { pool: pool.into(), ready, room }
    }

    /// What a pool offers, with these members and this many claims that name it and wait.
    pub fn of<'a>(pool: &str, policy: &Policy, members: impl IntoIterator<Item = &'a Member>, queued: u32) -> Self {
        let (mut total, mut ready, mut coming) = (0_i64, 0, 0);
        for member in members {
            total += 1;
            match member.state {
                _ if member.mark.is_some() => {}
                State::Deleting => {}
                State::Ready if !member.incomplete && !member.retiring => ready += 1,
                _ => coming += 1,
            }
        }
        let slots = match &policy.slots {
            Slots::Inventory(slots) => u32::try_from(slots.len()).ok(),
            Slots::None | Slots::Numbered(_) => None,
        };
        let cap =
            if policy.is_valid() { policy.max_size.into_iter().chain(slots).min().unwrap_or(u32::MAX) } else { 0 };
        Self::new(pool, ready - i64::from(queued), coming + (i64::from(cap) - total).max(0))
    }

    fn rank(&self) -> (bool, bool) {
        (self.ready > 0, self.ready.saturating_add(self.room) > 0)
    }
}

/// Chooses a pool for each unbound claim: one with a ready member, else one with room, else the first by name.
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
        let best = candidates.min_by_key(|offer| Reverse((offer.rank(), Some(offer.pool.as_str()) == current)));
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
}
