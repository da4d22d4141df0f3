//! The controller without its I/O: watch events and replies go in, and requests and outputs come out.
//!
//! The real controller and the simulator both drive this. A pool has one pass of tasks under way at a time, and is
//! planned again when that pass ends, so every plan sees the outcome of the one before.

mod dispatch;
mod ingest;
mod reconcile;
pub(crate) mod request;
mod retries;
mod task;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use clusterpool_core::{Counts, Scarcity, Time};
use kube::core::Selector;

pub(crate) use self::{dispatch::Ticket, ingest::WatchEvent, task::Purpose};
use self::{retries::Retries, task::Task};
use crate::{
    Config,
    cache::{Index, Reader, Source},
    engine::request::{Request, RequestError},
    k8s::Id,
};

#[derive(Debug, Clone)]
pub(crate) struct Engine {
    pub index: Index,
    reader: Reader,
    /// Pools that don't match belong to another controller.
    selector: Option<Selector>,
    rng: fastrand::Rng,
    pools: BTreeMap<Id, PoolState>,
    /// Pools to plan, in turn.
    queue: VecDeque<Id>,
    /// Pools with a pass under way, in the order that they next get to send.
    active: VecDeque<Id>,
    timers: BTreeSet<(Time, Id)>,
    /// The pools that rely on each watch.
    users: BTreeMap<Source, BTreeSet<Id>>,
    load: dispatch::Load,
    outputs: Vec<Output>,
}

/// What is kept for a pool, for a name that claims wait under, or for a lobby.
#[derive(Debug, Clone, Default, Hash)]
struct PoolState {
    /// Something changed since the last plan.
    dirty: bool,
    pass: Vec<Task>,
    wake: Option<Time>,
    sources: Vec<Source>,
    retries: Retries,
    /// Passes in a row that did only urgent work.
    urgent_streak: u8,
    status_due: Option<Time>,
    /// The UID, generation and version last planned for. Unset if there is no such pool of ours.
    planned: Option<(Box<str>, Option<i64>, clusterpool_core::Version)>,
}

/// Something for the driver to do or to record.
#[derive(Debug, Clone)]
pub(crate) enum Output {
    Watch(Source),
    Unwatch(Source),
    Planned(Id, Box<Report>),
    PoolGone(Id),
    /// A write took effect.
    Wrote {
        pool: Id,
        request: Request,
        purpose: Purpose,
    },
    Failed {
        pool: Id,
        request: Request,
        purpose: Purpose,
        error: RequestError,
    },
    /// A create was refused, or could not be sent.
    Refused {
        pool: Id,
        refusal: clusterpool_core::Refusal,
    },
    Provisioned {
        pool: Id,
        created: Time,
    },
    /// The quotas or the pools of this lobby's namespace changed.
    Quotas(Id),
}

/// One plan, for the metrics.
#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub counts: Counts,
    pub throttled: BTreeMap<(Scarcity, String), u32>,
    /// The rollout is paused, or all that is left of it is deferred.
    pub held: bool,
    pub oldest_pending: Option<Time>,
}

impl Engine {
    pub fn new(config: Arc<Config>, selector: Option<Selector>, rng: fastrand::Rng) -> Self {
        let mut engine = Self {
            index: Index::default(),
            reader: Reader::new(config, true),
            selector,
            rng,
            pools: BTreeMap::new(),
            queue: VecDeque::new(),
            active: VecDeque::new(),
            timers: BTreeSet::new(),
            users: BTreeMap::new(),
            load: dispatch::Load::default(),
            outputs: Vec::new(),
        };
        for source in [Source::Pools, Source::Claims, Source::Quotas] {
            engine.watch(&source);
        }
        engine
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.len() + self.active.len()
    }

    /// Whether pools and claims are known, and no watch that a pool relies on is still listing.
    pub fn is_synced(&self) -> bool {
        self.sees_pools_and_claims() && !self.users.keys().any(|source| self.index.is_listing(source))
    }

    pub fn serves_pools_in(&self, lobby: &Id) -> bool {
        let following = self.pools.range(lobby.clone()..);
        following.take_while(|(id, _)| id.namespace == lobby.namespace).any(|(_, state)| state.planned.is_some())
    }

    fn sees_pools_and_claims(&self) -> bool {
        self.index.is_synced(&Source::Pools) && self.index.is_synced(&Source::Claims)
    }

    fn watch(&mut self, source: &Source) {
        if !self.index.tables.contains_key(source) {
            self.index.tables.insert(source.clone(), crate::cache::Table::default());
            self.outputs.push(Output::Watch(source.clone()));
        }
    }

    fn touch(&mut self, pool: &Id) {
        let state = self.pools.entry(pool.clone()).or_default();
        if !std::mem::replace(&mut state.dirty, true) && state.pass.is_empty() {
            self.queue.push_back(pool.clone());
        }
    }

    fn set_wake(&mut self, pool: &Id, wake: Option<Time>) {
        let Some(state) = self.pools.get_mut(pool).filter(|state| state.wake != wake) else { return };
        if let Some(earlier) = std::mem::replace(&mut state.wake, wake) {
            self.timers.remove(&(earlier, pool.clone()));
        }
        self.timers.extend(wake.map(|wake| (wake, pool.clone())));
    }

    /// Records which watches a pool relies on. A dependency's watch ends with its last user, and the others stay.
    fn set_sources(&mut self, pool: &Id, sources: Vec<Source>) {
        let Some(state) = self.pools.get_mut(pool).filter(|state| state.sources != sources) else { return };
        let earlier = std::mem::replace(&mut state.sources, sources.clone());
        for source in earlier.into_iter().filter(|source| !sources.contains(source)) {
            let unused = self.users.get_mut(&source).is_some_and(|users| users.remove(pool) && users.is_empty());
            if unused && matches!(source, Source::Dependency(..)) {
                self.users.remove(&source);
                self.index.tables.remove(&source);
                self.outputs.push(Output::Unwatch(source));
            }
        }
        for source in sources {
            self.watch(&source);
            self.users.entry(source).or_default().insert(pool.clone());
        }
    }
}

#[cfg(test)]
impl Engine {
    /// All that decides what is still sent, if no pool is planned again.
    pub fn passes(&self) -> impl std::hash::Hash {
        self.pools.values().map(|state| &state.pass).collect::<Vec<_>>()
    }
}

/// For the exhaustive check, which must tell states apart.
#[cfg(test)]
impl std::hash::Hash for Engine {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.index, self.rng.get_seed(), &self.pools, &self.queue, &self.active).hash(state);
    }
}
