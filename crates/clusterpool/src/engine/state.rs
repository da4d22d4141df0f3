//! The engine's parts, and what it keeps for each pool between plans.

use std::{collections::BTreeMap, sync::Arc};

use clusterpool_core::{Time, Version};
use kube::core::Selector;

use super::{dispatch::Dispatcher, output::Output, pass::Pacing, queue::WorkQueue, retries::Retries, watches::Watches};
use crate::{
    Config,
    cache::{Index, Reader, Scope, Source},
    k8s::Id,
};

#[derive(Debug, Clone)]
pub(crate) struct Engine {
    pub(super) index: Index,
    pub(super) reader: Reader,
    /// Pools that don't match belong to another controller.
    pub(super) selector: Option<Selector>,
    pub(super) rng: fastrand::Rng,
    pub(super) scopes: BTreeMap<Scope, ScopeState>,
    pub(super) queue: WorkQueue,
    pub(super) watches: Watches,
    pub(super) dispatcher: Dispatcher,
    pub(super) outputs: Vec<Output>,
}

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct ScopeState {
    pub retries: Retries,
    pub pacing: Pacing,
    /// Unset if there is no such pool of ours.
    pub planned: Option<PlannedSpec>,
}

/// Which pool, and which spec of it, was last planned.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct PlannedSpec {
    pub uid: Box<str>,
    pub generation: Option<i64>,
    pub version: Version,
}

impl Engine {
    pub fn new(config: Arc<Config>, selector: Option<Selector>, rng: fastrand::Rng) -> Self {
        let mut engine = Self {
            index: Index::default(),
            reader: Reader::new(config, true),
            selector,
            rng,
            scopes: BTreeMap::new(),
            queue: WorkQueue::default(),
            watches: Watches::default(),
            dispatcher: Dispatcher::default(),
            outputs: Vec::new(),
        };
        for source in [Source::Pools, Source::Claims, Source::Quotas] {
            engine.watch(&source);
        }
        engine
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.queue.next_wake()
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.depth()
    }

    pub fn is_serving_claims(&self) -> bool {
        self.dispatcher.is_serving_claims()
    }

    /// Whether pools and claims are known, and no watch that a pool relies on is still listing.
    pub fn is_synced(&self) -> bool {
        self.sees_pools_and_claims() && !self.watches.in_use().any(|source| self.index.is_listing(source))
    }

    pub fn serves_pools_in(&self, namespace: &Arc<str>) -> bool {
        let following = self.scopes.range(Scope::Pool(Id::first_in(namespace))..);
        following.take_while(|(scope, _)| scope.namespace() == namespace).any(|(_, state)| state.planned.is_some())
    }

    pub(super) fn sees_pools_and_claims(&self) -> bool {
        self.index.is_synced(&Source::Pools) && self.index.is_synced(&Source::Claims)
    }

    fn watch(&mut self, source: &Source) {
        if self.index.table(source).is_none() {
            self.index.open(source.clone());
            self.outputs.push(Output::Watch(source.clone()));
        }
    }

    /// Records which watches a scope relies on. A dependency's watch ends with its last user, and the others stay.
    pub(super) fn rely_on(&mut self, scope: &Scope, sources: Vec<Source>) {
        for source in &sources {
            self.watch(source);
        }
        for unused in self.watches.rely_on(scope, sources).into_iter().filter(Source::is_dependency) {
            self.index.close(&unused);
            self.outputs.push(Output::Unwatch(unused));
        }
    }

    /// Has the namespace's selector claims routed again, if it has any.
    pub(super) fn reroute(&mut self, near: &Id) {
        let namespace = Scope::namespace_of(near);
        if self.index.group(&Source::Claims, &namespace).next().is_some() {
            self.queue.touch(&namespace);
        }
    }
}

#[cfg(test)]
impl Engine {
    pub fn has_work(&self, now: Time) -> bool {
        (self.queue.has_turns() && self.sees_pools_and_claims()) || self.next_wake().is_some_and(|wake| wake <= now)
    }

    /// All that decides what is still sent, if no pool is planned again.
    pub fn passes(&self) -> impl std::hash::Hash {
        &self.dispatcher
    }
}

/// For the exhaustive check, which must tell states apart.
#[cfg(test)]
impl std::hash::Hash for Engine {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.index, self.rng.get_seed(), &self.scopes, &self.queue, &self.watches, &self.dispatcher).hash(state);
    }
}
