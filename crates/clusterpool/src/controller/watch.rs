//! One list-then-watch, as a stream that never ends.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::{StreamExt, channel::oneshot, stream::BoxStream};
use kube::{
    core::ApiResource,
    runtime::watcher::{self, watcher},
};
use tokio::time::{sleep, timeout};

use super::transport::Transport;
use crate::{
    Config,
    cache::{Failure, Source},
    engine::WatchEvent,
    error::{describe, shorten},
    k8s::{Kind, Raw},
};

/// A page is held in memory several times over, and some members are tens of kilobytes.
const PAGE_SIZE: u32 = 200;
/// Lists that fail for no lasting reason are tried this often before pools are told.
const PATIENCE: u32 = 4;

/// Jitter adds up to as much again.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_millis(1600))
    .without_max_times()
    .with_jitter();

pub(super) enum WatchItem {
    /// A list is about to start. It waits until the sender is dropped.
    ListBegins(ApiResource, oneshot::Sender<()>),
    Event(WatchEvent),
    /// The watch is being retried.
    Trouble(String),
}

struct Watch {
    transport: Transport,
    kind: Kind,
    namespace: Option<String>,
    config: watcher::Config,
    events: Option<(ApiResource, BoxStream<'static, watcher::Result<watcher::Event<Raw>>>)>,
    gate: Option<oneshot::Receiver<()>>,
    listing: bool,
    failures: u32,
    backoff: ExponentialBackoff,
    pause: Option<Duration>,
}

pub(super) fn watch(transport: Transport, config: &Config, source: &Source) -> BoxStream<'static, WatchItem> {
    // The server ends each watch after this long, which also bounds how long a dead connection goes unnoticed.
    let seconds = u32::try_from(transport.timeout.as_secs().saturating_mul(4)).unwrap_or(u32::MAX).clamp(2, 290);
    let mut settings = watcher::Config::default().page_size(PAGE_SIZE).timeout(seconds);
    settings.label_selector = source.label().map(|label| config.domain.key(label));
    let named = if let Source::Dependency(_, id) = source { Some(id) } else { None };
    settings.field_selector = named.map(|id| format!("metadata.name={}", id.name));
    let watch = Watch {
        transport,
        kind: source.kind(config),
        namespace: named.map(|id| id.namespace.to_string()),
        config: settings,
        events: None,
        gate: None,
        listing: true,
        failures: 0,
        backoff: BACKOFF.build(),
        pause: None,
    };
    futures::stream::unfold(watch, async |mut watch| Some((watch.next().await, watch))).boxed()
}

impl Watch {
    async fn next(&mut self) -> WatchItem {
        if let Some(pause) = self.pause.take() {
            sleep(pause).await;
        }
        if let Some(gate) = self.gate.take() {
            _ = gate.await;
        }
        let (resource, events) = match &mut self.events {
            Some(running) => running,
            None => match self.transport.discover(&self.kind).await {
                Ok(resource) => {
                    let api = self.transport.api(&resource, self.namespace.as_deref());
                    self.events.insert((resource, watcher(api, self.config.clone()).boxed()))
                }
                Err(failure) => return self.restart(failure.not_installed, failure),
            },
        };
        let limit = if self.listing { self.transport.timeout } else { Duration::MAX };
        let event = match timeout(limit, events.next()).await {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(error))) => return self.failed(&error),
            Ok(None) | Err(_) => return self.restart(false, self.failure("no answer")),
        };
        WatchItem::Event(match event {
            watcher::Event::Init => {
                let (open, gate) = oneshot::channel();
                (self.gate, self.listing) = (Some(gate), true);
                return WatchItem::ListBegins(resource.clone(), open);
            }
            watcher::Event::InitApply(object) => WatchEvent::Listed(object),
            watcher::Event::InitDone => {
                (self.listing, self.failures, self.backoff) = (false, 0, BACKOFF.build());
                WatchEvent::ListEnds
            }
            watcher::Event::Apply(object) => {
                (self.failures, self.backoff) = (0, BACKOFF.build());
                WatchEvent::Applied(object)
            }
            watcher::Event::Delete(object) => WatchEvent::Deleted(object),
        })
    }

    fn failed(&mut self, error: &watcher::Error) -> WatchItem {
        let code = match error {
            watcher::Error::InitialListFailed(kube::Error::Api(status))
            | watcher::Error::WatchStartFailed(kube::Error::Api(status))
            | watcher::Error::WatchError(status) => status.code,
            _ => 0,
        };
        let failure = self.failure(&describe(error));
        // kube would retry these from the same resourceVersion for ever.
        let needs_a_list = matches!(code, 403 | 404 | 410 | 504);
        if self.listing || needs_a_list {
            let signal = self.restart(code == 403, failure);
            // Some watches are optional, and a controller that lacks the right to them should ask rarely.
            self.pause = self.pause.map(|pause| if code == 403 { pause * 10 } else { pause });
            return signal;
        }
        self.back_off();
        WatchItem::Trouble(failure.message)
    }

    fn failure(&self, cause: &str) -> Failure {
        Failure { message: shorten(format!("cannot watch {}: {cause}", self.kind)), not_installed: false }
    }

    fn restart(&mut self, is_lasting: bool, failure: Failure) -> WatchItem {
        self.events = None;
        self.back_off();
        if is_lasting || self.failures >= PATIENCE {
            WatchItem::Event(WatchEvent::ListFails(failure))
        } else {
            WatchItem::Trouble(failure.message)
        }
    }

    fn back_off(&mut self) {
        self.pause = self.backoff.next();
        self.failures = self.failures.saturating_add(1);
    }
}
