//! The visits to members that are under way.

use std::collections::HashMap;

use futures::{
    StreamExt,
    future::{AbortHandle, Abortable, BoxFuture, abortable},
    stream::FuturesUnordered,
};

use crate::{
    engine::{Visit, VisitReport, VisitTicket},
    prober::Prober,
};

pub(super) struct Visits {
    prober: Prober,
    under_way: FuturesUnordered<Abortable<BoxFuture<'static, (VisitTicket, VisitReport)>>>,
    handles: HashMap<VisitTicket, AbortHandle>,
}

impl Visits {
    pub fn new(prober: Prober) -> Self {
        Self { prober, under_way: FuturesUnordered::new(), handles: HashMap::new() }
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
        loop {
            if let Ok((ticket, report)) = self.under_way.next().await? {
                self.handles.remove(&ticket);
                return Some((ticket, report));
            }
        }
    }
}
