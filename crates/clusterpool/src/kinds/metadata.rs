//! What the built-in kinds read of a member's metadata.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Metadata {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    generation: Option<i64>,
    deletion_timestamp: Option<String>,
}

impl Metadata {
    /// Whether the spec has changed since a status was written for this generation. Zero is Go's "unset".
    pub fn is_newer_than(&self, observed: Option<i64>) -> bool {
        self.generation.zip(observed).is_some_and(|(current, observed)| observed > 0 && observed < current)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
