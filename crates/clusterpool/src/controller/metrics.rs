//! The Prometheus series. Those of a pool exist from its first reconcile, and go when it goes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use clusterpool_core::{DeleteReason, Scarcity, Time};
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry,
    core::{Collector, MetricVec, MetricVecBuilder},
};

use crate::{
    cache::{Scope, Source},
    engine::{Engine, Output, Purpose, Report, request::ErrorKind},
    k8s::Id,
};

const STATES: [&str; 6] = ["provisioning", "ready", "standby", "failed", "deleting", "claimed"];
const WAIT_BUCKETS: &[f64] = &[0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 600.0, 1200.0, 2400.0, 3600.0, 7200.0];
const RECONCILE_BUCKETS: &[f64] = &[0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5];
/// Resource names come from other programs' messages. Beyond this many in one pool, they count as `other`.
const MOST_RESOURCES: usize = 16;

pub(super) struct Metrics {
    registry: Registry,
    registered: Vec<Box<dyn Collector>>,
    stale_deleted: IntCounterVec,
    created: IntCounterVec,
    deleted: IntCounterVec,
    refusals: IntCounterVec,
    members: GaugeVec,
    stale: GaugeVec,
    pending: GaugeVec,
    oldest_pending: GaugeVec,
    held: GaugeVec,
    throttled: GaugeVec,
    claim_wait: HistogramVec,
    provision: HistogramVec,
    quota_used: GaugeVec,
    quota_hard: GaugeVec,
    errors: IntCounterVec,
    reconcile: Histogram,
    queue_depth: Gauge,
    leader: Gauge,
    /// Each pool's pairs of `reason` and `resource`.
    pools: HashMap<Id, BTreeSet<(Scarcity, String)>>,
    /// Each namespace's pairs of `quota` and `resource`.
    quotas: HashMap<Arc<str>, Vec<(Arc<str>, String)>>,
}

/// Makes series under one prefix, and lists them for registering.
struct Maker<'a> {
    prefix: &'a str,
    made: Vec<Box<dyn Collector>>,
    twins: Vec<Box<dyn Collector>>,
}

impl Maker<'_> {
    fn make<C: Collector + Clone + 'static>(
        &mut self,
        (name, help): (&str, &str),
        new: impl FnOnce(Opts) -> prometheus::Result<C>,
    ) -> prometheus::Result<C> {
        let collector = new(Opts::new(name, help).namespace(self.prefix))?;
        self.made.push(Box::new(collector.clone()));
        self.twins.push(Box::new(collector.clone()));
        Ok(collector)
    }

    fn counter(&mut self, name: &str, extra: &[&str], help: &str) -> prometheus::Result<IntCounterVec> {
        self.make((name, help), |opts| IntCounterVec::new(opts, &pool_labels(extra)))
    }

    fn gauge(&mut self, name: &str, extra: &[&str], help: &str) -> prometheus::Result<GaugeVec> {
        self.make((name, help), |opts| GaugeVec::new(opts, &pool_labels(extra)))
    }

    fn histogram(&mut self, name: &str, help: &str) -> prometheus::Result<HistogramVec> {
        self.make((name, help), |opts| {
            HistogramVec::new(HistogramOpts::from(opts).buckets(WAIT_BUCKETS.into()), &pool_labels(&[]))
        })
    }
}

fn pool_labels<'a>(extra: &[&'a str]) -> Vec<&'a str> {
    [&["clusterpool_namespace", "clusterpool_name"], extra].concat()
}

fn values<'a>(pool: &'a Id, extra: &[&'a str]) -> Vec<&'a str> {
    [&[&*pool.namespace, &*pool.name], extra].concat()
}

fn series<B: MetricVecBuilder>(family: &MetricVec<B>, pool: &Id, extra: &[&str]) -> B::M {
    family.with_label_values(&values(pool, extra))
}

/// Creates a series at zero, or removes it.
fn set_exists<B: MetricVecBuilder>(exists: bool, family: &MetricVec<B>, pool: &Id, extra: &[&str]) {
    if exists {
        series(family, pool, extra);
    } else {
        _ = family.remove_label_values(&values(pool, extra));
    }
}

fn seconds_since(start: Time) -> f64 {
    (Utc::now() - start).as_seconds_f64().max(0.0)
}

impl Metrics {
    pub fn register(registry: &Registry, prefix: &str) -> prometheus::Result<Self> {
        let mut new = Maker { prefix, made: Vec::new(), twins: Vec::new() };
        let quota = |opts| GaugeVec::new(opts, &["clusterpool_namespace", "quota", "resource"]);
        let timing = |opts| Histogram::with_opts(HistogramOpts::from(opts).buckets(RECONCILE_BUCKETS.into()));
        let cause = &["reason", "resource"];
        let mut metrics = Self {
            stale_deleted: new.counter("stale_members_deleted_total", &[], "Stale members deleted by a rollout.")?,
            created: new.counter("members_created_total", &[], "Members created.")?,
            deleted: new.counter("members_deleted_total", &["reason"], "Members deleted.")?,
            refusals: new.counter("quota_refusals_total", &["resource"], "Creates refused over quota.")?,
            members: new.gauge("members", &["state"], "Members, by state.")?,
            stale: new.gauge("stale_members", &[], "Unclaimed members due for replacement.")?,
            pending: new.gauge("pending_claims", &[], "Claims with no member.")?,
            oldest_pending: new.gauge(
                "oldest_pending_claim_timestamp_seconds",
                &[],
                "Creation time of the oldest pending claim, or 0.",
            )?,
            held: new.gauge("rollout_held", &[], "1 while the rollout is paused or deferred.")?,
            throttled: new.gauge("throttled_members", cause, "Members held back, whether created or not.")?,
            claim_wait: new.histogram("claim_wait_seconds", "Time from a claim's creation to its binding.")?,
            provision: new.histogram("provision_seconds", "Time from a member's creation until it is first built.")?,
            quota_used: new.make(("quota_used", "Use of a ResourceQuota in a namespace that has pools."), quota)?,
            quota_hard: new.make(("quota_hard", "Limit of a ResourceQuota in a namespace that has pools."), quota)?,
            errors: new
                .make(("errors_total", "Failed requests and watches."), |opts| IntCounterVec::new(opts, &["cause"]))?,
            reconcile: new.make(("reconcile_seconds", "Time to plan one pool and prepare its writes."), timing)?,
            queue_depth: new
                .make(("queue_depth", "Pools waiting to be planned, or being written."), Gauge::with_opts)?,
            leader: new.make(("leader", "1 if this replica is the one that writes."), Gauge::with_opts)?,
            registry: registry.clone(),
            registered: Vec::new(),
            pools: HashMap::new(),
            quotas: HashMap::new(),
        };
        for cause in ["conflict", "refused", "unanswered", "unsent", "watch"] {
            metrics.errors.with_label_values(&[cause]);
        }
        for (collector, twin) in new.made.into_iter().zip(new.twins) {
            registry.register(collector)?;
            metrics.registered.push(twin);
        }
        Ok(metrics)
    }

    /// Only the leader has pool series, so that sums over replicas are right.
    pub fn reset(&mut self, is_leader: bool) {
        self.leader.set(is_leader.into());
        self.queue_depth.set(0.0);
        for pool in self.pools.keys().cloned().collect::<Vec<_>>() {
            self.forget(&pool);
        }
        self.quota_used.reset();
        self.quota_hard.reset();
    }

    pub fn reconciled(&self, took: Duration) {
        self.reconcile.observe(took.as_secs_f64());
    }

    pub fn set_queue_depth(&self, depth: usize) {
        self.queue_depth.set(depth as f64);
    }

    pub fn watch_failed(&self) {
        self.errors.with_label_values(&["watch"]).inc();
    }

    pub fn record(&mut self, output: &Output, engine: &Engine) {
        match output {
            Output::Planned(pool, report) => self.planned(pool, report),
            Output::PoolGone(pool) => self.forget(pool),
            Output::Quotas(namespace) => self.set_quotas(namespace, engine),
            Output::Failed { error, .. } => {
                let cause = match error.kind {
                    _ if error.shows_stale_view() => "conflict",
                    _ if error.may_have_worked() => "unanswered",
                    ErrorKind::NotSent => "unsent",
                    _ => "refused",
                };
                self.errors.with_label_values(&[cause]).inc();
            }
            Output::Wrote { scope: Scope::Pool(pool), purpose, .. } if self.pools.contains_key(pool) => {
                self.count(pool, purpose)
            }
            Output::Provisioned { pool, created } if self.pools.contains_key(pool) => {
                series(&self.provision, pool, &[]).observe(seconds_since(*created));
            }
            Output::Refused { pool, refusal } if self.pools.contains_key(pool) => {
                let shortages = refusal.throttle.iter().flat_map(clusterpool_core::Throttle::shortages);
                for shortage in shortages.filter(|shortage| shortage.scarcity == Scarcity::Quota) {
                    let (_, resource) = self.bounded(pool, Scarcity::Quota, &shortage.resource);
                    series(&self.refusals, pool, &[&resource]).inc();
                }
            }
            _ => {}
        }
    }

    fn count(&self, pool: &Id, purpose: &Purpose) {
        match purpose {
            Purpose::Created => series(&self.created, pool, &[]).inc(),
            Purpose::Deleted { reason, .. } => {
                series(&self.deleted, pool, &[reason.as_str()]).inc();
                series(&self.stale_deleted, pool, &[]).inc_by((*reason == DeleteReason::Stale).into());
            }
            Purpose::Bound { waiting_since, .. } => {
                series(&self.claim_wait, pool, &[]).observe(seconds_since(*waiting_since))
            }
            _ => {}
        }
    }

    fn planned(
        &mut self,
        pool: &Id,
        Report { counts, counts_are_true, members_are_known, throttled, rollout_held, oldest_pending }: &Report,
    ) {
        if !self.pools.contains_key(pool) {
            self.pools.insert(
                pool.clone(),
                [Scarcity::Quota, Scarcity::Node].map(|scarcity| (scarcity, "unknown".into())).into(),
            );
            self.set_series_exist(true, pool);
        }
        if *counts_are_true {
            series(&self.pending, pool, &[]).set(counts.pending_claims.into());
            series(&self.oldest_pending, pool, &[]).set(oldest_pending.map_or(0, |time| time.timestamp()) as f64);
        }
        if !members_are_known {
            // Unknown is not zero, so these series go until the members can be listed.
            for state in STATES {
                set_exists(false, &self.members, pool, &[state]);
            }
            set_exists(false, &self.stale, pool, &[]);
        } else if *counts_are_true {
            let by_state =
                [counts.provisioning, counts.ready, counts.standby, counts.failed, counts.deleting, counts.claimed];
            for (state, count) in STATES.into_iter().zip(by_state) {
                series(&self.members, pool, &[state]).set(count.into());
            }
            series(&self.stale, pool, &[]).set(counts.stale.into());
        }
        series(&self.held, pool, &[]).set((*rollout_held).into());

        let mut held_back: BTreeMap<_, f64> = BTreeMap::new();
        for ((scarcity, resource), members) in throttled {
            *held_back.entry(self.bounded(pool, *scarcity, resource)).or_default() += f64::from(*members);
        }
        for cause @ (scarcity, resource) in self.pools.get(pool).into_iter().flatten() {
            series(&self.throttled, pool, &[scarcity.as_str(), resource])
                .set(held_back.get(cause).copied().unwrap_or(0.0));
        }
    }

    fn bounded(&mut self, pool: &Id, scarcity: Scarcity, resource: &str) -> (Scarcity, String) {
        let known = self.pools.entry(pool.clone()).or_default();
        let mut cause = (scarcity, resource.to_owned());
        if !known.contains(&cause) && known.len() >= MOST_RESOURCES {
            cause.1 = "other".into();
        }
        known.insert(cause.clone());
        cause
    }

    fn forget(&mut self, pool: &Id) {
        self.set_series_exist(false, pool);
        self.pools.remove(pool);
    }

    fn set_series_exist(&self, exists: bool, pool: &Id) {
        for gauge in [&self.stale, &self.pending, &self.oldest_pending, &self.held] {
            set_exists(exists, gauge, pool, &[]);
        }
        for counter in [&self.stale_deleted, &self.created] {
            set_exists(exists, counter, pool, &[]);
        }
        for histogram in [&self.claim_wait, &self.provision] {
            set_exists(exists, histogram, pool, &[]);
        }
        for state in STATES {
            set_exists(exists, &self.members, pool, &[state]);
        }
        for reason in DeleteReason::ALL {
            set_exists(exists, &self.deleted, pool, &[reason.as_str()]);
        }
        for (scarcity, resource) in self.pools.get(pool).into_iter().flatten() {
            set_exists(exists, &self.throttled, pool, &[scarcity.as_str(), resource]);
            set_exists(exists, &self.refusals, pool, &[resource]);
        }
    }

    fn set_quotas(&mut self, name: &Arc<str>, engine: &Engine) {
        let (namespace, is_served) = (&**name, engine.serves_pools_in(name));
        let mut current = Vec::new();
        for record in engine.index().group(&Source::Quotas, &Scope::Namespace(name.clone())).filter(|_| is_served) {
            for line in record.quota_lines() {
                let labels = [namespace, &record.id.name, &line.resource];
                self.quota_used.with_label_values(&labels).set(line.used);
                self.quota_hard.with_label_values(&labels).set(line.hard);
                current.push((record.id.name.clone(), line.resource.clone()));
            }
        }
        let earlier = self.quotas.remove(namespace).unwrap_or_default();
        for (quota, resource) in earlier.iter().filter(|line| !current.contains(line)) {
            _ = self.quota_used.remove_label_values(&[namespace, quota, resource]);
            _ = self.quota_hard.remove_label_values(&[namespace, quota, resource]);
        }
        if !current.is_empty() {
            self.quotas.insert(name.clone(), current);
        }
    }
}

/// So that a controller can be started again on the same registry.
impl Drop for Metrics {
    fn drop(&mut self) {
        for collector in self.registered.drain(..) {
            _ = self.registry.unregister(collector);
        }
    }
}
