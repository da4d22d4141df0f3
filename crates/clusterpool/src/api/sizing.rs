use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Duration;

/// A size for certain hours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// What the pool's status calls it. Unique in the pool.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// When it is open.
    #[serde(flatten)]
    pub window: Window,
    /// Replaces the pool's size.
    pub size: u32,
    /// Replaces the pool's runningCount, if set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_count: Option<u32>,
}

impl Schedule {
    /// A schedule that leaves `runningCount` as it is.
    pub fn new(name: impl Into<String>, window: Window, size: u32) -> Self {
        Self { name: name.into(), window, size, running_count: None }
    }
}

/// A span of time that recurs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Window {
    /// When it opens: a cron line, as in a CronJob.
    #[schemars(length(max = 256))]
    pub start: String,
    /// How long it stays open.
    pub duration: Duration,
    /// The IANA zone of start, such as Europe/Berlin. Defaults to UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

impl Window {
    /// A window in UTC.
    pub fn new(start: impl Into<String>, duration: Duration) -> Self {
        Self { start: start.into(), duration, time_zone: None }
    }
}

/// Raises the size to what the pool's own claims need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Autoscale {
    /// The share of claims that should find a member ready or asleep, from 1% to 99.99%. Defaults to 95%.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub served_at_once: Option<String>,
    /// The largest size that autoscaling may choose. The pool's size and its schedules may be larger.
    pub limit: u32,
}

impl Autoscale {
    /// Aims to serve 95% of claims at once.
    pub fn new(limit: u32) -> Self {
        Self { served_at_once: None, limit }
    }
}
