//! The sizer against made-up demand, in a pool that is only counted.

use std::collections::VecDeque;

use fastrand::Rng;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    stored::{seal, unseal},
    *,
};
use crate::{Claim, State, Throttle, plan::testing::at};

/// A Monday.
const START: i64 = 1_767_571_200;
const BUILD: i64 = 20 * MINUTE;
const GOAL: Autoscale = Autoscale { served_at_once: 9_500, limit: 1_000 };

#[derive(Clone)]
struct Pool {
    demand: Demand,
    now: i64,
    /// Less the claims that wait.
    ready: i64,
    /// When each member that is being built will be ready.
    building: VecDeque<i64>,
    can_build: bool,
    /// For each claim, whether it was served at once.
    served: Vec<bool>,
    trimmed: usize,
    sizes: Vec<u32>,
}

impl Pool {
    fn new() -> Self {
        let mut demand = Demand::new(at(START));
        time_a_build(&mut demand, BUILD, |_| {});
        let (building, served, sizes) = Default::default();
        Self { demand, now: START, ready: 0, building, can_build: true, served, trimmed: 0, sizes }
    }

    /// `claims` gives the number that come at each tick, from the time since the start.
    fn run(&mut self, duration: i64, mut claims: impl FnMut(i64) -> usize) {
        for _ in 0..duration / TICK {
            self.now += TICK;
            while self.building.pop_front_if(|ready_at| *ready_at <= self.now).is_some() {
                self.ready += 1;
            }
            let new = (0..claims(self.now - START)).map(|number| Claim::new("", number.to_string(), at(self.now)));
            let new: Vec<_> = new.collect();
            let available = usize::try_from(self.ready).unwrap_or(0);
            self.demand.observe(GOAL, &arrivals(&new), available, at(self.now));
            self.demand.set_held_back(!self.can_build);
            self.served.extend((0..new.len()).map(|ahead| ahead < available));
            self.ready -= i64::try_from(new.len()).unwrap();
            self.sizes.push(self.demand.size());
            self.resize();
        }
    }

    fn resize(&mut self) {
        let lack = i64::from(self.demand.size()) - self.ready - i64::try_from(self.building.len()).unwrap();
        self.building.extend((0..lack).filter(|_| self.can_build).map(|_| self.now + BUILD));
        for _ in lack..0 {
            self.trimmed += 1;
            self.ready -= i64::from(self.building.pop_back().is_none());
        }
    }

    /// Runs for a week, and forgets the figures of that.
    fn warmed_up(claims: impl FnMut(i64) -> usize) -> Self {
        let mut pool = Self::new();
        pool.run(7 * DAY, claims);
        Self { served: Vec::new(), trimmed: 0, sizes: Vec::new(), ..pool }
    }

    fn share_served(&self) -> f64 {
        self.served.iter().filter(|served| **served).count() as f64 / self.served.len() as f64
    }

    /// Counted from the end of the warm-up.
    fn size_at(&self, time: i64) -> u32 {
        self.sizes[usize::try_from(time / TICK).unwrap() - 1]
    }
}

fn arrivals(claims: &[Claim]) -> Vec<Arrival<'_>> {
    claims
        .iter()
        .map(|claim| Arrival { uid: &claim.uid, created: claim.created, may_have_been_held_back: false })
        .collect()
}

fn time_a_build(demand: &mut Demand, seconds: i64, meanwhile: impl Fn(&mut Member)) {
    let mut member = Member::new("m", State::Provisioning, at(START));
    demand.watch_builds(&[&member], None, at(START));
    let mut halfway = member.clone();
    meanwhile(&mut halfway);
    demand.watch_builds(&[&halfway], None, at(START + seconds / 2));
    member.state = State::Ready;
    demand.watch_builds(&[&member], None, at(START + seconds));
}

/// Bursts of up to six: many from 9 to 17 on weekdays, and few otherwise.
fn office(seed: u64) -> impl FnMut(i64) -> usize + Clone {
    let mut rng = Rng::with_seed(seed);
    move |time| {
        let is_open = time / DAY % 7 < 5 && (9..17).contains(&(time % DAY / HOUR));
        if rng.f64() < if is_open { 0.5 } else { 0.01 } { rng.usize(1..=6) } else { 0 }
    }
}

#[test]
fn office_hours_are_learned_and_served_to_the_goal_with_few_members_wasted() {
    for seed in 0..3 {
        let mut pool = Pool::warmed_up(office(seed));
        pool.run(21 * DAY, office(seed + 100));
        assert!((0.94..0.975).contains(&pool.share_served()), "seed {seed}: {}", pool.share_served());
        assert!(pool.trimmed < pool.served.len() / 5, "seed {seed}: {} trimmed", pool.trimmed);
        let [night, noon, sunday] =
            [15 * DAY + 3 * HOUR, 15 * DAY + 12 * HOUR, 20 * DAY + 12 * HOUR].map(|time| pool.size_at(time));
        assert!(noon >= 10 && night <= noon / 3 && sunday <= noon / 3, "seed {seed}: {night}, {noon}, {sunday}");
    }
}

#[test]
fn members_are_built_ahead_of_a_nightly_job_and_not_kept_all_day() {
    let nightly = |time| if time % DAY == 2 * HOUR { 20 } else { 0 };
    let mut pool = Pool::warmed_up(nightly);
    pool.run(14 * DAY, nightly);
    assert!(pool.share_served() >= 0.94, "{}", pool.share_served());
    assert_eq!(pool.size_at(13 * DAY + 14 * HOUR), 0);
}

#[test]
fn a_size_falls_by_more_than_its_claims_only_a_build_time_after_it_last_rose() {
    let (mut pool, mut claims) = (Pool::warmed_up(office(1)), office(2));
    let (mut last_rise, mut trims) = (0, 0);
    for _ in 0..7 * DAY / TICK {
        let (size, served) = (pool.demand.size(), pool.served.len());
        pool.run(TICK, &mut claims);
        if pool.demand.size() > size {
            last_rise = pool.now;
        } else if (size - pool.demand.size()) as usize > pool.served.len() - served {
            trims += 1;
            assert!(pool.now - last_rise > BUILD);
        }
    }
    assert!(trims > 10);
}

#[test]
fn a_new_pool_covers_its_largest_burst_and_lets_go_within_two_days() {
    let mut pool = Pool::new();
    pool.run(3 * DAY, |time| if time == HOUR { 8 } else { 0 });
    assert_eq!([HOUR - TICK, HOUR, DAY + 23 * HOUR, 2 * DAY + HOUR].map(|time| pool.size_at(time)), [0, 8, 8, 0]);
    assert_eq!(pool.demand.next_decision(GOAL), None);
}

#[test]
fn a_pool_whose_claims_stop_empties_and_stops_waking() {
    let mut pool = Pool::warmed_up(office(1));
    pool.run(9 * DAY, |_| 0);
    assert!(pool.size_at(4 * DAY + 12 * HOUR) <= pool.size_at(12 * HOUR) / 2);
    assert_eq!((pool.demand.size(), pool.demand.next_decision(GOAL)), (0, None));
}

#[test]
fn misses_that_no_size_could_fix_do_not_raise_the_size() {
    let mut sound = Pool::warmed_up(office(1));
    let mut stopped = Pool { can_build: false, ..sound.clone() };
    sound.run(3 * DAY, office(2));
    stopped.run(3 * DAY, office(2));
    assert!(stopped.share_served() < 0.1);
    let [sound, stopped] = [sound, stopped].map(|pool| f64::from(pool.sizes.iter().sum::<u32>()));
    assert!(stopped <= 1.02 * sound, "{stopped} against {sound}");
}

#[test]
fn the_build_time_is_the_median_of_those_that_nothing_held_up() {
    let mut demand = Demand::new(at(START));
    time_a_build(&mut demand, 9_000, |member| member.paused = true);
    time_a_build(&mut demand, 9_000, |member| {
        member.throttle = Throttle::parse("0/3 nodes are available: 3 Insufficient cpu").map(Box::new);
    });
    assert_eq!(demand.measured_build_time(), None);
    for seconds in [600, 5_000, 660] {
        time_a_build(&mut demand, seconds, |_| {});
    }
    assert_eq!(demand.measured_build_time(), Some(660));
}

#[test]
fn claims_that_piled_up_while_the_controller_was_away_are_not_one_burst() {
    let mut demand = Demand::new(at(START));
    let claims: Vec<_> = (1..=9).map(|hour| Claim::new("", hour.to_string(), at(START + hour * HOUR))).collect();
    demand.observe(GOAL, &arrivals(&claims), 0, at(START + 10 * HOUR));
    assert_eq!(demand.size(), 1);
}

#[test]
fn a_stored_history_gives_nearly_the_same_sizes_and_counts_no_claim_twice() {
    let mut pool = Pool::warmed_up(office(1));
    pool.run(12 * HOUR, office(2));
    pool.run(TICK, |_| 3);
    let mut restarted = Pool { demand: pool.demand.to_string().parse().unwrap(), ..pool.clone() };
    let still_pending = Claim::new("", "0", at(pool.now));
    restarted.demand.observe(GOAL, &arrivals(&[still_pending]), 0, at(pool.now));
    assert_eq!(restarted.demand.to_string(), pool.demand.to_string());
    assert!(pool.demand.to_string().len() < 1000, "{}", pool.demand);

    pool.run(2 * DAY, office(3));
    restarted.run(2 * DAY, office(3));
    // The last few decisions are not stored, so a size may rise a tick sooner or later.
    let apart: u32 = pool.sizes.iter().zip(&restarted.sizes).map(|(one, other)| one.abs_diff(*other)).sum();
    assert!(apart <= pool.sizes.iter().sum::<u32>() / 50, "{apart}");
}

#[test]
fn the_stored_history_is_bounded_however_many_claims_come() {
    let mut demand = Demand::new(at(START));
    for second in START..START + HOUR {
        let claims = ["a", "b"].map(|uid| Claim::new("", uid, at(second)));
        demand.observe(GOAL, &arrivals(&claims), 0, at(second));
    }
    assert!(demand.to_string().len() <= 600 && demand.size() == GOAL.limit);
}

#[test]
fn a_clock_that_jumps_starts_the_learning_again() {
    for (step, size, follows_loss) in [(-DAY, 5, true), (1_000 * DAY, 0, false)] {
        let mut demand = Demand { follows_loss: false, ..Demand::after_loss(5, at(START)) };
        demand.observe(GOAL, &[], 0, at(START + step));
        assert_eq!(
            (demand.size(), demand.learning(GOAL)),
            (size, Some(Learning { since: at(START + step), follows_loss }))
        );
    }
}

#[test]
fn the_history_that_release_0_1_1_stored_opens_and_is_written_smaller() {
    let wide = include_str!("../../tests/data/demand-0.1.1.txt").trim();
    let demand: Demand = wide.parse().unwrap();
    let again: Demand = demand.to_string().parse().unwrap();
    assert_eq!(
        (demand.size(), again.size(), again.began, again.latest_claim),
        (1, 1, demand.began, demand.latest_claim)
    );
    assert!(demand.latest_claim.is_some() && demand.to_string().len() * 20 < wide.len());
}

#[test]
fn text_that_was_cut_or_edited_is_refused() {
    let text = Demand::new(at(START)).to_string();
    for damaged in [
        "",
        "v2:",
        &text[..text.len() - 4],
        &text.replacen("AAAA", "AAAB", 1),
        &text.replace("v2:", "v1:"),
        &text.replace("v2:", "v3:"),
    ] {
        assert!(damaged.parse::<Demand>().is_err(), "{damaged}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The checksum is made to fit, so that the damage reaches the reader and the sizer.
    #[test]
    fn fuzz_a_forged_history_is_refused_or_keeps_within_the_limit(
        edits in proptest::collection::vec((0..4_000_usize, any::<u8>()), 1..6),
    ) {
        let mut pool = Pool::new();
        pool.run(HOUR, |_| 1);
        let mut bytes = unseal(&pool.demand.to_string()).unwrap();
        for (place, byte) in edits {
            let place = place % bytes.len();
            bytes[place] = byte;
        }
        if let Ok(demand) = seal(bytes).parse() {
            pool.demand = demand;
            pool.run(HOUR, |_| 1);
            prop_assert!(pool.demand.size() <= GOAL.limit);
        }
    }
}
