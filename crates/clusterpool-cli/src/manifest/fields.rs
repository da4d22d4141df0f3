//! Finds misspelt fields, which would otherwise be read as unset.

use anyhow::{bail, ensure};
use serde_json::Value;

use super::identity::{Identity, identity};
use crate::args::Domain;

const METADATA_FIELDS: &[&str] = &[
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
const TOP_FIELDS: &[&str] = &["apiVersion", "kind", "metadata", "spec", "status"];
const KINDS: &[&str] = &["ClusterPool", "ClusterClaim", "LocalCluster"];

/// The CRDs of pools and claims.
pub(super) struct Schemas {
    domain: Domain,
    crds: Vec<Value>,
}

impl Schemas {
    pub fn new(domain: &Domain) -> anyhow::Result<Self> {
        let crds = domain.config().crds().iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        Ok(Self { domain: domain.clone(), crds })
    }

    pub fn check(&self, object: &Value) -> anyhow::Result<()> {
        ensure!(object.is_object(), "a document is not a Kubernetes object");
        let Identity { group, kind, .. } = identity(object);
        if kind.is_empty() || !object["apiVersion"].is_string() {
            let is_near =
                |key: &&String| ["apiVersion", "kind"].iter().any(|field| (1..=2).contains(&distance(field, key)));
            keys(object).filter(is_near).try_for_each(|key| known("", key, TOP_FIELDS))?;
            bail!("a document has no apiVersion or no kind");
        }
        // Hive's kinds have the same names, and are simply unrelated.
        let domain = &self.domain;
        let is_near_stock = domain.is_stock() && (1..=3).contains(&distance(Domain::STOCK, group));
        if KINDS.contains(&kind) && (group.is_empty() || is_near_stock) {
            bail!("unknown apiVersion {}; did you mean {domain}/v1alpha1?", object["apiVersion"]);
        }
        // An embedder may have kinds of its own in its domain.
        if group != domain.as_str() || !(domain.is_stock() || KINDS.contains(&kind)) {
            return Ok(());
        }
        ensure!(KINDS.contains(&kind), "unknown kind {kind:?}; did you mean {}?", nearest(kind, KINDS));
        keys(object).try_for_each(|key| known("", key, TOP_FIELDS))?;
        keys(&object["metadata"]).try_for_each(|key| known("metadata.", key, METADATA_FIELDS))?;
        self.crds.iter().filter(|crd| crd["spec"]["names"]["kind"] == kind).try_for_each(|crd| {
            check_against(
                &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
                &object["spec"],
                "spec",
            )
        })
    }
}

fn check_against(schema: &Value, value: &Value, path: &str) -> anyhow::Result<()> {
    if let Value::Array(items) = value {
        let mut items = items.iter().enumerate();
        return items.try_for_each(|(index, item)| check_against(&schema["items"], item, &format!("{path}[{index}]")));
    }
    if schema["x-kubernetes-preserve-unknown-fields"] == true || !schema["properties"].is_object() {
        return Ok(());
    }
    let fields: Vec<_> = keys(&schema["properties"]).map(String::as_str).collect();
    keys(value).try_for_each(|key| {
        known(&format!("{path}."), key, &fields)?;
        check_against(&schema["properties"][key], &value[key], &format!("{path}.{key}"))
    })
}

fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(serde_json::Map::keys)
}

fn known(prefix: &str, key: &str, fields: &[&str]) -> anyhow::Result<()> {
    let shown = crate::terminal::plain(&cut(key));
    ensure!(fields.contains(&key), "unknown field {prefix}{shown}; did you mean {prefix}{}?", nearest(key, fields));
    Ok(())
}

fn nearest<'a>(typed: &str, known: &[&'a str]) -> &'a str {
    known.iter().min_by_key(|name| distance(&name.to_lowercase(), &typed.to_lowercase())).unwrap_or(&"")
}

fn distance(known: &str, typed: &str) -> usize {
    strsim::osa_distance(known, &cut(typed))
}

fn cut(typed: &str) -> String {
    typed.chars().take(64).collect()
}
