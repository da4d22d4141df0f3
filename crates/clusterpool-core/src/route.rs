//! Gives each claim that has a selector to one pool.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use crate::{
    Claim, Observed, Policy, Slots, State, Time,
    model::{
        pending_write::Write,
        teams::TeamLimits,
        time::{Timer, after},
    },
    plan::{
        claims::queue::is_bindable,
        collection::{Collection, Entry},
        context::Context,
        preparation,
    },
    reasons,
};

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
    /// How much of `room` is members that are asleep, or are ready but for a probe or a write that is under way.
    pub asleep: i64,
    /// Some of those will be ready in a moment, with no event to say so.
    pub is_being_probed: bool,
    /// How much of `room` is members that are being built.
    pub building: i64,
    /// It has only stale members, or builds only those.
    pub lacks_current: bool,
    /// It shares a limit that is reached, so it can create a member only once another is gone.
    pub is_at_shared_limit: bool,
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

/// What a pool's status says of its chances. Every controller reads the same, so shards agree.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reported<'a> {
    /// Its `Valid` condition is false.
    pub is_invalid: bool,
    /// Its `Throttled` condition is true.
    pub is_throttled: bool,
    /// The reason of its `Progressing` condition.
    pub progress: &'a str,
    /// When its backoff ends.
    pub backoff_until: Option<Time>,
}

impl Outlook {
    /// A pool's outlook, and when that will get better by itself. `failing_until` is from the pool's memory, if at hand.
    pub fn of(reported: Reported<'_>, failing_until: Option<Time>, now: Time) -> (Self, Option<Time>) {
        /// A pool that has not been tried for this long after its backoff gets the benefit of the doubt.
        const FAILURE_COUNTS_FOR: Duration = Duration::from_mins(10);
        let Reported { is_invalid, is_throttled, progress, backoff_until } = reported;
        let failing_until = failing_until.max(backoff_until.map(|until| after(until, FAILURE_COUNTS_FOR)));
        let timer = &mut Timer::new(now);
        let [is_backing_off, has_failed] =
            [backoff_until, failing_until].map(|end| end.is_some_and(|end| !timer.reached(end)));
        let outlook = if is_invalid || is_backing_off || matches!(progress, reasons::NOT_STORED | reasons::SUSPENDED) {
            Self::Stopped
        } else if has_failed
            || is_throttled
            || matches!(progress, reasons::CREATE_REFUSED | reasons::PREPARATION_BLOCKED)
        {
            Self::Failing
        } else {
            Self::Sound
        };
        (outlook, timer.wake)
    }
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
    /// Another pool that shares its limit may give up a member.
    RoomFromOthers,
    Full,
    CannotBuild(Outlook),
}

impl Offer {
    /// An offer from the named pool.
    pub fn new(pool: impl Into<String>, ready: i64, room: i64) -> Self {
        Self {
            pool: pool.into(),
            ready,
            room,
            is_being_probed: false,
            asleep: 0,
            building: 0,
            lacks_current: false,
            is_at_shared_limit: false,
            outlook: Outlook::Sound,
        }
    }

    /// What a pool offers, with its members judged just as `plan` judges them, and with this many claims that name it and wait.
    ///
    /// Lower its `outlook` if a recent plan said that it [`cannot_build`](crate::Plan::cannot_build).
    pub fn of(pool: &str, policy: &Policy, observed: &Observed<'_>, queued: u32, now: Time) -> Self {
        if policy.is_suspended() {
            return Self { outlook: Outlook::Stopped, ..Self::new(pool, 0, 0) };
        }
        let timer = &mut Timer::with_offset(now, observed.clock_offset);
        let context = Context::new(policy, observed, timer);
        let (assessments, _) = preparation::assess(&context);
        let members = Collection::of(&context, &assessments, timer);
        let number = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let writes = &context.pending_writes;
        let markable = members.in_state(State::Ready).filter(|entry| !writes.has_failed(Write::Mark, entry.name()));
        let ready = number(markable.clone().filter(|entry| is_bindable(entry, writes)).count());
        let nearly_ready = number(markable.count()) - ready;
        let asleep = nearly_ready + number(members.in_state(State::Standby).count());
        let fails_probes = |entry: &&Entry<'_>| entry.proven && entry.verdict().is_some();
        let building = number(members.in_state(State::Provisioning).filter(|entry| !fails_probes(entry)).count());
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
            is_being_probed: nearly_ready > 0,
            building,
            lacks_current: false,
            is_at_shared_limit: false,
            outlook: if policy.is_valid() { Outlook::Sound } else { Outlook::Stopped },
        }
    }

    /// What another controller's pool is taken to offer the claims that it already has. Only a ready member beats
    /// it, unless it can't build. Let no other claim select it.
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
            if self.is_at_shared_limit { Rank::RoomFromOthers } else { Rank::Room }
        } else {
            Rank::Full
        }
    }
}

/// Where one namespace stands with one pool that admits it.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    /// The members that it holds there, and its claims that name the pool and wait.
    pub taken: u32,
    /// What the pool allows it.
    pub limits: TeamLimits,
}

impl Share {
    fn has_room(&self) -> bool {
        self.limits.max_claims.is_none_or(|most| self.taken < most)
    }
}

/// A claim that may be given to a pool.
#[derive(Debug, Clone, Copy)]
pub struct SelectorClaim<'a, 'p> {
    /// The claim.
    pub claim: &'a Claim,
    /// The pool that it has now.
    pub pool: Option<&'p str>,
    /// Claims may share a group if they have one namespace, one `pool` and one `current_only`, and select the same pools.
    pub group: usize,
}

/// What one offer is worth to one claim. Less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    is_capped: bool,
    is_too_stale: bool,
    rank: Option<Rank>,
    needs_move: bool,
}

impl Worth {
    fn of(offer: &Offer, waiting: &SelectorClaim<'_, '_>, shares: Option<&BTreeMap<&str, Share>>) -> Self {
        let is_capped = shares.and_then(|shares| shares.get(offer.pool.as_str())).is_some_and(|it| !it.has_room());
        let is_current = Some(offer.pool.as_str()) == waiting.pool;
        let is_too_stale = waiting.claim.current_only && offer.lacks_current;
        // To a claim that takes none of them, stale members are no better than room.
        let best_rank = if is_too_stale { Rank::Room } else { Rank::Ready };
        let rank = (!is_capped).then(|| offer.rank(is_current).max(best_rank));
        Self { is_capped, is_too_stale, rank, needs_move: !is_current }
    }
}

/// Chooses a pool for each unbound claim: one with a ready member, else a sleeping one, else one being built, else
/// room, else room that others may give up, else the first by name. Pools that can't build come last. Returns the claims
/// that move, with their new pools.
///
/// A claim leaves the pool that it has only for a better one, and the offers must not count these claims. A claim from
/// another namespace goes only where that namespace has room, with no more priority than it is allowed, and in turn
/// with other namespaces. If it has no room anywhere, it gets a pool only to wait in.
///
/// `shares` is by namespace and then by pool, and `selects` takes a claim's group and a pool.
pub fn route<'a>(
    mut offers: Vec<Offer>,
    mut claims: Vec<SelectorClaim<'a, '_>>,
    mut shares: BTreeMap<&str, BTreeMap<&str, Share>>,
    selects: impl Fn(usize, &str) -> bool,
) -> Vec<(&'a Claim, Option<String>)> {
    offers.sort_by(|a, b| a.pool.cmp(&b.pool));
    claims.sort_by_cached_key(|waiting| waiting.claim.queue_key());
    if !shares.is_empty() {
        take_turns(&mut claims, &shares, &selects);
    }
    // Offers only get worse as claims take from them, so a group's best stays its best until its own worth changes.
    let mut best_of_group: BTreeMap<usize, Option<(Worth, usize)>> = BTreeMap::new();
    let mut moves = Vec::new();
    for waiting in claims {
        let shares = waiting.claim.team().and_then(|team| shares.get_mut(team));
        let worth = |place: usize| Worth::of(&offers[place], &waiting, shares.as_deref());
        let search = || {
            let selected = (0..offers.len()).filter(|place| selects(waiting.group, &offers[*place].pool));
            selected.map(|place| (worth(place), place)).min()
        };
        let best = best_of_group.entry(waiting.group).or_insert_with(search);
        if best.as_ref().is_some_and(|(known, place)| *known != worth(*place)) {
            *best = search();
        }
        let mut chosen = None;
        if let Some((worth, place)) = best {
            let offer = &mut offers[*place];
            offer.ready -= i64::from(!worth.is_capped);
            if let Some(share) = shares.and_then(|shares| shares.get_mut(offer.pool.as_str())) {
                share.taken += 1;
            }
            chosen = Some(offer.pool.as_str());
        }
        if chosen != waiting.pool {
            moves.push((waiting.claim, chosen.map(str::to_owned)));
        }
    }
    moves
}

/// Among equal priorities, the namespace that has the fewest members goes first.
fn take_turns(
    claims: &mut [SelectorClaim<'_, '_>],
    shares: &BTreeMap<&str, BTreeMap<&str, Share>>,
    selects: impl Fn(usize, &str) -> bool,
) {
    let shares_of = |claim: &Claim| claim.team().and_then(|team| shares.get(team)).into_iter().flatten();
    let mut max_priorities = BTreeMap::new();
    for SelectorClaim { claim, group, .. } in claims.iter() {
        max_priorities.entry(*group).or_insert_with(|| {
            let selected = shares_of(claim).filter(|(pool, _)| selects(*group, pool));
            selected.map(|(_, share)| share.limits.max_priority).max().unwrap_or(i32::MAX)
        });
    }
    let priority =
        |waiting: &SelectorClaim<'_, '_>| Reverse(waiting.claim.priority.min(max_priorities[&waiting.group]));
    claims.sort_by_cached_key(|waiting| (priority(waiting), waiting.claim.created.timestamp(), &waiting.claim.name));

    let (mut rounds, mut places) = (BTreeMap::new(), BTreeMap::new());
    for waiting in claims.iter() {
        let taken = || shares_of(waiting.claim).map(|(_, share)| share.taken).sum::<u32>();
        let round = rounds.entry((waiting.claim.team(), priority(waiting))).or_insert_with(taken);
        *round += 1;
        places.insert(waiting.claim.name.as_str(), (priority(waiting), *round));
    }
    claims.sort_by_cached_key(|waiting| places.get(waiting.claim.name.as_str()).copied());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route<'a>(
        offers: Vec<Offer>,
        claims: Vec<(&'a Claim, Option<&str>)>,
        selects: impl Fn(usize, &str) -> bool,
    ) -> Vec<(&'a Claim, Option<String>)> {
        let claims = claims.into_iter().zip(0..).map(|((claim, pool), group)| SelectorClaim { claim, pool, group });
        super::route(offers, claims.collect(), BTreeMap::new(), selects)
    }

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

    #[test]
    fn a_claim_does_not_move_for_a_stale_member_that_it_would_not_take() {
        let stale = |pool, ready| Offer { lacks_current: true, ..Offer::new(pool, ready, 1) };
        let mut claim = Claim::new("c", "", Time::UNIX_EPOCH);
        for (current_only, moves) in [(false, 1), (true, 0)] {
            claim.current_only = current_only;
            assert_eq!(route(vec![stale("a", 0), stale("b", 1)], vec![(&claim, Some("a"))], |_, _| true).len(), moves);
        }
    }

    #[test]
    fn claims_in_groups_fare_as_they_would_alone_and_are_matched_far_less_often() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let outlooks = [Outlook::Sound, Outlook::Sound, Outlook::Failing, Outlook::Stopped];
            let offer = |pool: usize| Offer {
                asleep: rng.i64(0..2),
                building: rng.i64(0..3),
                outlook: outlooks[rng.usize(..4)],
                ..Offer::new(pool.to_string(), rng.i64(-1..4), rng.i64(3..9))
            };
            let offers: Vec<_> = (0..6).map(offer).collect();
            let claims: Vec<_> = (0..300).map(|n| Claim::new(format!("c{n}"), "", Time::UNIX_EPOCH)).collect();
            let groups: Vec<_> = claims.iter().map(|_| rng.usize(..4)).collect();
            let matches = std::cell::Cell::new(0);
            let selects = |group: usize, pool: &str| {
                matches.set(matches.get() + 1);
                pool != group.to_string()
            };
            let claims = |in_groups: bool| {
                let waiting = |(n, claim)| {
                    let group: usize = groups[n];
                    let pool = [None, Some("0"), Some("2"), Some("5")][group];
                    SelectorClaim { claim, pool, group: if in_groups { group } else { n } }
                };
                claims.iter().enumerate().map(waiting).collect()
            };

            let together = super::route(offers.clone(), claims(true), BTreeMap::new(), selects);
            let matches_together = matches.take();
            let alone = super::route(offers, claims(false), BTreeMap::new(), |n, pool| selects(groups[n], pool));
            assert_eq!(together, alone);
            assert!(matches_together * 3 < matches.get(), "{matches_together} of {}", matches.get());
        }
    }
}
