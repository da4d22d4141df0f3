//! Finds out whether the client sent a request more than once, as kube's default one does after a 429, 503 or 504.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

/// A layer that retries takes a spare copy of the request, extensions and all, before each try.
#[derive(Default)]
pub(super) struct Tries(Arc<AtomicUsize>);

struct CountsCopies(Arc<AtomicUsize>);

impl Clone for CountsCopies {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, Ordering::Relaxed);
        Self(self.0.clone())
    }
}

impl Tries {
    pub fn of<B>(request: &mut http::Request<B>) -> Self {
        let tries = Self::default();
        request.extensions_mut().insert(CountsCopies(tries.0.clone()));
        tries
    }

    pub fn were_several(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 1
    }
}
