//! The wall clock, checked against a monotonic one.

use std::time::Instant;

use chrono::{TimeDelta, Utc};
use clusterpool_core::Time;

/// Less than this between two readings is drift, or the time between reading one clock and the other.
const SMALLEST_STEP: TimeDelta = TimeDelta::seconds(1);

pub(super) struct Clock {
    wall: Time,
    monotonic: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { wall: Utc::now(), monotonic: Instant::now() }
    }

    /// The time, and how far the wall clock has stepped since the last reading, if it has.
    pub fn read(&mut self) -> (Time, Option<TimeDelta>) {
        let earlier = std::mem::replace(self, Self::start());
        let passed = TimeDelta::from_std(self.monotonic - earlier.monotonic).unwrap_or_default();
        let step = self.wall - earlier.wall - passed;
        (self.wall, (step.abs() >= SMALLEST_STEP).then_some(step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_told_once() {
        let mut clock = Clock::start();
        clock.wall += TimeDelta::minutes(10) + TimeDelta::seconds(30);
        assert_eq!(clock.read().1.map(|step| step.num_minutes()), Some(-10));
        assert_eq!(clock.read().1, None);
    }
}
