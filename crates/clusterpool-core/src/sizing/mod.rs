//! Learns how many members a pool needs from the claims that it gets.
//!
//! A member ordered now is ready one build time later. So a claim is served at once if the size one build time before
//! it was at least its *depth*: the number of claims since then, itself included. `forecast.rs` says how many claims
//! to expect, and `margin.rs` how far above that the size must be. Times are seconds since 1970.

mod builds;
mod fields;
mod forecast;
mod margin;
mod newcomers;
mod stored;
#[cfg(test)]
mod tests;
mod trail;
mod week;

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use self::{
    builds::Builds,
    forecast::Forecast,
    margin::Margin,
    newcomers::Newcomers,
    trail::{Arrivals, Decision, Decisions},
};
use crate::{Autoscale, Member, Time};

pub(crate) use self::newcomers::Arrival;
pub use self::stored::DemandError;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The size is decided this often, and at each claim.
const TICK: i64 = 5 * MINUTE;
/// Until then there is no forecast worth judging.
const FIRST_FORECAST: i64 = 12 * HOUR;
/// For at least this long, the size covers the deepest recent burst whatever the forecast says.
const LEARNING: i64 = 2 * DAY;
/// A pool with no claim for this long needs no members. A weekly job still keeps its pool.
const DORMANT_AFTER: i64 = 8 * DAY;
/// What was learned before a silence this long is dropped, which also bounds the work of catching up.
const FORGOTTEN_AFTER: i64 = 56 * DAY;
/// A size is kept for one build time, and at least this long, unless claims use the members up.
const SHORTEST_HOLD: i64 = 15 * MINUTE;
/// A claim that is first seen later than this waited for the controller, and not for a member.
const SEEN_IN_TIME: i64 = MINUTE;

/// What an autoscaled pool has learned of its claims. Its size is bounded.
///
/// Hand [`Plan::demand`](crate::Plan::demand) to the next reconcile as [`Observed::demand`](crate::Observed::demand).
/// To keep it across a restart, store it as text and parse that. Losing it is safe: the pool learns again.
#[derive(Debug, Clone)]
pub struct Demand {
    /// When learning began.
    began: i64,
    /// Learning began because an earlier history was lost.
    follows_loss: bool,
    /// When the size was last decided.
    decided: i64,
    size: u32,
    /// The size would be larger but for the pool's limit.
    is_limited: bool,
    latest_claim: Option<i64>,
    /// Whether something other than its size keeps the pool from building, and when that was last so.
    is_held_back: bool,
    last_held_back: Option<i64>,
    /// The greatest depth of this day, and of the day before.
    deepest: [u32; 2],
    forecast: Forecast,
    margin: Margin,
    builds: Builds,
    newcomers: Newcomers,
    arrivals: Arrivals,
    decisions: Decisions,
}

/// A time in which too little is known to go by the forecast alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Learning {
    pub since: Time,
    pub follows_loss: bool,
}

impl Demand {
    pub(crate) fn new(now: Time) -> Self {
        let now = now.timestamp();
        Self {
            began: now,
            follows_loss: false,
            decided: now,
            size: 0,
            is_limited: false,
            latest_claim: None,
            is_held_back: false,
            last_held_back: None,
            deepest: [0; 2],
            forecast: Forecast::new(now),
            margin: Margin::default(),
            builds: Builds::default(),
            newcomers: Newcomers::since(now - TICK),
            arrivals: Arrivals::default(),
            decisions: Decisions::default(),
        }
    }

    /// A fresh start for a pool whose history is missing or unreadable. The pool says so, and keeps its last `size`
    /// for a day or two.
    pub fn after_loss(size: u32, now: Time) -> Self {
        Self { follows_loss: true, size, deepest: [size, 0], ..Self::new(now) }
    }

    /// Catches up with the time, and learns from the claims that it has not met before.
    ///
    /// `pending` are the claims that have no member, and `available` the members that are ready or asleep.
    pub(crate) fn observe(&mut self, goal: Autoscale, pending: &[Arrival<'_>], available: usize, now: Time) {
        self.follow_clock(now);
        let now = now.timestamp();
        if self.is_held_back {
            self.last_held_back = Some(now);
        }
        let newcomers = self.newcomers.among(pending, now);
        let mut spare = available.saturating_sub(pending.len() - newcomers.len());
        for together in newcomers.chunk_by(|one, other| one == other) {
            let at = together[0].min(now).max(self.decided);
            self.tick_until(goal, at);
            self.pass_time(at);
            for _ in together {
                self.learn_from_claim(goal, spare > 0, now - at > SEEN_IN_TIME);
                spare = spare.saturating_sub(1);
            }
            self.decide(goal, u32::try_from(together.len()).unwrap_or(u32::MAX));
        }
        self.tick_until(goal, now);
        // The limit may have been lowered since the last decision.
        self.size = self.size.min(goal.limit);
        self.is_limited |= self.cautious_size(goal) > goal.limit;
    }

    /// Times the members that are being built.
    pub(crate) fn watch_builds(&mut self, members: &[&Member], watching_since: Option<Time>, now: Time) {
        self.builds.watch(members, watching_since, now);
    }

    /// Notes whether the pool can't build as it wants to. The misses which follow from that are not put down to its size.
    pub(crate) fn set_held_back(&mut self, is_held_back: bool) {
        self.is_held_back = is_held_back;
    }

    pub(crate) fn size(&self) -> u32 {
        self.size
    }

    /// In seconds, once a build has been timed.
    pub(crate) fn measured_build_time(&self) -> Option<i64> {
        self.builds.measured()
    }

    pub(crate) fn is_limited(&self, goal: Autoscale) -> bool {
        self.is_limited && self.size >= goal.limit
    }

    pub(crate) fn learning(&self, goal: Autoscale) -> Option<Learning> {
        let since = Time::from_timestamp(self.began, 0).filter(|_| self.is_learning(goal))?;
        Some(Learning { since, follows_loss: self.follows_loss })
    }

    /// When the size may next change without a claim.
    pub(crate) fn next_decision(&self, goal: Autoscale) -> Option<Time> {
        let has_forecast = self.margin.has_enough_claims(goal) && !self.is_dormant();
        let next = if has_forecast || self.size != self.cautious_size(goal).min(goal.limit) {
            self.next_tick()
        } else if self.size > 0 || self.is_limited {
            (self.decided.div_euclid(DAY) + 1) * DAY
        } else {
            return None;
        };
        Time::from_timestamp(next, 0)
    }

    fn next_tick(&self) -> i64 {
        (self.decided.div_euclid(TICK) + 1) * TICK
    }

    fn is_dormant(&self) -> bool {
        self.latest_claim.is_none_or(|latest| self.decided - latest > DORMANT_AFTER)
    }

    fn is_learning(&self, goal: Autoscale) -> bool {
        self.decided - self.began < LEARNING || !self.margin.has_enough_claims(goal)
    }

    fn cautious_size(&self, goal: Autoscale) -> u32 {
        if self.is_learning(goal) { self.deepest[0].max(self.deepest[1]) } else { 0 }
    }

    /// Starts again after a long silence, or if the history lies in the future. A small step back is sat out.
    fn follow_clock(&mut self, now: Time) {
        let gap = now.timestamp() - self.decided;
        let fresh = match gap {
            FORGOTTEN_AFTER.. => Self::new(now),
            _ if gap < -HOUR => Self::after_loss(self.size, now),
            _ => return,
        };
        *self = Self { builds: std::mem::take(&mut self.builds), ..fresh };
    }

    fn tick_until(&mut self, goal: Autoscale, end: i64) {
        while self.next_tick() <= end {
            self.pass_time(self.next_tick());
            self.decide(goal, 0);
        }
    }

    fn pass_time(&mut self, now: i64) {
        let earlier = self.decisions.in_force_at(now - self.builds.time());
        self.forecast.pass_time(self.decided, now, earlier.map(|decision| &decision.prediction));
        if now.div_euclid(HOUR) != self.decided.div_euclid(HOUR) {
            self.margin.age_one_hour();
        }
        if now.div_euclid(DAY) != self.decided.div_euclid(DAY) {
            self.deepest = [0, self.deepest[0]];
        }
        self.decided = now;
    }

    fn learn_from_claim(&mut self, goal: Autoscale, found_member: bool, seen_late: bool) {
        let (now, build_time) = (self.decided, self.builds.time());
        let depth = self.arrivals.add(now, build_time);
        self.deepest[0] = self.deepest[0].max(depth);
        self.latest_claim = Some(now);
        let earlier = self.decisions.in_force_at(now - build_time);
        self.forecast.add_claim(earlier.map(|decision| &decision.prediction));

        let Some(earlier) = earlier.filter(|_| now - self.began >= FIRST_FORECAST) else { return };
        self.margin.add_depth(depth, earlier.prediction.claims);
        if now - self.began >= LEARNING {
            // A pool that could not build is judged by what its size would have served.
            let is_excused = seen_late || self.last_held_back.is_some_and(|at| now - at <= build_time + TICK);
            self.margin.add_outcome(goal, found_member || (is_excused && depth <= earlier.size));
        }
    }

    /// The size falls as claims take members, which wastes none, and otherwise only after a hold.
    fn decide(&mut self, goal: Autoscale, claims: u32) {
        let (now, build_time) = (self.decided, self.builds.time());
        let prediction = self.forecast.predict(now, build_time);
        let by_forecast = if self.is_dormant() { 0.0 } else { self.margin.size_for(goal, prediction.claims) };
        let cautious = self.cautious_size(goal);
        // The forecast raises the size only at a tick, and a large size not by a trifle.
        let may_rise = claims == 0 && whole(by_forecast) > self.size.saturating_add(self.size.isqrt() / 3);
        let wanted = whole(by_forecast).min(if may_rise { u32::MAX } else { self.size }).max(cautious);
        // Rounding up here keeps a forecast that hovers at a whole number from building and deleting one member.
        let worth_keeping = whole(by_forecast.ceil()).max(cautious);

        let hold = build_time.max(SHORTEST_HOLD);
        let kept = self.decisions.most_worth_keeping_since(now - hold).max(worth_keeping);
        self.size = self.size.saturating_sub(claims).min(kept).max(wanted).min(goal.limit);
        self.is_limited = whole(by_forecast).max(cautious) > goal.limit;
        self.follows_loss &= self.is_learning(goal);
        self.decisions.add(Decision { at: now, prediction, worth_keeping, size: self.size }, hold);
    }
}

/// Rounds down, and saturates.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "that is the purpose")]
fn whole(number: f64) -> u32 {
    number as u32
}

/// What is left of 1 after `elapsed`.
fn fade(elapsed: i64, half_life: i64) -> f64 {
    (-(elapsed as f64) / half_life as f64).exp2()
}

/// The stored form, which [`FromStr`](std::str::FromStr) reads.
impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&stored::encode(self))
    }
}

impl Hash for Demand {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.began, self.decided, self.size, self.latest_claim).hash(state);
    }
}
