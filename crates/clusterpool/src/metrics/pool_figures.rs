//! One pool's metrics as plain numbers. As series of the `prometheus` crate they would take 25 KB a pool.

use std::{collections::BTreeMap, time::Instant};

use clusterpool_core::{Counts, DeleteReason, Scarcity};

use crate::engine::FailingVersion;

pub(super) const WAIT_BUCKETS: [f64; 12] =
    [0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 600.0, 1200.0, 2400.0, 3600.0, 7200.0];
/// Resource names come from other programs' messages. Beyond this many in one pool, they count as `other`.
const MOST_RESOURCES: usize = 16;

pub(super) struct Figures {
    pub created: u64,
    /// In the order of [`DeleteReason::ALL`].
    pub deleted: [u64; DeleteReason::ALL.len()],
    pub served_at_once: u64,
    pub served_late: u64,
    pub target: Option<u32>,
    /// Unknown is not zero, so this is unset while the members can't be listed.
    pub members: Option<Counts>,
    pub pending: u32,
    pub oldest_pending: i64,
    pub is_held: bool,
    pub failing: Option<Box<FailingVersion>>,
    pub shared_use: Option<Box<clusterpool_core::unstable::SharedUse>>,
    pub shortages: Vec<Shortage>,
    pub claim_wait: Waits,
    pub provision: Waits,
    pub idle: IdleSeconds,
}

pub(super) struct Shortage {
    pub scarcity: Scarcity,
    pub resource: String,
    pub members: u32,
    pub refusals: u64,
}

impl Figures {
    pub fn new() -> Self {
        let unknown = |scarcity| Shortage { scarcity, resource: "unknown".into(), members: 0, refusals: 0 };
        Self {
            created: 0,
            deleted: Default::default(),
            served_at_once: 0,
            served_late: 0,
            target: Some(0),
            members: Some(Counts::default()),
            pending: 0,
            oldest_pending: 0,
            is_held: false,
            failing: None,
            shared_use: None,
            shortages: [Scarcity::Quota, Scarcity::Node].map(unknown).into(),
            claim_wait: Waits::default(),
            provision: Waits::default(),
            idle: IdleSeconds { ready: 0.0, standby: 0.0, counted_until: Instant::now() },
        }
    }

    pub fn deletions(&self) -> impl Iterator<Item = (DeleteReason, u64)> {
        DeleteReason::ALL.iter().copied().zip(self.deleted)
    }

    pub fn shortage(&mut self, scarcity: Scarcity, resource: &str) -> &mut Shortage {
        let find =
            |resource: &str| self.shortages.iter().position(|it| it.scarcity == scarcity && it.resource == resource);
        let resource =
            if find(resource).is_none() && self.shortages.len() >= MOST_RESOURCES { "other" } else { resource };
        match find(resource) {
            Some(place) => &mut self.shortages[place],
            None => self.shortages.push_mut(Shortage { scarcity, resource: resource.into(), members: 0, refusals: 0 }),
        }
    }

    pub fn refusals_by_resource(&self) -> BTreeMap<&str, u64> {
        let mut refusals = BTreeMap::new();
        for shortage in &self.shortages {
            *refusals.entry(shortage.resource.as_str()).or_default() += shortage.refusals;
        }
        refusals
    }

    /// Idle time grows between reconciles. Call this before it is read, and before `members` changes.
    pub fn count_idle_time(&mut self) {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.idle.counted_until, now)).as_secs_f64();
        if let Some(counts) = &self.members {
            self.idle.ready += f64::from(counts.ready) * seconds;
            self.idle.standby += f64::from(counts.standby) * seconds;
        }
    }
}

pub(super) struct IdleSeconds {
    pub ready: f64,
    pub standby: f64,
    counted_until: Instant,
}

/// A histogram of seconds.
#[derive(Default)]
pub(super) struct Waits {
    /// How many were at most each of [`WAIT_BUCKETS`].
    pub within: [u64; WAIT_BUCKETS.len()],
    pub count: u64,
    pub sum: f64,
}

impl Waits {
    pub fn observe(&mut self, seconds: f64) {
        for (within, bound) in self.within.iter_mut().zip(WAIT_BUCKETS) {
            *within += u64::from(seconds <= bound);
        }
        self.count += 1;
        self.sum += seconds;
    }
}
