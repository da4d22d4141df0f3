//! The Prometheus series.

mod controller;
mod pool;
mod registration;

pub(crate) use self::{controller::Metrics, pool::PoolMetrics};
