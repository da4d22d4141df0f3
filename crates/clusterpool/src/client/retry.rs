//! The pause between tries of something that is never given up.

use std::time::Duration;

/// Short and constant: after an outage a job has one lifetime to renew, so it must not be deep in a backoff.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// An outage shows itself in several ways, each of which is told once.
const MOST_WARNINGS: usize = 5;

/// One run of failures.
#[derive(Default)]
pub(super) struct Retry {
    told: Vec<String>,
}

impl Retry {
    pub fn warn(&mut self, problem: String) {
        if self.told.len() < MOST_WARNINGS && !self.told.contains(&problem) {
            tracing::warn!("{problem}; trying again");
            self.told.push(problem);
        }
    }

    /// Of a random length, so that jobs don't come back in step.
    pub async fn pause(at_most: Duration) {
        tokio::time::sleep(at_most.min(LONGEST_PAUSE) * fastrand::u32(50..=100) / 100).await;
    }
}
