//! Counts what happens to pools. The series of one exist from its first reconcile, and go when it goes.

use chrono::Utc;
use clusterpool_core::{DeleteReason, Scarcity, Throttle, Time, unstable::Refusal};
use prometheus::Registry;

use super::{pool_families::PoolCollector, pool_figures::Figures, registration::Registration};
use crate::{engine::Report, k8s::Id, requests::task::Purpose};

pub(crate) struct PoolMetrics {
    collector: PoolCollector,
    _registration: Registration,
}

fn seconds_since(start: Time) -> f64 {
    (Utc::now() - start).as_seconds_f64().max(0.0)
}

impl PoolMetrics {
    pub fn register(registry: &Registry, prefix: &str) -> prometheus::Result<Self> {
        let mut registration = Registration::new(registry, prefix);
        Ok(Self { collector: registration.add(PoolCollector::new(prefix)?)?, _registration: registration })
    }

    /// Makes the pool's series at zero, if it has none.
    pub fn start(&self, pool: &Id) {
        self.collector.pools().entry(pool.clone()).or_insert_with(|| Box::new(Figures::new()));
    }

    pub fn forget(&self, pool: &Id) {
        self.collector.pools().remove(pool);
    }

    pub fn forget_all(&self) {
        self.collector.pools().clear();
    }

    pub fn provisioned(&self, pool: &Id, created: Time) {
        self.update(pool, |figures| figures.provision.observe(seconds_since(created)));
    }

    pub fn refused(&self, pool: &Id, refusal: &Refusal) {
        let shortages = refusal.throttle.iter().flat_map(Throttle::shortages);
        for shortage in shortages.filter(|shortage| shortage.scarcity == Scarcity::Quota) {
            self.update(pool, |figures| figures.shortage(Scarcity::Quota, &shortage.resource).refusals += 1);
        }
    }

    pub fn count(&self, pool: &Id, purpose: &Purpose) {
        self.update(pool, |figures| match purpose {
            Purpose::Created => figures.created += 1,
            Purpose::Deleted { reason, .. } => {
                for (count, counted) in figures.deleted.iter_mut().zip(DeleteReason::ALL) {
                    *count += u64::from(counted == reason);
                }
            }
            Purpose::Bound { waiting_since, member_ready_since, .. } => {
                // Claims are dated in whole seconds.
                if member_ready_since.is_none_or(|ready| ready.timestamp() <= waiting_since.timestamp()) {
                    figures.served_at_once += 1;
                } else {
                    figures.served_late += 1;
                }
                figures.claim_wait.observe(seconds_since(*waiting_since));
            }
            _ => {}
        });
    }

    pub fn planned(&self, pool: &Id, report: &Report) {
        let Report {
            counts,
            counts_are_true,
            members_are_known,
            throttled,
            rollout_held,
            shared_use,
            failing,
            target,
            oldest_pending,
            ..
        } = report;
        self.start(pool);
        self.update(pool, |figures| {
            figures.count_idle_time();
            if *counts_are_true {
                figures.members = Some(*counts);
                figures.pending = counts.pending_claims;
                figures.oldest_pending = oldest_pending.map_or(0, |time| time.timestamp());
            }
            if !members_are_known {
                figures.members = None;
            }
            (figures.target, figures.is_held) = (*target, *rollout_held);
            figures.shared_use = shared_use.clone().map(Box::new);
            figures.failing = failing.clone().map(Box::new);
            figures.shortages.iter_mut().for_each(|shortage| shortage.members = 0);
            for ((scarcity, resource), members) in throttled {
                figures.shortage(*scarcity, resource).members += members;
            }
        });
    }

    fn update(&self, pool: &Id, change: impl FnOnce(&mut Figures)) {
        if let Some(figures) = self.collector.pools().get_mut(pool) {
            change(figures);
        }
    }
}
