//! Bounds how many members are worked on at once, without letting those that hang keep the others waiting.

use std::{pin::pin, time::Duration};

use tokio::{sync::Semaphore, time::timeout};

use super::settings::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Prompt,
    /// For a member whose last turn overran. Members that keep hanging so queue only behind each other.
    Slow,
}

pub(super) struct Turns {
    prompt: Semaphore,
    slow: Semaphore,
    length: Duration,
}

impl Turns {
    pub fn new(settings: &Settings) -> Self {
        let permits = || Semaphore::new(settings.concurrency.into());
        Self { prompt: permits(), slow: permits(), length: settings.call_timeout / 10 }
    }

    /// Waits for a turn, and does the work. Work that overruns goes on, but frees its permit. Returns the next lane too.
    pub async fn take<T>(&self, lane: Lane, work: impl Future<Output = T>) -> (T, Lane) {
        let permits = match lane {
            Lane::Prompt => &self.prompt,
            Lane::Slow => &self.slow,
        };
        let permit = permits.acquire().await;
        let mut work = pin!(work);
        if let Ok(outcome) = timeout(self.length, &mut work).await {
            return (outcome, Lane::Prompt);
        }
        drop(permit);
        (work.await, Lane::Slow)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures::{FutureExt, future::join_all};

    use super::*;

    fn turns(length: Duration) -> Turns {
        Turns { prompt: Semaphore::new(2), slow: Semaphore::new(2), length }
    }

    #[tokio::test]
    async fn a_full_lane_holds_back_its_own_work_and_not_that_of_the_other() {
        let turns = turns(Duration::from_hours(1));
        let mut hung = pin!(join_all((0..2).map(|_| turns.take(Lane::Slow, pending::<()>()))));
        assert_eq!(hung.as_mut().now_or_never(), None);
        assert_eq!(turns.take(Lane::Slow, ready(())).now_or_never(), None);
        assert_eq!(turns.take(Lane::Prompt, ready(())).now_or_never(), Some(((), Lane::Prompt)));
    }

    #[tokio::test]
    async fn work_that_overruns_frees_its_permit_and_moves_to_the_slow_lane() {
        let turns = turns(Duration::from_millis(1));
        let gate = Semaphore::new(0);
        let hung = join_all((0..5).map(|_| turns.take(Lane::Prompt, gate.acquire().map(drop))));
        let (hung, _) = tokio::join!(hung, async {
            turns.take(Lane::Prompt, ready(())).await;
            turns.take(Lane::Prompt, async { gate.close() }).await
        });
        assert_eq!(hung[..4], [((), Lane::Slow); 4]);
    }
}
