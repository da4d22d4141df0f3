//! The best size that never changes, chosen with hindsight and with no caps.

use chrono::TimeDelta;
use serde::Serialize;

use super::{claims_file::Arrival, replay::Period};

/// The claims in ten thousand to serve at once, for a pool that names no goal.
pub(super) const USUAL_GOAL: u16 = 9_500;

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fixed {
    pub size: usize,
    pub served_at_once: f64,
    pub idle_hours: f64,
}

/// For each claim, the claims in the last build time, itself included. A fixed size serves it at once if it is as large.
pub(super) fn depths(arrivals: &[Arrival], build_time: TimeDelta) -> Vec<usize> {
    let replaced_by = |claim: &Arrival| arrivals.partition_point(|earlier| earlier.at + build_time <= claim.at);
    arrivals.iter().enumerate().map(|(earlier, claim)| earlier + 1 - replaced_by(claim)).collect()
}

/// The smallest size that serves `goal` in ten thousand claims at once.
pub(super) fn best(arrivals: &[Arrival], depths: &[usize], build_time: TimeDelta, period: Period, goal: u16) -> Fixed {
    let mut counted = depths[arrivals.partition_point(|claim| claim.at < period.counted_from)..].to_vec();
    counted.sort_unstable();
    let to_serve = (counted.len() as u64 * u64::from(goal)).div_ceil(10_000);
    let size = counted.iter().zip(1..=to_serve).map(|(depth, _)| *depth).last().unwrap_or(0);

    // Each claim takes the member that was ordered for the claim `size` places before it.
    let ready_at = |place: usize| place.checked_sub(size).map_or(period.start, |at| arrivals[at].at + build_time);
    let taken_at = |place: usize| arrivals.get(place).map_or(period.end, |claim| claim.at);
    let idle = (0..arrivals.len() + size).map(|place| period.counted_seconds(ready_at(place), taken_at(place)));
    Fixed {
        size,
        served_at_once: counted.partition_point(|depth| *depth <= size) as f64 / counted.len() as f64,
        idle_hours: idle.sum::<f64>() / 3600.0,
    }
}
