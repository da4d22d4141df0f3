//! The seconds that members spend unclaimed. They grow between reconciles, so each scrape brings them up to date.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use prometheus::{
    Counter, CounterVec,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use crate::k8s::Id;

const STATES: [&str; 2] = ["ready", "standby"];

#[derive(Clone)]
pub(super) struct IdleSeconds {
    family: CounterVec,
    pools: Arc<Mutex<HashMap<Id, Meter>>>,
}

struct Meter {
    /// For each of `STATES`.
    series: [Counter; 2],
    members: [u32; 2],
    counted_until: Instant,
}

impl Meter {
    fn catch_up(&mut self) {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.counted_until, now)).as_secs_f64();
        for (series, members) in self.series.iter().zip(self.members) {
            series.inc_by(f64::from(members) * seconds);
        }
    }
}

impl IdleSeconds {
    /// `family` has the labels of a pool, and then `state`.
    pub fn new(family: CounterVec) -> Self {
        Self { family, pools: Arc::default() }
    }

    /// Counts at this rate from now on.
    pub fn set_members(&self, pool: &Id, ready: u32, standby: u32) {
        let mut pools = self.pools();
        let meter = pools.entry(pool.clone()).or_insert_with(|| Meter {
            series: STATES.map(|state| self.family.with_label_values(&[&pool.namespace, &pool.name, state])),
            members: [0; 2],
            counted_until: Instant::now(),
        });
        meter.catch_up();
        meter.members = [ready, standby];
    }

    pub fn forget(&self, pool: &Id) {
        self.pools().remove(pool);
        for state in STATES {
            _ = self.family.remove_label_values(&[&pool.namespace, &pool.name, state]);
        }
    }

    fn pools(&self) -> MutexGuard<'_, HashMap<Id, Meter>> {
        self.pools.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for IdleSeconds {
    fn desc(&self) -> Vec<&Desc> {
        self.family.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.pools().values_mut().for_each(Meter::catch_up);
        self.family.collect()
    }
}
