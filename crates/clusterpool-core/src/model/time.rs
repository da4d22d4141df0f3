use std::time::Duration;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};

/// How long a claim or a namespace that came back from a backup waits for its member to come back too.
pub(crate) const RESTORE_WAIT: Duration = Duration::from_hours(24);

/// A moment, in UTC.
pub type Time = DateTime<Utc>;

/// A moment on a clock that never steps, from which intervals such as timeouts and retries are measured. Adding
/// [`Observed::clock_offset`](crate::Observed::clock_offset) gives the [`Time`]. A caller with one clock uses that.
pub type MonotonicTime = Time;

/// Saturates, because users choose the durations.
pub(crate) fn after(start: Time, duration: Duration) -> Time {
    TimeDelta::from_std(duration).ok().and_then(|delta| start.checked_add_signed(delta)).unwrap_or(Time::MAX_UTC)
}

pub(crate) fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Tells whether deadlines have passed, and keeps the nearest one that has not.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timer {
    pub now: Time,
    pub wake: Option<Time>,
    clock_offset: TimeDelta,
}

impl Timer {
    pub fn new(now: Time) -> Self {
        Self::with_offset(now, TimeDelta::zero())
    }

    pub fn with_offset(now: Time, clock_offset: TimeDelta) -> Self {
        Self { now, wake: None, clock_offset }
    }

    pub fn monotonic_now(&self) -> MonotonicTime {
        self.now - self.clock_offset
    }

    pub fn wall_time(&self, time: MonotonicTime) -> Time {
        time.checked_add_signed(self.clock_offset).unwrap_or(Time::MAX_UTC)
    }

    pub fn has_elapsed(&mut self, interval: Duration, since: MonotonicTime) -> bool {
        self.reached(after(self.wall_time(since), interval))
    }

    pub fn is_due(&mut self, time: MonotonicTime) -> bool {
        self.reached(self.wall_time(time))
    }

    pub fn reached(&mut self, deadline: Time) -> bool {
        let reached = deadline <= self.now;
        if !reached {
            self.wake_at(deadline);
        }
        reached
    }

    pub fn wake_at(&mut self, deadline: Time) {
        self.wake = Some(self.wake.map_or(deadline, |wake| wake.min(deadline)));
    }
}
