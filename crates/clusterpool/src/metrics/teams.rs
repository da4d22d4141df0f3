//! Claims by the namespace that they come from. Only pools with `claimsFrom` have these series.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use chrono::Utc;
use clusterpool_core::Time;
use prometheus::{CounterVec, GaugeVec, Registry};

use super::registration::Registration;
use crate::{engine::Usage, k8s::Id};

const LABELS: &[&str] = &["clusterpool_namespace", "clusterpool_name", "claim_namespace"];
/// Further namespaces of a pool count under a name that no namespace can have.
const MOST_NAMESPACES: usize = 100;
const OTHERS: &str = "_other";

pub(super) struct TeamMetrics {
    bound: CounterVec,
    waited: CounterVec,
    claimed: CounterVec,
    pending: GaugeVec,
    /// What each namespace with series had at the pool's last plan.
    pools: HashMap<Id, BTreeMap<Arc<str>, Usage>>,
    counted_until: Instant,
    _registration: Registration,
}

impl TeamMetrics {
    pub fn register(registry: &Registry, prefix: &str) -> prometheus::Result<Self> {
        let mut new = Registration::new(registry, prefix);
        let mut counter = |name, help| new.make((name, help), |opts| CounterVec::new(opts, LABELS));
        Ok(Self {
            bound: counter("namespace_claims_total", "Claims bound, by their namespace.")?,
            waited: counter("namespace_claim_wait_seconds_total", "Time that those claims waited.")?,
            claimed: counter(
                "namespace_claimed_seconds_total",
                "Time for which a namespace held members, summed over them.",
            )?,
            pending: new.make(("namespace_pending_claims", "Claims with no member, by their namespace."), |opts| {
                GaugeVec::new(opts, LABELS)
            })?,
            pools: HashMap::new(),
            counted_until: Instant::now(),
            _registration: new,
        })
    }

    /// Adds the time that has passed, at most once a second.
    pub fn tick(&mut self) {
        if self.counted_until.elapsed().as_secs() >= 1 {
            self.count_time();
        }
    }

    fn count_time(&mut self) {
        let passed = std::mem::replace(&mut self.counted_until, Instant::now()).elapsed().as_secs_f64();
        for (pool, teams) in &self.pools {
            for (team, usage) in teams.iter().filter(|(_, usage)| usage.held > 0) {
                self.claimed.with_label_values(&values(pool, team)).inc_by(passed * f64::from(usage.held));
            }
        }
    }

    pub fn planned(&mut self, pool: &Id, usage: &BTreeMap<Arc<str>, Usage>) {
        let mut teams: BTreeMap<_, _> =
            self.pools.get(pool).into_iter().flatten().map(|(team, _)| (team.clone(), Usage::default())).collect();
        for (team, Usage { held, pending }) in usage {
            let sum = teams.entry(bounded(&teams, team)).or_default();
            (sum.held, sum.pending) = (sum.held + held, sum.pending + pending);
        }
        if self.pools.get(pool) == Some(&teams) {
            return;
        }
        self.count_time();
        for (team, usage) in &teams {
            for counter in [&self.bound, &self.waited, &self.claimed] {
                counter.with_label_values(&values(pool, team));
            }
            self.pending.with_label_values(&values(pool, team)).set(usage.pending.into());
        }
        self.pools.insert(pool.clone(), teams);
    }

    pub fn bound(&mut self, pool: &Id, team: &Arc<str>, waiting_since: Time) {
        let Some(teams) = self.pools.get_mut(pool) else { return };
        let team = bounded(teams, team);
        self.bound.with_label_values(&values(pool, &team)).inc();
        self.waited
            .with_label_values(&values(pool, &team))
            .inc_by((Utc::now() - waiting_since).as_seconds_f64().max(0.0));
        teams.entry(team).or_default();
    }

    pub fn forget(&mut self, pool: &Id) {
        for team in self.pools.remove(pool).unwrap_or_default().keys() {
            for counter in [&self.bound, &self.waited, &self.claimed] {
                _ = counter.remove_label_values(&values(pool, team));
            }
            _ = self.pending.remove_label_values(&values(pool, team));
        }
    }

    pub fn forget_all(&mut self) {
        for pool in self.pools.keys().cloned().collect::<Vec<_>>() {
            self.forget(&pool);
        }
    }
}

fn values<'a>(pool: &'a Id, team: &'a str) -> [&'a str; 3] {
    [&pool.namespace, &pool.name, team]
}

fn bounded(teams: &BTreeMap<Arc<str>, Usage>, team: &Arc<str>) -> Arc<str> {
    if teams.contains_key(team) || teams.len() < MOST_NAMESPACES { team.clone() } else { OTHERS.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_bounded_and_go_with_their_pool() {
        let (registry, pool) = (Registry::new(), Id::new("pools", "ci"));
        let mut metrics = TeamMetrics::register(&registry, "x").unwrap();
        metrics
            .planned(&pool, &(0..150).map(|team| (team.to_string().into(), Usage { held: 0, pending: 2 })).collect());
        assert!(registry.gather().iter().all(|family| family.get_metric().len() == MOST_NAMESPACES + 1));
        assert_eq!(metrics.pending.with_label_values(&values(&pool, OTHERS)).get().to_string(), "100");
        metrics.forget(&pool);
        assert!(registry.gather().is_empty());
    }
}
