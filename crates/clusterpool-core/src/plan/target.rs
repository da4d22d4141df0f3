//! How many members the pool should have. Nothing else reads [`Policy::size`] or [`Policy::running_count`].

use std::cmp::Reverse;

use crate::{Demand, Policy, Schedule, model::time::Timer};

#[derive(Clone, Copy)]
pub(crate) struct Target<'p> {
    /// The open schedule that sets the floor.
    pub schedule: Option<&'p Schedule>,
    /// The size without autoscaling.
    pub floor: u32,
    pub running_count: Option<u32>,
    size: u32,
    /// Autoscaling asks for more than the caps leave room for.
    pub is_capped: bool,
}

impl<'p> Target<'p> {
    /// The floor, by `size` and the schedules.
    pub fn of(policy: &'p Policy, timer: &mut Timer) -> Self {
        let mut open = Vec::new();
        for schedule in &policy.schedules {
            if schedule.window.watch(timer) {
                open.push(schedule);
            }
        }
        let running_count = |schedule: &Schedule| schedule.running_count.or(policy.running_count);
        let schedule = open.into_iter().max_by_key(|schedule| {
            (schedule.size, running_count(schedule).unwrap_or(u32::MAX), Reverse(&schedule.name))
        });
        let floor = schedule.map_or(policy.size, |schedule| schedule.size);
        Self {
            schedule,
            floor,
            running_count: schedule.map_or(policy.running_count, running_count),
            size: floor,
            is_capped: false,
        }
    }

    pub fn raise_to(&mut self, demand: &Demand, policy: &Policy, room: u32) {
        let wanted = policy.autoscale.map_or(0, |goal| demand.size().min(goal.limit));
        self.size = self.floor.max(wanted.min(room));
        self.is_capped = wanted > self.size;
    }

    pub fn size(self) -> u32 {
        self.size
    }

    /// Unclaimed members, less the target and the claims that wait. Negative if the pool is short.
    pub fn drift(self, unclaimed: u32, waiting_claims: u32) -> i64 {
        i64::from(unclaimed) - i64::from(self.size) - i64::from(waiting_claims)
    }
}

#[cfg(test)]
mod tests {
    use crate::Fault;
    use crate::{Autoscale, Schedule, Window, plan::testing::*};

    /// From minute `start` of each hour. The tests begin in minute 16.
    fn hourly(start: u32, minutes: i64) -> Window {
        Window::new(&format!("{start} * * * *"), seconds(60 * minutes), None).unwrap()
    }

    fn target(pool: &Pool) -> (u32, Option<i64>) {
        pool.with_plan(|plan| (plan.target, plan.wake.map(|wake| wake.timestamp() / 60)))
    }

    #[test]
    fn the_largest_open_schedule_replaces_the_size_and_the_pool_wakes_for_each_edge() {
        let mut pool = Pool::new(2, &[]);
        pool.policy.schedules = vec![Schedule::new("low", hourly(20, 30), 0), Schedule::new("high", hourly(30, 10), 5)];
        for (minute, size, wake) in [(16, 2, 20), (20, 0, 30), (30, 5, 40), (40, 0, 50), (50, 2, 80)] {
            pool.now = at(60 * minute);
            assert_eq!((target(&pool), pool.actions().len()), ((size, Some(wake)), size as usize));
        }
        pool.now = at(60 * 35);
        assert_eq!(
            pool.condition("Sized").message,
            "the target is 5, by the schedule high (until 1970-01-01T00:40:00Z)"
        );
        assert_eq!(pool.condition("Ready").message, "0 of 5 members are available");
    }

    #[test]
    fn a_schedule_replaces_the_running_count_or_inherits_it() {
        let mut pool = Pool::new(2, &["m0 ready", "m1 standby"]);
        pool.policy.running_count = Some(1);
        pool.policy.schedules = vec![Schedule::new("day", hourly(0, 30), 2)];
        assert!(pool.actions().is_empty());
        pool.policy.schedules[0].running_count = Some(2);
        assert_eq!(pool.actions(), ["resume m1"]);
    }

    #[test]
    fn a_pool_with_neither_schedules_nor_autoscaling_has_no_new_condition_or_timer() {
        Pool::new(1, &["m0 ready"]).with_plan(|plan| {
            assert!(plan.status.condition("Sized").is_none() && plan.demand.is_none() && plan.wake.is_none());
        });
    }

    #[test]
    fn outside_its_windows_a_rollout_is_held_with_no_surge_until_the_next_opens() {
        let slow = Pool::new(1, &["m0 ready old"]);
        let rolling = Pool::new(1, &["m0 ready old"]).rolling(1, 0);
        let mut stuck = Pool::new(1, &["m0 provisioning old"]);
        stuck.member("m0").fault = Some(Fault::NeedsEdit);
        for (mut pool, step) in [(slow, "delete m0 Stale"), (rolling, "create"), (stuck, "delete m0 Failed")] {
            pool.policy.rollout_windows = vec![hourly(40, 5), hourly(20, 5)];
            assert!(pool.actions().is_empty() && pool.with_plan(|plan| plan.rollout_held));
            let progress = pool.condition("Progressing");
            assert!(progress.reason == "OutsideWindow" && progress.message.contains("1970-01-01T00:20:00Z"));
            pool.now = pool.with_plan(|plan| plan.wake).unwrap();
            assert_eq!((pool.actions(), pool.with_plan(|plan| plan.rollout_held)), (vec![step.to_owned()], false));
        }
    }

    fn after_a_burst(claims: usize, limit: u32) -> Pool {
        let mut pool = Pool::new(1, &["m0 ready"]);
        pool.policy.autoscale = Some(Autoscale::new(9_500, limit));
        for number in 0..claims {
            pool.claim(&format!("c{number}")).created = at(NOW);
        }
        pool.claim("invalid").problem = Some("no".into());
        pool.remember();
        pool
    }

    #[test]
    fn a_burst_raises_the_target_at_once_and_its_claims_count_only_once() {
        let mut pool = after_a_burst(3, 10);
        pool.remember();
        assert_eq!((target(&pool).0, pool.condition("Sized").reason), (3, "Learning"));
    }

    #[test]
    fn the_limit_bounds_autoscaling_but_not_a_schedule() {
        let mut pool = after_a_burst(9, 4);
        let sized = pool.condition("Sized");
        assert_eq!((target(&pool).0, sized.status, sized.reason), (4, Some(false), "LimitReached"));
        pool.policy.autoscale = Some(Autoscale::new(9_500, 2));
        assert_eq!(target(&pool).0, 2);
        pool.policy.schedules = vec![Schedule::new("day", hourly(0, 30), 12)];
        assert_eq!((target(&pool).0, pool.condition("Sized").status), (12, Some(true)));
    }

    #[test]
    fn a_limit_that_is_lowered_is_reached_at_once() {
        for limit in [0, 2] {
            let mut pool = after_a_burst(3, 10);
            (pool.policy.size, pool.policy.autoscale) = (0, Some(Autoscale::new(9_500, limit)));
            assert_eq!(pool.condition("Sized").reason, "LimitReached");
        }
    }

    #[test]
    fn a_limit_of_zero_stops_being_reached_by_itself() {
        let mut pool = after_a_burst(1, 0);
        pool.policy.size = 0;
        assert_eq!(pool.condition("Sized").reason, "LimitReached");
        while let Some(wake) = pool.with_plan(|plan| plan.wake).filter(|wake| *wake < at(10 * 86_400)) {
            pool.now = wake;
            pool.remember();
        }
        assert_eq!(pool.condition("Sized").reason, "Learning");
    }

    #[test]
    fn the_history_outlasts_a_slip_in_the_spec_but_not_the_end_of_autoscaling() {
        let mut pool = after_a_burst(3, 10);
        pool.policy.autoscale = None;
        assert!(pool.with_plan(|plan| plan.demand.is_none() && plan.target == 1));
        pool.policy.problems.push("autoscale: no".into());
        assert!(pool.with_plan(|plan| plan.demand.is_some()));
    }
}
