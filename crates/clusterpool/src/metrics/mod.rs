//! The Prometheus series.

mod controller;
mod idle;
mod pool;
mod registration;
mod steps;
mod teams;

pub(crate) use self::{controller::Metrics, pool::PoolMetrics};
