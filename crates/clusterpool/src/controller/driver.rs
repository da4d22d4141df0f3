//! The one loop that feeds the engine and carries out what it asks.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use futures::{
    FutureExt, StreamExt,
    channel::oneshot,
    future::BoxFuture,
    stream::{AbortHandle, BoxStream, FuturesUnordered, SelectAll, abortable},
};
use kube::core::{ApiResource, Selector};
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};

use super::{
    events::Events,
    leader::Fence,
    metrics::Metrics,
    readiness::Readiness,
    transport::Transport,
    watch::{WatchItem, watch},
};
use crate::{
    Config,
    cache::Source,
    engine::{
        Engine, Output, Purpose, Skip, Ticket, WatchEvent,
        request::{Reply, RequestError},
    },
};

/// How long planning, or taking in events, may keep the loop from everything else.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);

/// What a driver is told by its controller.
pub(super) struct Setup {
    pub transport: Transport,
    pub config: Arc<Config>,
    pub selector: Option<Selector>,
    pub readiness: Readiness,
}

pub(super) enum Role {
    /// Watches, to be ready, and writes nothing.
    Standby,
    Leader(Option<Fence>),
}

pub(super) struct Driver<'a> {
    setup: &'a Setup,
    metrics: &'a mut Metrics,
    role: Role,
    engine: Engine,
    watches: SelectAll<BoxStream<'static, (Source, WatchItem)>>,
    watch_handles: HashMap<Source, AbortHandle>,
    resources: HashMap<Source, ApiResource>,
    /// Lists that wait for requests in flight.
    gates: BTreeMap<Source, oneshot::Sender<()>>,
    replies: FuturesUnordered<BoxFuture<'a, (Ticket, Reply)>>,
    events: Events,
}

impl<'a> Driver<'a> {
    pub fn new(setup: &'a Setup, metrics: &'a mut Metrics, role: Role) -> Self {
        metrics.reset(matches!(role, Role::Leader(_)));
        Self {
            engine: Engine::new(setup.config.clone(), setup.selector.clone(), fastrand::Rng::new()),
            events: Events::new(&setup.transport, &setup.config),
            setup,
            metrics,
            role,
            watches: SelectAll::new(),
            watch_handles: HashMap::new(),
            resources: HashMap::new(),
            gates: BTreeMap::new(),
            replies: FuturesUnordered::new(),
        }
    }

    pub async fn run(mut self, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown);
        loop {
            let has_more = self.work();
            // Capped, in case the wall clock jumps.
            let until_wake = self.engine.next_wake().map(|wake| (wake - Utc::now()).to_std().unwrap_or_default());
            let nap = until_wake.unwrap_or(Duration::MAX).min(Duration::from_secs(10));
            tokio::select! {
                biased;
                () = &mut shutdown => break,
                Some((ticket, reply)) = self.replies.next() => self.engine.reply(&ticket, reply, Utc::now()),
                () = self.events.publish_next(!self.engine.is_serving_claims()) => {}
                Some((source, item)) = self.watches.next() => self.receive(source, item),
                () = tokio::task::yield_now(), if has_more => {}
                () = sleep(nap) => {}
            }
            self.take_in_backlog();
        }
        let finish = async {
            while let Some((ticket, reply)) = self.replies.next().await {
                self.engine.reply(&ticket, reply, Utc::now());
            }
        };
        _ = timeout(GRACE, finish).await;
        self.handle_outputs();
    }

    /// Events that are already here are taken together, so that one plan answers them all.
    fn take_in_backlog(&mut self) {
        let started = Instant::now();
        while started.elapsed() < TIME_SLICE {
            if let Some(Some((ticket, reply))) = self.replies.next().now_or_never() {
                self.engine.reply(&ticket, reply, Utc::now());
            } else if let Some(Some((source, item))) = self.watches.next().now_or_never() {
                self.receive(source, item);
            } else {
                break;
            }
        }
    }

    /// Plans and sends. Returns whether there is more to plan.
    fn work(&mut self) -> bool {
        let slice = Instant::now();
        let mut has_more = false;
        while !has_more {
            let started = Instant::now();
            if !self.engine.reconcile_next(Utc::now()) {
                break;
            }
            self.metrics.reconciled(started.elapsed());
            has_more = slice.elapsed() > TIME_SLICE;
        }

        if matches!(&self.role, Role::Leader(fence) if fence.as_ref().is_none_or(Fence::is_open)) {
            self.send_requests();
            self.metrics.set_queue_depth(self.engine.queue_depth());
        }
        self.gates.retain(|source, _| !self.engine.may_list(source));
        let had_outputs = self.handle_outputs();

        if !has_more && !self.setup.readiness.is_ready() && self.engine.is_synced() {
            self.setup.readiness.set(true);
        }
        // A request that fails before it is sent leaves its pool to be planned again, with no reply to wake us.
        has_more || (had_outputs && self.replies.is_empty())
    }

    fn send_requests(&mut self) {
        while let Some((ticket, request)) = self.engine.next_request(Utc::now()) {
            let (transport, resource) = (&self.setup.transport, self.resources.get(&request.source).cloned());
            self.replies.push(Box::pin(async move {
                let Some(resource) = resource else {
                    return (ticket, Reply::Failed(RequestError::not_sent("its kind is not discovered yet".into())));
                };
                (ticket, transport.send(&resource, &request).await)
            }));
        }
    }

    fn receive(&mut self, source: Source, item: WatchItem) {
        match item {
            WatchItem::ListBegins(resource, gate) => {
                self.engine.observe(&source, &WatchEvent::ListBegins, Utc::now());
                self.resources.insert(source.clone(), resource);
                self.gates.insert(source, gate);
            }
            WatchItem::Event(event) => {
                if let WatchEvent::ListFails(failure) = &event
                    && self.engine.index().failure(&source) != Some(failure)
                {
                    self.metrics.watch_failed();
                    warn!("{}", failure.message);
                }
                self.engine.observe(&source, &event, Utc::now());
            }
            WatchItem::Trouble(message) => {
                self.metrics.watch_failed();
                warn!("{message}; retrying");
            }
        }
    }

    fn handle_outputs(&mut self) -> bool {
        let outputs = self.engine.take_outputs();
        for output in &outputs {
            match output {
                Output::Watch(source) => {
                    let items = watch(self.setup.transport.clone(), &self.setup.config, source);
                    let (items, handle) = abortable(futures::stream::repeat(source.clone()).zip(items));
                    self.watch_handles.insert(source.clone(), handle);
                    self.watches.push(items.boxed());
                }
                Output::Unwatch(source) => {
                    if let Some(handle) = self.watch_handles.remove(source) {
                        handle.abort();
                    }
                    self.resources.remove(source);
                }
                _ if matches!(self.role, Role::Standby) => {}
                output => {
                    self.log(output);
                    self.metrics.record(output, &self.engine);
                    self.events.record(output, self.engine.index());
                }
            }
        }
        !outputs.is_empty()
    }

    fn log(&self, output: &Output) {
        match output {
            Output::Skipped { scope: pool, why: Skip::Waiting(why) } => debug!(%pool, why, "a write waits"),
            Output::Skipped { scope: pool, why: Skip::Unbuildable(why) } => warn!(%pool, why, "a write can't be made"),
            _ => self.log_request(output),
        }
    }

    fn log_request(&self, output: &Output) {
        let (Output::Wrote { scope: pool, request, purpose } | Output::Failed { scope: pool, request, purpose, .. }) =
            output
        else {
            return;
        };
        let (kind, name) = (request.source.kind(&self.setup.config), &*request.id.name);
        let (verb, kind, reason) = (request.verb.as_str(), kind.name(), purpose.reason());
        match output {
            // Someone else wrote first, which is ordinary.
            Output::Failed { error, .. } if error.shows_stale_view() && *purpose != Purpose::Created => {
                debug!(%pool, verb, kind, name, reason, error = error.message, "write superseded");
            }
            Output::Failed { error, .. } => {
                warn!(%pool, verb, kind, name, reason, error = error.message, "request failed")
            }
            _ => info!(%pool, verb, kind, name, reason, "wrote"),
        }
    }
}
