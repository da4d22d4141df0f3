//! Kubernetes Events. They are a courtesy: sent one at a time, behind claims, and dropped under load.

use std::collections::VecDeque;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};

use super::transport::Transport;
use crate::{
    Config,
    cache::{Index, Source},
    engine::{Output, Purpose},
    k8s::Id,
};

const LONGEST_QUEUE: usize = 256;

pub(super) struct Events {
    transport: Transport,
    config: std::sync::Arc<Config>,
    recorder: Recorder,
    queue: VecDeque<(Event, ObjectReference)>,
    in_flight: Option<BoxFuture<'static, ()>>,
}

impl Events {
    pub fn new(transport: &Transport, config: &std::sync::Arc<Config>) -> Self {
        let reporter = Reporter { controller: format!("{}/controller", config.domain.as_str()), instance: None };
        Self {
            recorder: Recorder::new(transport.client.clone(), reporter),
            transport: transport.clone(),
            config: config.clone(),
            queue: VecDeque::new(),
            in_flight: None,
        }
    }

    pub fn record(&mut self, output: &Output, index: &Index) {
        use EventType::{Normal, Warning};
        let (scope, request, purpose) = match output {
            Output::Wrote { scope, request, purpose } => (scope, request, purpose),
            Output::Refused { pool, refusal } => {
                let reason = if refusal.throttle.is_some() { "Throttled" } else { "CreateRefused" };
                let event = event(Warning, reason, "Create", refusal.message.clone(), None);
                return self.push(event, self.pool(pool, index));
            }
            _ => return,
        };
        let (name, reason) = (&request.id.name, purpose.reason());
        let object = self.reference(&request.source, &request.id, request.uid.as_deref());
        match purpose {
            Purpose::Deleted(why) => {
                let kind = if *why == clusterpool_core::DeleteReason::Failed { Warning } else { Normal };
                let event =
                    event(kind, &format!("Deleted{reason}"), "Delete", format!("deleted {name}: {why}"), Some(object));
                if let Some(pool) = scope.pool() {
                    self.push(event, self.pool(pool, index));
                }
            }
            Purpose::Bound { member, .. } => {
                self.push(event(Normal, reason, "Bind", format!("bound to {member}"), None), object)
            }
            Purpose::Expired(why) => {
                self.push(event(Normal, reason, "Delete", format!("deleted: {why}"), None), object)
            }
            Purpose::Lost => self.push(
                event(Warning, reason, "Bind", "its member is gone, or is not marked for it".into(), None),
                object,
            ),
            Purpose::Created | Purpose::Routine(_) => {}
        }
    }

    fn pool(&self, pool: &Id, index: &Index) -> ObjectReference {
        self.reference(&Source::Pools, pool, index.get(&Source::Pools, pool).map(|record| &*record.uid))
    }

    fn reference(&self, source: &Source, id: &Id, uid: Option<&str>) -> ObjectReference {
        let kind = source.kind(&self.config);
        ObjectReference {
            api_version: Some(kind.api_version().into()),
            kind: Some(kind.name().into()),
            namespace: Some(id.namespace.to_string()),
            name: Some(id.name.to_string()),
            uid: uid.map(Into::into),
            ..ObjectReference::default()
        }
    }

    fn push(&mut self, event: Event, regarding: ObjectReference) {
        if self.queue.len() < LONGEST_QUEUE {
            self.queue.push_back((event, regarding));
        }
    }

    /// Resolves when an Event has been sent. Dropping the future loses nothing.
    pub async fn publish_next(&mut self, may_start: bool) {
        if self.in_flight.is_none()
            && may_start
            && let Some((event, regarding)) = self.queue.pop_front()
        {
            let (transport, recorder) = (self.transport.clone(), self.recorder.clone());
            let publish = async move {
                if let Err(error) = transport.call(recorder.publish(&event, &regarding)).await {
                    tracing::debug!(error = error.message, "an Event was dropped");
                }
            };
            self.in_flight = Some(publish.boxed());
        }
        match &mut self.in_flight {
            Some(in_flight) => in_flight.await,
            None => std::future::pending().await,
        }
        self.in_flight = None;
    }
}

fn event(type_: EventType, reason: &str, action: &str, note: String, secondary: Option<ObjectReference>) -> Event {
    Event { type_, reason: reason.into(), note: Some(note), action: action.into(), secondary }
}
