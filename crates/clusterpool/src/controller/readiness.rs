use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Says whether a [`Controller`](crate::Controller) has listed everything that it watches. Clones share the answer.
#[derive(Debug, Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    /// True once every watch has been up, whether it leads or not. False while pools or claims can't be watched, and
    /// once the controller has stopped.
    pub fn is_ready(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn until_dropped(&self) -> Running<'_> {
        Running(self)
    }

    pub(super) fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
}

/// Ends readiness however the controller stops, even if its future is dropped.
pub(super) struct Running<'a>(&'a Readiness);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
