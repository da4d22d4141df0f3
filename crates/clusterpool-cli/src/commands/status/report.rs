//! What the controller last reported about a pool, and whether that still holds.

use std::{collections::BTreeMap, time::Duration};

use clusterpool::{Config, api::ClusterPoolStatus, core::conditions};
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    freshness::{self, Freshness},
    live::Live,
    manifest::{Identity, identity},
    terminal::{plain, table, words},
};

/// A controller that is running reports a change within this long.
const CATCHING_UP: Duration = Duration::from_secs(2);

pub struct Report {
    pub pool: Value,
    pub status: ClusterPoolStatus,
    freshness: Freshness,
    /// Why the status could not be compared with the live objects.
    failure: Option<String>,
}

impl Report {
    /// Gives a controller that is behind a moment to catch up.
    pub async fn of(connection: &Connection, config: &Config, pool: Value) -> Self {
        let first = Self::check(connection, config, pool).await;
        if first.difference().is_none() {
            return first;
        }
        tokio::time::sleep(CATCHING_UP).await;
        let Identity { namespace, name, .. } = identity(&first.pool);
        match (Live { connection, namespace }).pool(name).await {
            Ok(Some(pool)) if pool["status"] != first.pool["status"] => Self::check(connection, config, pool).await,
            _ => first,
        }
    }

    async fn check(connection: &Connection, config: &Config, pool: Value) -> Self {
        let status = serde_json::from_value(pool["status"].clone()).unwrap_or_default();
        let checked = if pool["status"].is_null() {
            Ok(Freshness::default())
        } else {
            freshness::check(connection, config, &pool).await
        };
        let failure = checked.as_ref().err().map(|error| format!("{error:#}"));
        Self { pool, status, freshness: checked.unwrap_or_default(), failure }
    }

    fn difference(&self) -> Option<&String> {
        self.freshness.outdated.as_ref().or(self.freshness.doubt.as_ref())
    }

    pub fn is_outdated(&self) -> bool {
        self.freshness.outdated.is_some()
    }

    fn is_deleting(&self) -> bool {
        self.pool["metadata"]["deletionTimestamp"].is_string()
    }

    fn name(&self) -> String {
        let Identity { namespace, name, .. } = identity(&self.pool);
        format!("{namespace}/{name}")
    }

    pub fn summary(&self) -> Value {
        json!({
            "pool": self.name(),
            "size": self.pool["spec"]["size"],
            "deleting": self.is_deleting(),
            "outOfDate": self.freshness.outdated,
            "warnings": self.warnings(),
            "status": self.pool["status"],
        })
    }

    fn warnings(&self) -> Vec<String> {
        let (name, mut warnings) = (self.name(), Vec::new());
        if let Some(change) = self.difference() {
            warnings.push(format!(
                "warning: the status of pool {name} may be out of date. The controller has not reported that {change}. \
                 Check that it is running."
            ));
        }
        if let Some(failure) = &self.failure {
            warnings.push(format!("warning: cannot tell whether the status of pool {name} is up to date: {failure}"));
        }
        warnings.extend(self.freshness.note_of_unreadable(&name));
        warnings
    }

    /// The name of its group, and a line on it.
    fn shared_limit(&self) -> Option<(String, String)> {
        let limit = self.status.shared_limit.as_ref()?;
        let name = format!("{}/{}", identity(&self.pool).namespace, limit.name);
        Some((name.clone(), format!("Shared limit {name}: {} of {} members", limit.members, limit.max_size)))
    }

    fn row(&self) -> Vec<String> {
        let (status, Identity { namespace, name, .. }) = (&self.status, identity(&self.pool));
        let counts =
            [status.ready, status.standby, status.provisioning, status.stale, status.claimed, status.pending_claims];
        let progress = match status.condition(conditions::PROGRESSING) {
            _ if self.is_deleting() => "Deleting",
            _ if self.is_outdated() => "OutOfDate",
            Some(condition) => &condition.reason,
            None => "NoControllerYet",
        };
        let size = status.target_size.map_or_else(|| self.pool["spec"]["size"].to_string(), |size| size.to_string());
        let start = [namespace.to_owned(), name.to_owned(), size];
        start.into_iter().chain(counts.map(|count| count.to_string())).chain([progress.to_owned()]).collect()
    }
}

/// A row for each pool, and then their shared limits and any warnings.
pub fn pool_table(reports: &[Report]) -> String {
    let heading = words("NAMESPACE NAME TARGET READY STANDBY PROVISIONING STALE CLAIMED PENDING PROGRESS");
    let rows = table("", &[heading].into_iter().chain(reports.iter().map(Report::row)).collect::<Vec<_>>());
    let limits: BTreeMap<_, _> = reports.iter().filter_map(Report::shared_limit).collect();
    let notes = limits.into_values().chain(reports.iter().flat_map(Report::warnings));
    let notes: Vec<_> = notes.map(|note| plain(&note)).collect();
    if notes.is_empty() { rows } else { format!("{rows}\n{}\n", notes.join("\n")) }
}
