//! Watches members, and keeps a worker for each.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
    core::ApiResource,
    runtime::{WatchStreamExt, watcher},
};
use tokio::sync::Notify;

use super::{
    contract::Provisioner,
    record::Annotations,
    settings::Settings,
    store::request,
    turns::Turns,
    worker::{Shared, Worker},
};
use crate::{Error, error::describe};

/// Calls a [`Provisioner`] to keep each thing in step with its member. It runs beside a
/// [`Controller`](crate::Controller), and spawns no task.
///
/// Only one may run for a member at a time. With replicas, [`run`](Self::run) it only while this one leads.
#[must_use]
pub struct Runner<P> {
    client: Client,
    provisioner: P,
    settings: Settings,
}

impl<P> std::fmt::Debug for Runner<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runner").field("settings", &self.settings).finish_non_exhaustive()
    }
}

/// A member that has a worker.
struct Tended {
    changed: Arc<Notify>,
    /// Its generation, and whether it is deleted. The worker's own writes change neither, and so don't end its backoff.
    wish: (Option<i64>, bool),
}

impl<P: Provisioner> Runner<P> {
    /// A runner for the members in every namespace.
    pub fn new(client: Client, provisioner: P) -> Self {
        Self { client, provisioner, settings: Settings::new(&P::gvk()) }
    }

    /// Watches and acts in one namespace only, so that a Role is enough.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.settings.namespace = Some(namespace.into());
        self
    }

    /// How many members are worked on at once. The default is 16.
    ///
    /// Work that has taken a tenth of the [`call_timeout`](Self::call_timeout) goes on, but no longer counts. Its member
    /// then takes its turns in a second queue of the same size, until one is prompt. If the service has a hard limit,
    /// keep a semaphore in the provisioner.
    pub fn concurrency(mut self, members: u16) -> Self {
        self.settings.concurrency = members;
        self
    }

    /// Drops a call after this long, and tries it again later. The default is 30 s.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.settings.call_timeout = timeout;
        self
    }

    /// How often a thing that is as wanted is observed, and the longest pause before a retry. The default is 10 s.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// The longest time from a call of `create` until `observe` shows its thing, if it ever does. The default is 5 min.
    ///
    /// After a create that failed, timed out or was cut off by a crash, a deleted member stays this long, so that a
    /// thing which arrives late is still deleted. One that arrives later than this is leaked.
    pub fn create_lands_within(mut self, limit: Duration) -> Self {
        self.settings.create_lands_within = limit;
        self
    }

    /// Replaces the finalizer, `GROUP/provisioner`. It must not change once members exist.
    pub fn finalizer(mut self, finalizer: impl Into<String>) -> Self {
        self.settings.finalizer = finalizer.into();
        self
    }

    /// Runs until `stop` resolves, and then drops the calls in flight. Dropping the future does the same.
    ///
    /// It can be run again: each run starts from what is in the API server.
    ///
    /// # Errors
    /// Only at start-up: a bad setting, an API server that can't be reached, or a missing CRD of members. Later errors
    /// are logged, shown on their member and retried.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        self.settings.check()?;
        let resource = ApiResource::from_gvk(&P::gvk());
        let members = match &self.settings.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        };
        let shared = Shared {
            client: &self.client,
            provisioner: &self.provisioner,
            settings: &self.settings,
            keys: Annotations::of(&resource.group),
            turns: Turns::new(&self.settings),
            resource,
        };
        let work = async {
            check_access(&members, &shared.resource).await?;
            tend_all(&shared, members).await;
            Ok(())
        };
        tokio::select! {
            biased;
            () = stop => Ok(()),
            ended = Box::pin(work) => ended,
        }
    }
}

async fn check_access(members: &Api<DynamicObject>, resource: &ApiResource) -> Result<(), Error> {
    let kind = format!("{}.{}", resource.kind, resource.group);
    // A CRD that was applied a moment ago takes a moment to be served.
    for _ in 0..10 {
        let is_served = async {
            match members.list(&ListParams::default().limit(1)).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
                other => other.map(|_| true),
            }
        };
        match request("start", is_served).await {
            Ok(true) => return Ok(()),
            Ok(false) => tokio::time::sleep(Duration::from_millis(200)).await,
            Err(error) => return Err(Error::Unreachable { kind, cause: error.root_cause().to_string() }),
        }
    }
    Err(Error::MissingCrd(kind))
}

async fn tend_all<P: Provisioner>(shared: &Shared<'_, P>, members: Api<DynamicObject>) {
    let mut events = pin!(watcher(members, watcher::Config::default()).default_backoff().touched_objects());
    let mut workers = FuturesUnordered::new();
    let mut by_uid = HashMap::<String, Tended>::new();
    loop {
        let member = tokio::select! {
            Some(uid) = workers.next() => {
                by_uid.remove(&uid);
                continue;
            }
            event = events.next() => match event {
                Some(Ok(member)) => member,
                Some(Err(error)) => {
                    tracing::warn!(kind = shared.resource.kind, cause = describe(&error), "cannot watch members");
                    continue;
                }
                None => return,
            },
        };
        let uid = member.uid().unwrap_or_default();
        let wish = (member.metadata.generation, member.metadata.deletion_timestamp.is_some());
        if let Some(tended) = by_uid.get_mut(&uid) {
            if tended.wish != wish {
                tended.wish = wish;
                tended.changed.notify_one();
            }
            continue;
        }
        let (worker, changed) = (Worker::new(shared, &member), Arc::new(Notify::new()));
        by_uid.insert(uid.clone(), Tended { changed: changed.clone(), wish });
        workers.push(async move {
            worker.run(&changed).await;
            uid
        });
    }
}
