//! A status of which the pool's CRD keeps only a part. Sending it again would change nothing.

use std::hash::{Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;

use crate::api::ClusterPoolStatus;

/// The last status that was pruned, and what was left of it.
#[derive(Debug, Clone, Default)]
pub(super) struct Pruned(Option<Box<(ClusterPoolStatus, ClusterPoolStatus)>>);

impl Pruned {
    /// Whether the server's warning says that it dropped a field.
    pub fn is_told_by(warning: &str) -> bool {
        warning.contains("unknown field")
    }

    /// The last `foreign` conditions in `sent` are not ours. Returns whether this is the first.
    pub fn note(&mut self, sent: &Value, stored: &ClusterPoolStatus, foreign: usize) -> bool {
        let mut sent = sent.clone();
        if let Some(conditions) = sent["conditions"].as_array_mut() {
            conditions.truncate(conditions.len().saturating_sub(foreign));
        }
        let sent = ClusterPoolStatus::deserialize(sent).unwrap_or_default();
        self.0.replace(Box::new((sent, stored.clone()))).is_none()
    }

    /// What `stored` was before it was pruned.
    pub fn as_sent<'a>(&'a self, stored: &'a ClusterPoolStatus) -> &'a ClusterPoolStatus {
        match self.0.as_deref() {
            Some((sent, left)) if left == stored => sent,
            _ => stored,
        }
    }
}

impl Hash for Pruned {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.is_some().hash(state);
    }
}
