//! What a pool may ask for in the namespaces of its members.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    Config,
    api::{ClusterPoolSpec, CopiedKind, CopiedObject},
    k8s::{
        Kind,
        names::{is_dns_subdomain, is_label_key, is_label_value},
    },
};

const MOST_LABELS: usize = 32;
const MOST_COPIES: usize = 32;
/// Labels in these domains switch admission on and off, as Pod Security's do.
const RESERVED_DOMAINS: [&str; 3] = ["kubernetes.io", "k8s.io", "openshift.io"];

/// The objects to copy, each once.
pub(super) fn copies(config: &Config, spec: &ClusterPoolSpec) -> Vec<(Kind, String)> {
    if !config.makes_namespaces() {
        return Vec::new();
    }
    let listed = spec.member_namespace.iter().flat_map(|namespace| &namespace.copy).take(MOST_COPIES);
    let usable = listed.filter(|copied| is_dns_subdomain(&copied.name));
    usable.map(|copied| (kind_of(copied), copied.name.clone())).collect::<BTreeSet<_>>().into_iter().collect()
}

fn kind_of(copied: &CopiedObject) -> Kind {
    match copied.kind {
        CopiedKind::ConfigMap => Kind::config_map(),
        CopiedKind::Secret => Kind::secret(),
    }
}

pub(super) fn problems(config: &Config, spec: &ClusterPoolSpec) -> Vec<String> {
    let Some(namespace) = &spec.member_namespace else { return Vec::new() };
    let mut problems = Vec::new();
    if config.is_confined {
        problems.push("memberNamespace: this controller is limited to one namespace, so it can't make others".into());
    } else if !config.member_namespaces {
        problems.push("memberNamespace: the controller's configuration needs memberNamespaces: true".into());
    }
    if let Some(place) = spec.companions.iter().position(|companion| companion.retain) {
        problems.push(format!(
            "companions[{place}]: retain can't be used with memberNamespace, since a companion can't move to the next member's namespace"
        ));
    }

    problems.extend(unplaced_class(spec).map(|field| {
        format!("template: with memberNamespace, spec.topology.{field} must name the namespace of the ClusterClass")
    }));

    for (field, count, most) in
        [("labels", namespace.labels.len(), MOST_LABELS), ("copy", namespace.copy.len(), MOST_COPIES)]
    {
        problems.extend((count > most).then(|| format!("memberNamespace.{field}: at most {most} are allowed")));
    }
    let bad_label = namespace.labels.iter().find_map(|(key, value)| check_label(config, key, value).err());
    problems.extend(bad_label.map(|problem| format!("memberNamespace.labels: {problem}")));
    let bad_copy = namespace.copy.iter().find_map(|copied| check_copy(spec, copied).err());
    problems.extend(bad_copy.map(|problem| format!("memberNamespace.copy: {problem}")));
    problems
}

/// The field that is unset, if Cluster API would look for the class in the member's new namespace, and find none.
fn unplaced_class(spec: &ClusterPoolSpec) -> Option<&'static str> {
    let is_cluster = spec.template["apiVersion"].as_str()?.starts_with("cluster.x-k8s.io/");
    let brings_class = spec.companions.iter().any(|companion| companion.object["kind"] == "ClusterClass");
    let topology = &spec.template["spec"]["topology"];
    let (field, namespace) = match &topology["classRef"] {
        Value::Object(class) => ("classRef.namespace", class.get("namespace")),
        _ => ("classNamespace", topology.get("class").map(|_| topology.get("classNamespace"))?),
    };
    (is_cluster && !brings_class && namespace.and_then(Value::as_str).is_none_or(str::is_empty)).then_some(field)
}

fn check_label(config: &Config, key: &str, value: &str) -> Result<(), String> {
    if !is_label_key(key) {
        return Err(format!("{key:?} is not a label's key"));
    }
    if !is_label_value(value) {
        return Err(format!("{value:?} is not a label's value, and no placeholder is expanded here"));
    }
    if config.domain.owns(key) {
        return Err(format!("cannot set {key}: the key belongs to the controller"));
    }
    match &config.member_namespace_labels {
        Some(allowed) if !allowed.iter().any(|allowed| allowed == key) => {
            Err(format!("{key} is not among the controller's memberNamespaceLabels"))
        }
        None if is_reserved(key) => Err(format!(
            "{key} belongs to Kubernetes or OpenShift, so an administrator must first list it in memberNamespaceLabels"
        )),
        _ => Ok(()),
    }
}

fn is_reserved(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let is_within =
        |reserved: &&str| domain.strip_suffix(reserved).is_some_and(|it| it.is_empty() || it.ends_with('.'));
    domain != "app.kubernetes.io" && RESERVED_DOMAINS.iter().any(is_within)
}

fn check_copy(spec: &ClusterPoolSpec, copied: &CopiedObject) -> Result<(), String> {
    let (kind, name) = (kind_of(copied), &copied.name);
    if !is_dns_subdomain(name) {
        return Err(format!("{name:?} is not a valid object name"));
    }
    let mut companions = spec.companions.iter().map(|companion| &companion.object);
    if companions.any(|object| Kind::of(object).as_ref() == Some(&kind) && object["metadata"]["name"] == **name) {
        return Err(format!("{kind} {name} has the name of a companion"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_class_must_be_found_from_the_members_namespace() {
        let unplaced = |topology: Value| {
            let template =
                json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "spec": {"topology": topology}});
            unplaced_class(&serde_json::from_value(json!({"size": 1, "template": template})).unwrap())
        };
        assert_eq!(unplaced(json!({"classRef": {"name": "a"}})), Some("classRef.namespace"));
        assert_eq!(unplaced(json!({"class": "a"})), Some("classNamespace"));
        assert_eq!(unplaced(json!({"classRef": {"name": "a", "namespace": "pools"}})), None);
        assert_eq!(unplaced(json!({"class": "a", "classNamespace": "pools"})), None);
        assert_eq!(unplaced(Value::Null), None);
    }
}
