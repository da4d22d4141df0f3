//! The series of pools. Those of one exist from its first reconcile, and go when it goes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::Utc;
use clusterpool_core::{DeleteReason, Refusal, Scarcity, Throttle, Time};
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Registry,
    core::{MetricVec, MetricVecBuilder},
};

use super::{idle::IdleSeconds, registration::Registration};
use crate::{
    engine::{Purpose, Report},
    k8s::Id,
};

const STATES: [&str; 6] = ["provisioning", "ready", "standby", "failed", "deleting", "claimed"];
const WAIT_BUCKETS: &[f64] = &[0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 600.0, 1200.0, 2400.0, 3600.0, 7200.0];
/// Resource names come from other programs' messages. Beyond this many in one pool, they count as `other`.
const MOST_RESOURCES: usize = 16;

pub(crate) struct PoolMetrics {
    stale_deleted: IntCounterVec,
    created: IntCounterVec,
    deleted: IntCounterVec,
    refusals: IntCounterVec,
    served: IntCounterVec,
    idle: IdleSeconds,
    target: GaugeVec,
    members: GaugeVec,
    stale: GaugeVec,
    pending: GaugeVec,
    oldest_pending: GaugeVec,
    held: GaugeVec,
    throttled: GaugeVec,
    claim_wait: HistogramVec,
    provision: HistogramVec,
    /// Each pool's pairs of `reason` and `resource`.
    pools: HashMap<Id, BTreeSet<(Scarcity, String)>>,
    _registration: Registration,
}

impl Registration {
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

impl PoolMetrics {
    pub fn register(registry: &Registry, prefix: &str) -> prometheus::Result<Self> {
        let mut new = Registration::new(registry, prefix);
        let cause = &["reason", "resource"];
        Ok(Self {
            stale_deleted: new.counter("stale_members_deleted_total", &[], "Stale members deleted by a rollout.")?,
            created: new.counter("members_created_total", &[], "Members created.")?,
            deleted: new.counter("members_deleted_total", &["reason"], "Members deleted.")?,
            refusals: new.counter("quota_refusals_total", &["resource"], "Creates refused over quota.")?,
            served: new.counter(
                "claims_served_total",
                &["at_once"],
                "Claims bound, by whether a member was built before they came.",
            )?,
            idle: new
                .make(("idle_member_seconds_total", "Time that members have spent built and unclaimed."), |opts| {
                    CounterVec::new(opts, &pool_labels(&["state"])).map(IdleSeconds::new)
                })?,
            target: new.gauge("target_size", &[], "Unclaimed members that the pool aims to keep.")?,
            members: new.gauge("members", &["state"], "Members, by state.")?,
            stale: new.gauge("stale_members", &[], "Unclaimed members due for replacement.")?,
            pending: new.gauge("pending_claims", &[], "Claims with no member.")?,
            oldest_pending: new.gauge(
                "oldest_pending_claim_timestamp_seconds",
                &[],
                "Creation time of the oldest pending claim, or 0.",
            )?,
            held: new.gauge("rollout_held", &[], "1 while the rollout is paused, deferred or outside its windows.")?,
            throttled: new.gauge("throttled_members", cause, "Members held back, whether created or not.")?,
            claim_wait: new.histogram("claim_wait_seconds", "Time from a claim's creation to its binding.")?,
            provision: new.histogram("provision_seconds", "Time from a member's creation until it is first built.")?,
            pools: HashMap::new(),
            _registration: new,
        })
    }

    pub fn provisioned(&self, pool: &Id, created: Time) {
        if self.pools.contains_key(pool) {
            series(&self.provision, pool, &[]).observe(seconds_since(created));
        }
    }

    pub fn refused(&mut self, pool: &Id, refusal: &Refusal) {
        if !self.pools.contains_key(pool) {
            return;
        }
        let shortages = refusal.throttle.iter().flat_map(Throttle::shortages);
        for shortage in shortages.filter(|shortage| shortage.scarcity == Scarcity::Quota) {
            let (_, resource) = self.bounded(pool, Scarcity::Quota, &shortage.resource);
            series(&self.refusals, pool, &[&resource]).inc();
        }
    }

    pub fn forget_all(&mut self) {
        for pool in self.pools.keys().cloned().collect::<Vec<_>>() {
            self.forget(&pool);
        }
    }

    pub fn count(&self, pool: &Id, purpose: &Purpose) {
        match purpose {
            _ if !self.pools.contains_key(pool) => {}
            Purpose::Created => series(&self.created, pool, &[]).inc(),
            Purpose::Deleted { reason, .. } => {
                series(&self.deleted, pool, &[reason.as_str()]).inc();
                series(&self.stale_deleted, pool, &[]).inc_by((*reason == DeleteReason::Stale).into());
            }
            Purpose::Bound { waiting_since, member_ready_since, .. } => {
                // Claims are dated in whole seconds.
                let at_once = member_ready_since.is_none_or(|ready| ready.timestamp() <= waiting_since.timestamp());
                series(&self.served, pool, &[&at_once.to_string()]).inc();
                series(&self.claim_wait, pool, &[]).observe(seconds_since(*waiting_since))
            }
            _ => {}
        }
    }

    /// Makes the pool's series at zero, if it has none.
    pub fn start(&mut self, pool: &Id) {
        if !self.pools.contains_key(pool) {
            self.pools.insert(
                pool.clone(),
                [Scarcity::Quota, Scarcity::Node].map(|scarcity| (scarcity, "unknown".into())).into(),
            );
            self.set_series_exist(true, pool);
            self.idle.set_members(pool, 0, 0);
        }
    }

    pub fn planned(
        &mut self,
        pool: &Id,
        Report { counts, counts_are_true, members_are_known, throttled, rollout_held, target, oldest_pending }: &Report,
    ) {
        self.start(pool);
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
            self.idle.set_members(pool, 0, 0);
        } else if *counts_are_true {
            let by_state =
                [counts.provisioning, counts.ready, counts.standby, counts.failed, counts.deleting, counts.claimed];
            for (state, count) in STATES.into_iter().zip(by_state) {
                series(&self.members, pool, &[state]).set(count.into());
            }
            series(&self.stale, pool, &[]).set(counts.stale.into());
            self.idle.set_members(pool, counts.ready, counts.standby);
        }
        match target {
            Some(target) => series(&self.target, pool, &[]).set((*target).into()),
            None => set_exists(false, &self.target, pool, &[]),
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

    pub fn forget(&mut self, pool: &Id) {
        self.set_series_exist(false, pool);
        self.idle.forget(pool);
        self.pools.remove(pool);
    }

    fn set_series_exist(&self, exists: bool, pool: &Id) {
        for gauge in [&self.target, &self.stale, &self.pending, &self.oldest_pending, &self.held] {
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
        for at_once in ["true", "false"] {
            set_exists(exists, &self.served, pool, &[at_once]);
        }
        for reason in DeleteReason::ALL {
            set_exists(exists, &self.deleted, pool, &[reason.as_str()]);
        }
        for (scarcity, resource) in self.pools.get(pool).into_iter().flatten() {
            set_exists(exists, &self.throttled, pool, &[scarcity.as_str(), resource]);
            set_exists(exists, &self.refusals, pool, &[resource]);
        }
    }
}
