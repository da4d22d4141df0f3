//! The visits to members that are under way.

use std::{
    collections::HashMap,
    future::poll_fn,
    time::{Duration, Instant},
};

use futures::{
    StreamExt,
    future::{AbortHandle, Abortable, BoxFuture, abortable},
    stream::FuturesUnordered,
};

use crate::{
    engine::{Visit, VisitReport, VisitTicket},
    prober::Prober,
};

/// Handshakes run on the controller's one loop. Left to fill it, they would delay claims and time each other out, so each
/// moment spent on visits is followed by this many in which none starts.
const REST_PER_MOMENT: u32 = 3;

pub(super) struct Visits {
    rest_until: Instant,
    prober: Prober,
    under_way: FuturesUnordered<Abortable<BoxFuture<'static, (VisitTicket, VisitReport)>>>,
    handles: HashMap<VisitTicket, AbortHandle>,
}

impl Visits {
    pub fn new(prober: Prober) -> Self {
        Self { rest_until: Instant::now(), prober, under_way: FuturesUnordered::new(), handles: HashMap::new() }
    }

    /// How long it is until another may start.
    pub fn rest(&self) -> Duration {
        self.rest_until.saturating_duration_since(Instant::now())
    }

    pub fn start(&mut self, visit: Visit) {
        let (prober, ticket) = (self.prober.clone(), visit.ticket.clone());
        let (future, handle) = abortable::<BoxFuture<'static, _>>(Box::pin(async move {
            let report = prober.visit(&visit).await;
            (visit.ticket, report)
        }));
        self.under_way.push(future);
        self.handles.insert(ticket, handle);
    }

    pub fn recall(&mut self, ticket: &VisitTicket) {
        if let Some(handle) = self.handles.remove(ticket) {
            handle.abort();
        }
    }

    /// `None` if none is under way. Dropping the future loses nothing.
    pub async fn next_report(&mut self) -> Option<(VisitTicket, VisitReport)> {
        while !self.under_way.is_empty() {
            let timed = poll_fn(|context| {
                let (started, polled) = (Instant::now(), self.under_way.poll_next_unpin(context));
                self.rest_until = self.rest_until.max(started) + started.elapsed() * (REST_PER_MOMENT + 1);
                polled
            });
            if let Ok((ticket, report)) = timed.await? {
                self.handles.remove(&ticket);
                return Some((ticket, report));
            }
        }
        None
    }
}
