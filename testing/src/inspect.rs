//! Reads a controller's log and metrics, whether it runs in this process or another.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::{
    objects::matches,
    wait::{eventually, holds},
};

/// Lines of JSON. The last few are printed if the test fails.
#[derive(Default)]
pub struct CapturedLog(Arc<Mutex<Vec<Value>>>);

impl CapturedLog {
    /// A function that adds one line.
    pub fn sink(&self) -> impl Fn(&str) + Clone + Send + Sync + use<> {
        let lines = self.0.clone();
        move |line| lines.lock().unwrap().push(serde_json::from_str(line).unwrap_or_else(|_| line.into()))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.0.lock().unwrap().clone()
    }
}

impl Drop for CapturedLog {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let lines = self.lines();
            for line in &lines[lines.len().saturating_sub(25)..] {
                println!("{line}");
            }
        }
    }
}

#[expect(async_fn_in_trait, reason = "no test needs these futures to be Send")]
pub trait Inspect {
    fn log(&self) -> Vec<Value>;

    /// Every metric, in Prometheus's text format.
    async fn scrape(&self) -> String;

    /// Waits for a log line with the given fields.
    async fn logs(&self, fields: Value) -> Value {
        eventually(async || {
            self.log().into_iter().find(|line| matches(line, &fields)).ok_or(format!("no log line has {fields}"))
        })
        .await
    }

    /// The sum of a metric's series that have the given text in their labels. `None` if there are none.
    async fn metric(&self, name: &str, labels: &str) -> Option<i64> {
        let scrape = self.scrape().await;
        let series = scrape.lines().filter_map(|line| line.strip_prefix("clusterpool_")?.strip_prefix(name));
        let series = series.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels));
        series.map(|rest| rest.rsplit(' ').next().unwrap().parse::<i64>().unwrap()).reduce(|a, b| a + b)
    }

    async fn reaches(&self, name: &str, labels: &str, wanted: i64) {
        eventually(async || {
            let seen = self.metric(name, labels).await;
            holds(seen == Some(wanted), (name, labels, seen))
        })
        .await;
    }

    /// The stale-deletion counter, once the controller has nothing left to do.
    async fn stale_deletions(&self) -> i64 {
        self.reaches("queue_depth", "", 0).await;
        self.metric("stale_members_deleted_total", "").await.unwrap()
    }
}
