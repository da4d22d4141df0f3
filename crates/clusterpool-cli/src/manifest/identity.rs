//! What an object is, and what it is called.

use serde_json::Value;

use crate::args::Domain;

/// A part that the object lacks is empty.
#[derive(PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

pub fn identity(object: &Value) -> Identity<'_> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let group = text("/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    Identity { group, kind: text("/kind"), namespace: text("/metadata/namespace"), name: text("/metadata/name") }
}

pub fn is_pool(domain: &Domain, object: &Value) -> bool {
    let Identity { group, kind, .. } = identity(object);
    group == domain.as_str() && kind == "ClusterPool"
}
