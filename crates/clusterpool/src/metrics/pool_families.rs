//! The names, labels and help of the pools' metrics, and how a scrape reads them from each pool's figures.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use clusterpool_core::{DeleteReason, Version};
use prometheus::{
    Opts,
    core::{Collector, Desc, Describer},
    proto::{self, LabelPair, Metric, MetricFamily, MetricType},
};

use super::pool_figures::{Figures, WAIT_BUCKETS, Waits};
use crate::k8s::Id;

const POOL_LABELS: [&str; 2] = ["clusterpool_namespace", "clusterpool_name"];

/// Takes a series: the values of the family's own labels, and a number.
type Emit<'a> = &'a mut dyn FnMut(&[&str], f64);

enum Reading {
    Counter(fn(&Figures, Emit<'_>)),
    Gauge(fn(&Figures, Emit<'_>)),
    Histogram(fn(&Figures) -> &Waits),
}

struct Family {
    name: &'static str,
    help: &'static str,
    /// Beyond those that name the pool.
    labels: &'static [&'static str],
    reading: Reading,
}

static FAMILIES: [Family; 18] = [
    Family {
        name: "stale_members_deleted_total",
        help: "Stale members deleted by a rollout.",
        labels: &[],
        reading: Reading::Counter(|pool, emit| {
            let stale = pool.deletions().filter(|(reason, _)| *reason == DeleteReason::Stale);
            stale.for_each(|(_, count)| emit(&[], count as f64))
        }),
    },
    Family {
        name: "members_created_total",
        help: "Members created.",
        labels: &[],
        reading: Reading::Counter(|pool, emit| emit(&[], pool.created as f64)),
    },
    Family {
        name: "members_deleted_total",
        help: "Members deleted.",
        labels: &["reason"],
        reading: Reading::Counter(|pool, emit| {
            pool.deletions().for_each(|(reason, count)| emit(&[reason.as_str()], count as f64))
        }),
    },
    Family {
        name: "quota_refusals_total",
        help: "Creates refused over quota.",
        labels: &["resource"],
        reading: Reading::Counter(|pool, emit| {
            pool.refusals_by_resource().into_iter().for_each(|(resource, count)| emit(&[resource], count as f64))
        }),
    },
    Family {
        name: "claims_served_total",
        help: "Claims bound, by whether a member was built before they came.",
        labels: &["at_once"],
        reading: Reading::Counter(|pool, emit| {
            emit(&["true"], pool.served_at_once as f64);
            emit(&["false"], pool.served_late as f64);
        }),
    },
    Family {
        name: "idle_member_seconds_total",
        help: "Time that members have spent built and unclaimed.",
        labels: &["state"],
        reading: Reading::Counter(|pool, emit| {
            emit(&["ready"], pool.idle.ready);
            emit(&["standby"], pool.idle.standby);
        }),
    },
    Family {
        name: "target_size",
        help: "Unclaimed members that the pool aims to keep.",
        labels: &[],
        reading: Reading::Gauge(|pool, emit| {
            if let Some(target) = pool.target {
                emit(&[], target.into());
            }
        }),
    },
    Family {
        name: "members",
        help: "Members, by state.",
        labels: &["state"],
        reading: Reading::Gauge(|pool, emit| {
            if let Some(counts) = &pool.members {
                emit(&["provisioning"], counts.provisioning.into());
                emit(&["ready"], counts.ready.into());
                emit(&["standby"], counts.standby.into());
                emit(&["failed"], counts.failed.into());
                emit(&["deleting"], counts.deleting.into());
                emit(&["claimed"], counts.claimed.into());
            }
        }),
    },
    Family {
        name: "stale_members",
        help: "Unclaimed members due for replacement.",
        labels: &[],
        reading: Reading::Gauge(|pool, emit| {
            if let Some(counts) = &pool.members {
                emit(&[], counts.stale.into());
            }
        }),
    },
    Family {
        name: "pending_claims",
        help: "Claims with no member.",
        labels: &[],
        reading: Reading::Gauge(|pool, emit| emit(&[], pool.pending.into())),
    },
    Family {
        name: "oldest_pending_claim_timestamp_seconds",
        help: "Creation time of the oldest pending claim, or 0.",
        labels: &[],
        reading: Reading::Gauge(|pool, emit| emit(&[], pool.oldest_pending as f64)),
    },
    Family {
        name: "rollout_held",
        help: "1 while the rollout is paused, deferred or outside its windows.",
        labels: &[],
        reading: Reading::Gauge(|pool, emit| emit(&[], pool.is_held.into())),
    },
    Family {
        name: "version_failing",
        help: "1 while the current version is failing, and otherwise 0 with empty labels.",
        labels: &["version", "reason", "fallback"],
        reading: Reading::Gauge(|pool, emit| match pool.failing.as_deref() {
            Some(failing) => {
                let fallback = failing.fallback.as_ref().map_or("none", Version::as_str);
                emit(&[failing.version.as_str(), failing.reason, fallback], 1.0);
            }
            None => emit(&["", "", ""], 0.0),
        }),
    },
    Family {
        name: "shared_limit_members",
        help: "Members of all the pools that share a limit with this one.",
        labels: &["limit"],
        reading: Reading::Gauge(|pool, emit| {
            if let Some(usage) = &pool.shared_use {
                emit(&[&usage.name], usage.members.into());
            }
        }),
    },
    Family {
        name: "shared_limit_max_size",
        help: "The most members that those pools may have together.",
        labels: &["limit"],
        reading: Reading::Gauge(|pool, emit| {
            if let Some(usage) = &pool.shared_use {
                emit(&[&usage.name], usage.max_size.into());
            }
        }),
    },
    Family {
        name: "throttled_members",
        help: "Members held back, whether created or not.",
        labels: &["reason", "resource"],
        reading: Reading::Gauge(|pool, emit| {
            for shortage in &pool.shortages {
                emit(&[shortage.scarcity.as_str(), &shortage.resource], shortage.members.into());
            }
        }),
    },
    Family {
        name: "claim_wait_seconds",
        help: "Time from a claim's creation to its binding.",
        labels: &[],
        reading: Reading::Histogram(|pool| &pool.claim_wait),
    },
    Family {
        name: "provision_seconds",
        help: "Time from a member's creation until it is first built.",
        labels: &[],
        reading: Reading::Histogram(|pool| &pool.provision),
    },
];

/// Every pool's figures. Clones share them.
#[derive(Clone)]
pub(super) struct PoolCollector {
    /// For each of `FAMILIES`.
    descriptions: Arc<[Desc]>,
    pools: Arc<Mutex<BTreeMap<Id, Box<Figures>>>>,
}

impl PoolCollector {
    pub fn new(prefix: &str) -> prometheus::Result<Self> {
        let describe = |family: &Family| {
            let labels = POOL_LABELS.iter().chain(family.labels).map(ToString::to_string).collect();
            Opts::new(family.name, family.help).namespace(prefix).variable_labels(labels).describe()
        };
        Ok(Self { descriptions: FAMILIES.iter().map(describe).collect::<Result<_, _>>()?, pools: Arc::default() })
    }

    pub fn pools(&self) -> MutexGuard<'_, BTreeMap<Id, Box<Figures>>> {
        self.pools.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for PoolCollector {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.pools().values_mut().for_each(|pool| pool.count_idle_time());
        let pools = self.pools();
        let collect = |(family, description): (&Family, &Desc)| {
            let mut series = Vec::new();
            for (pool, figures) in pools.iter() {
                family.read(pool, figures, &mut series);
            }
            let mut collected = MetricFamily::default();
            collected.set_name(description.fq_name.clone());
            collected.set_help(family.help.into());
            collected.set_field_type(match family.reading {
                Reading::Counter(_) => MetricType::COUNTER,
                Reading::Gauge(_) => MetricType::GAUGE,
                Reading::Histogram(_) => MetricType::HISTOGRAM,
            });
            collected.set_metric(series);
            collected
        };
        FAMILIES.iter().zip(&*self.descriptions).map(collect).collect()
    }
}

impl Family {
    fn read(&self, pool: &Id, figures: &Figures, series: &mut Vec<Metric>) {
        match self.reading {
            Reading::Counter(read) => read(figures, &mut |labels, value| {
                let mut counter = proto::Counter::default();
                counter.set_value(value);
                series.push_mut(self.labelled(pool, labels)).set_counter(counter);
            }),
            Reading::Gauge(read) => read(figures, &mut |labels, value| {
                let mut gauge = proto::Gauge::default();
                gauge.set_value(value);
                series.push_mut(self.labelled(pool, labels)).set_gauge(gauge);
            }),
            Reading::Histogram(read) => {
                series.push_mut(self.labelled(pool, &[])).set_histogram(histogram(read(figures)))
            }
        }
    }

    fn labelled(&self, pool: &Id, values: &[&str]) -> Metric {
        let pair = |(name, value): (&&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).into());
            pair.set_value(value.into());
            pair
        };
        let values = [&*pool.namespace, &*pool.name].into_iter().chain(values.iter().copied());
        let mut pairs: Vec<_> = POOL_LABELS.iter().chain(self.labels).zip(values).map(pair).collect();
        pairs.sort();
        Metric::from_label(pairs)
    }
}

fn histogram(waits: &Waits) -> proto::Histogram {
    let bucket = |(bound, count)| {
        let mut bucket = proto::Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(count);
        bucket
    };
    let mut histogram = proto::Histogram::default();
    histogram.set_bucket(WAIT_BUCKETS.into_iter().zip(waits.within).map(bucket).collect());
    histogram.set_sample_count(waits.count);
    histogram.set_sample_sum(waits.sum);
    histogram
}
