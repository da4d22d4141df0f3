//! Replays the pools of one group side by side, on one clock.

use chrono::TimeDelta;
use clusterpool::core::{Policy, Time};
use clusterpool_core::unstable::{Group, Neighbour};

use super::{
    claims_file::Arrival,
    pool::Pool,
    replay::{Outcome, Period, Replay},
};

#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub pools: &'a [Pool],
    /// For each pool.
    pub arrivals: &'a [Vec<Arrival>],
    pub build_time: TimeDelta,
    pub period: Period,
}

impl<'a> Run<'a> {
    /// The places of the pools that share a limit with this one, itself included.
    pub fn group_of(&self, place: usize) -> Vec<usize> {
        let group = self.pools[place].group();
        (0..self.pools.len())
            .filter(|other| *other == place || (group.is_some() && self.pools[*other].group() == group))
            .collect()
    }

    pub fn replay(&self, group: &[usize], report_progress: &mut dyn FnMut(Time)) -> anyhow::Result<Vec<Outcome>> {
        group.iter().try_for_each(|place| self.pools[*place].ensure_valid())?;
        let replays = group.iter().map(|place| self.start(*place, &self.pools[*place].policy));
        Ok(self.finish(replays.collect(), report_progress))
    }

    /// One pool with a `maxSize` of its own, in place of the limit that it shares.
    pub fn replay_apart(&self, place: usize, max_size: u32) -> Outcome {
        let mut policy = self.pools[place].policy.clone();
        (policy.shared_limit, policy.max_size) =
            (None, Some(policy.max_size.map_or(max_size, |own| own.min(max_size))));
        self.finish(vec![self.start(place, &policy)], &mut |_| {}).pop().unwrap_or_default()
    }

    fn start(&self, place: usize, policy: &Policy) -> Replay<'a> {
        Replay::new(&self.pools[place].name, policy, &self.arrivals[place], self.build_time, self.period)
    }

    fn finish(&self, mut pools: Vec<Replay<'a>>, report_progress: &mut dyn FnMut(Time)) -> Vec<Outcome> {
        let limit = pools.iter().filter_map(Replay::shared_max_size).min();
        fill(&mut pools, limit);
        let mut now = self.period.start;
        loop {
            for pool in &mut pools {
                pool.advance_to(now);
            }
            settle(&mut pools, limit);
            report_progress(now);
            match pools.iter().filter_map(Replay::next_event).min() {
                Some(next) if now < self.period.end => now = next.min(self.period.end),
                None if now < self.period.end => now = self.period.end,
                _ => return pools.into_iter().map(|pool| pool.outcome).collect(),
            }
        }
    }
}

/// The first claim finds the pools as full as their limit allows.
fn fill(pools: &mut [Replay<'_>], limit: Option<u32>) {
    let (mut lacking, mut room): (Vec<_>, _) =
        (pools.iter().map(Replay::first_size).collect(), limit.unwrap_or(u32::MAX));
    while room > 0 && lacking.iter().any(|count| *count > 0) {
        for (pool, lacking) in
            pools.iter_mut().zip(&mut lacking).filter(|(_, lacking)| **lacking > 0).take(room as usize)
        {
            pool.add_built_member();
            (*lacking, room) = (*lacking - 1, room - 1);
        }
    }
}

/// Plans each pool in turn, until none changes anything.
fn settle(pools: &mut [Replay<'_>], limit: Option<u32>) {
    // Their needs are from before the latest claims came, so the first plan of each waits for the others.
    for pool in &mut *pools {
        pool.needs = None;
    }
    let (mut place, mut unchanged) = (0, 0);
    while unchanged < pools.len() {
        // `plan` is shown no claimed members, and a limit that is lower by as many.
        let room = limit.map(|limit| limit.saturating_sub(pools.iter().map(Replay::claimed).sum()));
        let others = pools.iter().enumerate().filter(|(other, _)| *other != place);
        let others =
            others.map(|(_, other)| Neighbour { pool: other.name, max_size: u32::MAX, needs: other.needs.clone() });
        let group = Group { pool: pools[place].name, others: others.collect() };
        unchanged = if pools[place].reconcile(group, room) { 0 } else { unchanged + 1 };
        place = (place + 1) % pools.len();
    }
}
