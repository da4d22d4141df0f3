//! The figures of several pools, and what their shared limits save.

use std::collections::BTreeSet;

use clusterpool::core::Time;
use serde::Serialize;

use super::{
    replay::{Outcome, Period},
    report::percent,
    run::Run,
};
use crate::terminal::{plain, table, time};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    #[serde(flatten)]
    all: Figures,
    pools: Vec<PoolFigures>,
    shared_limits: Vec<SharedLimit>,
    #[serde(skip)]
    period: Period,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    claims: usize,
    /// Unset if there is no claim.
    served_at_once: Option<f64>,
    idle_hours: f64,
    given_up: usize,
    #[serde(skip)]
    served: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolFigures {
    pool: String,
    #[serde(flatten)]
    figures: Figures,
    /// The smallest `maxSize` of its own with which it serves as many claims at once as under its shared limit.
    separate_max_size: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SharedLimit {
    name: String,
    max_size: u32,
    #[serde(flatten)]
    figures: Figures,
    /// The sum over its pools.
    separate_max_size: u64,
}

impl Figures {
    fn new(claims: usize, served: usize, idle_hours: f64, given_up: usize) -> Self {
        Self {
            claims,
            served,
            served_at_once: (claims > 0).then(|| served as f64 / claims as f64),
            idle_hours,
            given_up,
        }
    }

    fn sum(pools: &[PoolFigures]) -> Self {
        pools.iter().fold(Self::new(0, 0, 0.0, 0), |sum, PoolFigures { figures: it, .. }| {
            Self::new(
                sum.claims + it.claims,
                sum.served + it.served,
                sum.idle_hours + it.idle_hours,
                sum.given_up + it.given_up,
            )
        })
    }

    fn share(&self) -> String {
        self.served_at_once.map_or("-".into(), percent)
    }

    fn row(&self, title: &str, separate_max_size: Option<u32>) -> Vec<String> {
        let separate = separate_max_size.map_or("-".into(), |size| size.to_string());
        let (claims, idle, given_up) =
            (self.claims.to_string(), format!("{:.1}", self.idle_hours), self.given_up.to_string());
        vec![title.into(), claims, self.share(), idle, given_up, separate]
    }
}

impl Report {
    pub fn new(run: &Run<'_>, mut report_progress: impl FnMut(Time)) -> anyhow::Result<Self> {
        let (mut pools, mut shared_limits) = (Vec::new(), Vec::new());
        for group in (0..run.pools.len()).map(|place| run.group_of(place)).collect::<BTreeSet<_>>() {
            let limits = group.iter().filter_map(|place| run.pools[*place].policy.shared_limit.as_ref());
            let (limit, first) = (limits.min_by_key(|limit| limit.max_size), pools.len());
            for (place, outcome) in group.iter().zip(run.replay(&group, &mut report_progress)?) {
                pools.push(PoolFigures::new(run, *place, &outcome, limit.map(|limit| limit.max_size)));
            }
            shared_limits.extend(limit.map(|limit| SharedLimit {
                name: limit.name.clone(),
                max_size: limit.max_size,
                figures: Figures::sum(&pools[first..]),
                separate_max_size: pools[first..].iter().filter_map(|pool| pool.separate_max_size).map(u64::from).sum(),
            }));
        }
        Ok(Self { all: Figures::sum(&pools), pools, shared_limits, period: run.period })
    }

    pub fn describe(&self) -> String {
        let heading =
            ["", "CLAIMS", "SERVED AT ONCE", "IDLE HOURS", "GIVEN UP", "SEPARATE MAXSIZE"].map(String::from).into();
        let pools = self.pools.iter().map(|pool| pool.figures.row(&pool.pool, pool.separate_max_size));
        let rows: Vec<_> = [heading].into_iter().chain(pools).chain([self.all.row("all", None)]).collect();
        let limits = self.shared_limits.iter().map(|SharedLimit { name, max_size, figures, separate_max_size }| {
            format!(
                "\nThe shared limit {} of {max_size} serves {} of claims at once. To serve each pool's claims as well, \
                 separate limits would add up to {separate_max_size}.",
                plain(name),
                figures.share(),
            )
        });
        let Period { counted_from, end, .. } = self.period;
        format!(
            "Claims from {} to {}\n\n{}{}",
            time(counted_from),
            time(end),
            table("", &rows),
            limits.collect::<Vec<_>>().concat()
        )
    }
}

impl PoolFigures {
    fn new(run: &Run<'_>, place: usize, outcome: &Outcome, shared_max_size: Option<u32>) -> Self {
        let (claims, served) = outcome.count(&run.arrivals[place], run.period);
        let serves_as_many = |size| run.replay_apart(place, size).count(&run.arrivals[place], run.period).1 >= served;
        // It never has more members than its largest target and one for each claim.
        let largest_target = outcome.sizes.iter().map(|(_, size)| *size).max().unwrap_or(0);
        let most_members = u32::try_from(run.arrivals[place].len()).unwrap_or(u32::MAX).saturating_add(largest_target);
        Self {
            pool: run.pools[place].name.clone(),
            figures: Figures::new(claims, served, outcome.idle_seconds / 3600.0, outcome.given_up),
            // A pool that has claims needs room for one member, even if it serves none at once.
            separate_max_size: shared_max_size
                .map(|most| smallest((claims > 0).into(), most.min(most_members), serves_as_many)),
        }
    }
}

/// The smallest size in this range that is enough, or else the largest.
fn smallest(mut least: u32, mut most: u32, is_enough: impl Fn(u32) -> bool) -> u32 {
    while least < most {
        let middle = least.midpoint(most);
        if is_enough(middle) { most = middle } else { least = middle + 1 }
    }
    most
}
