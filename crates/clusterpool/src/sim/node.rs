//! One controller process: the real engine, its watches and its requests in flight.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    hash::{Hash, Hasher},
    sync::Arc,
};

use clusterpool_core::Time;

use super::{
    fixtures::{CONFIG, kind_of},
    inside::Call,
    judge::Basis,
    server::{Objects, Stored, key_name},
};
use crate::{
    Config,
    engine::{Engine, Output, WatchEvent},
    k8s::Id,
    kinds::Kamaji,
    probe::job::{ProbeJob, ProbeReport},
    requests::{
        dispatch::Ticket,
        request::{Reply, Request},
    },
    store::{Source, WatchFailure},
};

#[derive(Debug, Clone)]
pub struct Node {
    pub engine: Engine,
    pub watches: BTreeMap<Source, Watch>,
    pub flights: Vec<Flight>,
    /// After a takeover: the text that each of these watches must deliver to count as current.
    pub echoes: BTreeMap<Source, String>,
    pub calls: Vec<Call>,
    /// The members whose last probe passed, by UID.
    pub passed: BTreeSet<String>,
    /// What it has been told or has itself written, worked out apart from the index. Kept only if it will be judged.
    pub known: Option<Objects>,
    /// For each pool, `known` as at its last plan, and its writes to members since. Before that, as at the earlier
    /// plans whose writes may be slow.
    pub bases: BTreeMap<Arc<str>, Vec<Basis>>,
    /// It will finish its pass and never plan again.
    pub is_spent: bool,
    pub shard: Option<Shard>,
    /// What the engine told its driver, if anyone keeps it.
    pub outputs: Option<Vec<Output>>,
}

/// A controller that serves only the pool of this name.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub pool: &'static str,
    /// If not, it knows only a kind that no pool here uses.
    pub knows_the_kind: bool,
    pub may_list_namespaces: bool,
}

impl Shard {
    pub fn of(pool: &'static str) -> Self {
        Self { pool, knows_the_kind: true, may_list_namespaces: true }
    }

    fn config(self) -> Arc<Config> {
        let mut config = if self.knows_the_kind {
            Config::clone(&CONFIG)
        } else {
            Config::new("clusterpool.rs").member_kind(Kamaji::default())
        };
        config.shard = Some([("shard", self.pool)].into_iter().collect());
        Arc::new(config)
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.is_spent {
            (self.engine.passes(), &self.flights).hash(state);
        } else {
            (&self.engine, &self.watches, &self.flights, &self.known, &self.bases).hash(state);
        }
    }
}

#[derive(Debug, Clone, Hash)]
pub enum Watch {
    Listing,
    /// The changes that it has yet to deliver.
    Streaming(VecDeque<Arc<Stored>>),
}

#[derive(Debug, Clone)]
pub struct Flight {
    pub ticket: Ticket,
    pub request: Request,
    pub sent_at: Time,
    /// What the controller knew under that name when it sent the request.
    pub knew: Option<Arc<Stored>>,
    /// Set once the server has answered.
    pub reply: Option<Reply>,
    /// A webhook dropped our annotations, so the write has failed, whatever the reply says.
    pub was_altered: bool,
    /// What the reply will tell. A pool may be planned before it lands.
    pub news: Option<Arc<Stored>>,
}

impl Hash for Flight {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The engine holds the request, and the exhaustive check delivers replies at once.
        self.ticket.hash(state);
    }
}

impl Node {
    pub fn start(seed: u64, is_judged: bool, shard: Option<Shard>, now: Time) -> Self {
        let engine = Engine::new(shard.map_or_else(|| CONFIG.clone(), Shard::config), fastrand::Rng::with_seed(seed));
        let known = is_judged.then(Objects::default);
        let mut node = Self {
            engine,
            watches: BTreeMap::new(),
            flights: Vec::new(),
            echoes: BTreeMap::new(),
            calls: Vec::new(),
            passed: BTreeSet::new(),
            known,
            bases: BTreeMap::new(),
            is_spent: false,
            shard,
            outputs: None,
        };
        node.pump(now);
        node
    }

    /// Does what the driver does after every step.
    pub fn pump(&mut self, now: Time) {
        while let Some((ticket, request)) = self.engine.next_request(now) {
            let key = (kind_of(&request.source), key_name(&request.id));
            let knew = self.known.as_ref().and_then(|known| known.latest(&key)).cloned();
            self.flights.push(Flight {
                ticket,
                request,
                sent_at: now,
                knew,
                reply: None,
                was_altered: false,
                news: None,
            });
        }
        while let Some(probe) = self.engine.next_probe(now) {
            let (index, id) = (self.engine.index(), Id::new(&probe.namespace, &probe.ticket.member));
            let record = index.member_sources().find_map(|source| index.get(source, &id)).unwrap();
            let version =
                record.as_member().unwrap().member.version.as_ref().map(ToString::to_string).unwrap_or_default();
            self.calls.push(Call { uid: record.uid.to_string(), version, probe });
        }
        for output in self.engine.take_outputs() {
            if let Some(kept) = &mut self.outputs {
                kept.push(output.clone());
            }
            match output {
                Output::Watch(source) => self.relist(&source, now),
                Output::CancelProbe(ticket) => self.calls.retain(|call| call.probe.ticket != ticket),
                Output::Unwatch(source) => _ = self.watches.remove(&source),
                Output::Planned(pool, report) => {
                    let bases = self.bases.entry(pool.name.clone()).or_default();
                    if !self.engine.has_slow_writes(&pool) {
                        bases.clear();
                    }
                    bases.extend(self.known.clone().map(|objects| Basis {
                        objects,
                        target: report.target,
                        falls_back: report.falls_back,
                        kept: report.kept,
                        planned: now,
                    }));
                }
                _ => {}
            }
        }
    }

    pub fn plan(&mut self, now: Time) -> bool {
        let planned = self.engine.reconcile_next(now);
        self.pump(now);
        planned
    }

    pub fn relist(&mut self, source: &Source, now: Time) {
        self.engine.observe(source, &WatchEvent::ListBegins, now);
        self.watches.insert(source.clone(), Watch::Listing);
        self.echoes.remove(source);
    }

    pub fn enqueue(&mut self, change: &Arc<Stored>) {
        for (_, watch) in self.watches.iter_mut().filter(|(source, _)| kind_of(source) == change.key.0) {
            if let Watch::Streaming(queue) = watch {
                queue.push_back(change.clone());
            }
        }
    }

    pub fn backlog(&self, source: &Source) -> usize {
        if let Some(Watch::Streaming(queue)) = self.watches.get(source) { queue.len() } else { 0 }
    }

    pub fn next_change(&self, source: &Source) -> Option<&Arc<Stored>> {
        if let Some(Watch::Streaming(queue)) = self.watches.get(source) { queue.front() } else { None }
    }

    pub fn can_deliver(&self, source: &Source) -> bool {
        match &self.watches[source] {
            Watch::Listing => self.engine.may_list(source),
            Watch::Streaming(queue) => !queue.is_empty(),
        }
    }

    /// Delivers a whole list, or the next change.
    pub fn deliver(&mut self, source: &Source, server: &Objects, now: Time) {
        let watch = self.watches.get_mut(source).unwrap();
        let told: Vec<_> = if let Watch::Streaming(queue) = watch {
            let change = queue.pop_front().unwrap();
            let event = if change.is_gone { WatchEvent::Deleted } else { WatchEvent::Applied };
            self.engine.observe(source, &event(change.raw.clone()), now);
            if self.echoes.get(source).is_some_and(|text| change.tag("takeover") == Some(text)) && !change.is_gone {
                self.echoes.remove(source);
                self.engine.observe(source, &WatchEvent::CaughtUp, now);
            }
            vec![change]
        } else {
            if *source == Source::Namespaces && self.shard.is_some_and(|shard| !shard.may_list_namespaces) {
                self.watches.remove(source);
                let failure = WatchFailure { message: "forbidden".into(), not_installed: false, is_unanswered: false };
                self.engine.observe(source, &WatchEvent::ListFails(failure), now);
                return self.pump(now);
            }
            *watch = Watch::Streaming(VecDeque::new());
            self.engine.set_clock_skew(server.skew);
            for stored in server.list(kind_of(source)) {
                self.engine.observe(source, &WatchEvent::Listed(stored.raw.clone()), now);
            }
            self.engine.observe(source, &WatchEvent::ListEnds, now);
            server.all().filter(|stored| stored.key.0 == kind_of(source)).cloned().collect()
        };
        if let Some(known) = &mut self.known {
            for stored in &told {
                known.learn(stored);
            }
        }
        self.pump(now);
    }

    pub fn hear(&mut self, call: Call, report: ProbeReport, now: Time) {
        if matches!(call.probe.job, ProbeJob::Check(_)) && report.result.is_ok() {
            self.passed.insert(call.uid);
        } else {
            self.passed.remove(&call.uid);
        }
        self.engine.probed(&call.probe.ticket, report, now);
        self.pump(now);
    }

    pub fn is_due_to_probe(&self, now: Time) -> bool {
        self.engine.next_probe_at().is_some_and(|due| due <= now)
    }

    pub fn land(&mut self, flight: usize, now: Time) {
        let Flight { ticket, reply, news, .. } = self.flights.remove(flight);
        if let Some((known, news)) = self.known.as_mut().zip(news) {
            known.learn(&news);
        }
        self.engine.reply(&ticket, reply.unwrap(), None, now);
        self.pump(now);
    }
}
