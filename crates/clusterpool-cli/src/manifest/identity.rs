//! What an object is, and what it is called.

use serde_json::Value;

pub const DOMAIN: &str = "clusterpool.rs";

/// An object's group, kind, namespace and name.
pub fn identity(object: &Value) -> [&str; 4] {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let group = text("/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    [group, text("/kind"), text("/metadata/namespace"), text("/metadata/name")]
}

pub fn is_pool(object: &Value) -> bool {
    matches!(identity(object), [DOMAIN, "ClusterPool", ..])
}
