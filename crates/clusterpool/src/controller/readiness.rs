use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Says whether a [`Controller`](crate::Controller) has listed everything that it watches. Clones share the answer.
#[derive(Debug, Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    /// True from the first time that every watch is up until the controller stops, whether it leads or not.
    pub fn is_ready(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
}
