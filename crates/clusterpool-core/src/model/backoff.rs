//! The pause before another try.

use std::time::Duration;

use super::time::{Time, after};

/// A pause that doubles with each failure, up to a limit.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// A backoff from `first` to `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The pause after this many failures in a row.
    pub fn delay(self, failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(self.longest)
    }

    /// When to try again after this many failures in a row, of which the latest was at `latest`.
    pub fn retry_at(self, failures: u32, latest: Time) -> Time {
        after(latest, self.delay(failures))
    }
}
