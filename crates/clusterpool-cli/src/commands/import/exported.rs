//! Takes out what a live cluster's controllers added to the objects that someone wrote.

use serde_json::Value;

use super::{
    fields::{remove, visit},
    hive::CONFIG_KEY,
    notes::{Notes, some_of, title},
    secrets::text_of,
    source::Source,
};
use crate::manifest::{Identity, identity};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const TOPOLOGY_OWNED: &str = "topology.cluster.x-k8s.io/owned";
/// The starts of the labels and annotations in which controllers keep their own state.
const STATE_KEYS: [&str; 12] = [
    "argocd.argoproj.io/tracking-id",
    "cluster.x-k8s.io/cloned-from-",
    "hive.openshift.io/cluster-platform",
    "hive.openshift.io/cluster-pool-spec-hash",
    "hive.openshift.io/cluster-region",
    "hive.openshift.io/clusterpool-",
    "hive.openshift.io/version",
    "kustomize.toolkit.fluxcd.io/name",
    "machinedeployment.clusters.x-k8s.io/",
    "meta.helm.sh/",
    TOPOLOGY_OWNED,
    "topology.internal.cluster.x-k8s.io/",
];
const GENERATED_KINDS: [&str; 7] = [
    "ClusterClaim",
    "ClusterDeployment",
    "ClusterPool",
    "ClusterProvision",
    "ClusterResourceSetBinding",
    "ClusterSync",
    "Event",
];
/// What follows the cluster's name in the Secrets that hold its own keys.
const KEY_SUFFIXES: [&str; 7] =
    ["-ca", "-etcd", "-sa", "-proxy", "-kubeconfig", "-user-kubeconfig", "-admin-kubeconfig"];

pub fn clean(source: &mut Source, domain: &str, notes: &mut Notes) {
    let name = identity(&source.cluster).name;
    let generated = source.others.extract_if(.., |object| is_generated(object, name));
    for object in generated {
        notes.note(&format!("{} is left out: it is not part of what a new cluster is made from", title(&object)));
    }
    drop_assigned_endpoints(source, notes);

    let exported: Vec<_> =
        source.others.iter().filter(|it| is_exported(it) && it["spec"].is_object()).map(title).collect();
    if !exported.is_empty() {
        notes.warn(&format!(
            "providers write the IDs of what they build, such as networks, into a live object's spec. Remove any from {}",
            some_of(&exported)
        ));
    }
    for object in source.others.iter_mut().chain([&mut source.cluster]) {
        strip(object, domain, notes);
    }
}

fn is_exported(object: &Value) -> bool {
    ["uid", "resourceVersion", "creationTimestamp"].iter().any(|field| !object["metadata"][field].is_null())
}

fn is_generated(object: &Value, cluster: &str) -> bool {
    let (Identity { kind, name, .. }, metadata) = (identity(object), &object["metadata"]);
    // A Cluster or MachinePool takes control of the objects that it refers to, though it did not make them.
    let is_maker =
        |owner: &Value| owner["controller"] == true && owner["kind"] != "Cluster" && owner["kind"] != "MachinePool";
    let hive_type = metadata["labels"]["hive.openshift.io/secret-type"].as_str();
    let holds_keys = name.strip_prefix(cluster).is_some_and(|suffix| KEY_SUFFIXES.contains(&suffix))
        || matches!(hive_type, Some("kubeconfig" | "kubeadmincreds" | "merged-pull-secret" | "metadata-json"))
        || object["type"] == "kubernetes.io/service-account-token";
    // An install config is what someone wrote, even if a controller unsealed it.
    if text_of(object, CONFIG_KEY).is_some() {
        return false;
    }
    GENERATED_KINDS.contains(&kind)
        || metadata["ownerReferences"].as_array().is_some_and(|owners| owners.iter().any(is_maker))
        || metadata["labels"].get(TOPOLOGY_OWNED).is_some()
        || (kind == "Secret" && holds_keys)
        || (kind == "ConfigMap" && matches!(name, "kube-root-ca.crt" | "openshift-service-ca.crt"))
}

/// An endpoint was assigned by the provider, unless someone applied it or another field has the same address.
fn drop_assigned_endpoints(source: &mut Source, notes: &mut Notes) {
    let mut chosen = String::new();
    for object in source.others.iter().chain([&source.cluster]) {
        chosen += object["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default();
        visit(&object["spec"], |field, text| {
            if !field.path.starts_with("controlPlaneEndpoint.") {
                chosen += text;
                chosen += "\n";
            }
        });
    }
    for object in source.others.iter_mut().chain([&mut source.cluster]).filter(|object| is_exported(object)) {
        if object["spec"]["controlPlaneEndpoint"]["host"].as_str().is_some_and(|host| !chosen.contains(host)) {
            remove(object, "/spec/controlPlaneEndpoint");
            notes
                .note(&format!("{}: spec.controlPlaneEndpoint is left out, for the provider to assign", title(object)));
        }
    }
}

fn strip(object: &mut Value, domain: &str, notes: &mut Notes) {
    let (title, was_exported) = (title(object), is_exported(object));
    remove(object, "/status");
    let Some(metadata) = object["metadata"].as_object_mut() else { return };
    let mut dropped = Vec::new();
    for field in ["finalizers", "ownerReferences"] {
        if metadata.get(field).and_then(Value::as_array).is_some_and(|list| !list.is_empty()) {
            dropped.push(format!("metadata.{field}"));
        }
    }
    metadata.retain(|field, _| matches!(field.as_str(), "name" | "namespace" | "labels" | "annotations"));
    for map in metadata.values_mut().filter_map(Value::as_object_mut) {
        let is_state = |key: &&String| {
            let is_ours = key.strip_prefix(domain).is_some_and(|rest| rest.starts_with('/') && rest != "/track");
            *key == LAST_APPLIED || is_ours || (was_exported && STATE_KEYS.iter().any(|start| key.starts_with(start)))
        };
        for key in map.keys().filter(is_state).cloned().collect::<Vec<_>>() {
            map.remove(&key);
            dropped.push(key);
        }
    }
    metadata.retain(|_, value| !value.is_null() && value != "" && value.as_object().is_none_or(|map| !map.is_empty()));
    if !dropped.is_empty() {
        notes.note(&format!("{title}: left out, as controllers' own state: {}", dropped.join(", ")));
    }
}
