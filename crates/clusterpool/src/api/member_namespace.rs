//! The part of a pool that gives each member a namespace of its own.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What each member's namespace is made with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemberNamespace {
    /// The namespace's labels, which are a part of the version. The controller's configuration limits their keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32))]
    pub labels: BTreeMap<String, String>,
    /// Objects of the pool's namespace that are copied into each member's, and kept current there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub copy: Vec<CopiedObject>,
}

/// A Secret or ConfigMap that each member's namespace gets a copy of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CopiedObject {
    /// Its kind.
    pub kind: CopiedKind,
    /// Its name, which the copies have too. It needs the label clusterpool.rs/copy=true.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

impl CopiedObject {
    /// The object of this kind and name.
    pub fn new(kind: CopiedKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

/// What can be copied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum CopiedKind {
    /// A ConfigMap.
    ConfigMap,
    /// A Secret.
    Secret,
}
