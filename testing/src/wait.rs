//! Waiting on conditions, in place of sleeps.

use std::time::{Duration, Instant};

/// Generous, because two cores run several API servers at once. A passing test never waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for a condition. `probe` returns what it saw when that is not yet what is wanted.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe().await {
            Ok(found) => return found,
            Err(seen) if started.elapsed() > PATIENCE => panic!("timed out: {seen}"),
            Err(_) => {
                tokio::time::sleep(
                    (started.elapsed() / 10).clamp(Duration::from_millis(15), Duration::from_millis(200)),
                )
                .await
            }
        }
    }
}

pub fn holds(condition: bool, seen: impl std::fmt::Debug) -> Result<(), String> {
    if condition { Ok(()) } else { Err(format!("{seen:?}")) }
}
