//! Gives each member a namespace of its own, for the provisioners that need that.

use serde_json::{Map, Value, json};

use super::{
    notes::{Notes, some_of, title},
    placeholders::Placeholders,
    roles,
    source::{Provisioner, Source},
};
use crate::manifest::identity;

/// Why the source's members should not share a namespace, if they should not.
pub fn why_needed(source: &Source) -> Option<&'static str> {
    let is_vcluster = |kind: &Value| kind.as_str().is_some_and(|kind| kind.starts_with("VCluster"));
    let has_vcluster = std::iter::once(&source.cluster).chain(&source.others).any(|object| {
        let spec = &object["spec"];
        is_vcluster(&object["kind"])
            || is_vcluster(&spec["infrastructureRef"]["kind"])
            || is_vcluster(&spec["infrastructure"]["templateRef"]["kind"])
    });
    match source.provisioner {
        Provisioner::Hive | Provisioner::HivePool => Some("Hive's installer can read every Secret in its namespace"),
        Provisioner::ClusterApi | Provisioner::Kamaji => {
            has_vcluster.then_some("vcluster allows one instance in a namespace")
        }
    }
}

/// What is known of the pool when its members are moved apart.
pub struct Pool<'a> {
    pub spec: &'a mut Map<String, Value>,
    pub template: &'a mut Value,
    /// The objects that are printed beside it.
    pub shared: &'a mut [Value],
    /// Empty if neither the input nor a flag names one.
    pub namespace: &'a str,
    pub domain: &'a str,
}

/// `referred_to` has the shared objects that members refer to.
pub fn turn_on(pool: Pool<'_>, referred_to: &[&Value], placeholders: &mut Placeholders, notes: &mut Notes) {
    let Pool { spec, template, shared, namespace, domain } = pool;
    let dependencies = spec.remove("dependsOn").and_then(|it| it.as_array().cloned()).unwrap_or_default();
    let (copied, others): (Vec<_>, Vec<_>) = dependencies.into_iter().partition(|it| it["apiVersion"] == "v1");
    if !others.is_empty() {
        spec.insert("dependsOn".into(), others.into());
    }
    let copy: Vec<_> = copied.iter().map(|it| json!({"kind": it["kind"], "name": it["name"]})).collect();
    spec.insert("memberNamespace".into(), if copy.is_empty() { json!({}) } else { json!({"copy": copy}) });
    allow_copying(&copy, shared, domain, notes);

    if template["spec"]["topology"]["classRef"].is_object() {
        name_namespace_of_class(&mut template["spec"]["topology"]["classRef"], namespace, placeholders);
    }
    let can_follow = |object: &Value| {
        matches!(identity(object).kind, "Secret" | "ConfigMap" | "ClusterClass") || roles::is_cluster_scoped(object)
    };
    let sets = shared.iter().filter(|object| object["kind"] == "ClusterResourceSet");
    for object in referred_to.iter().copied().filter(|object| !can_follow(object)).chain(sets) {
        placeholders.add_task(format!(
            "{} is in the pool's namespace, where it does not serve members that have their own. Make it a companion \
             or an addon, or run import again with --member-namespace=false",
            title(object)
        ));
    }
}

fn allow_copying(copy: &[Value], shared: &mut [Value], domain: &str, notes: &mut Notes) {
    let (label, mut titles, mut commands) = (format!("{domain}/copy"), Vec::new(), Vec::new());
    for copied in copy {
        let (kind, name) = (copied["kind"].as_str().unwrap_or_default(), copied["name"].as_str().unwrap_or_default());
        titles.push(format!("{kind} {name}"));
        match shared.iter_mut().find(|object| (identity(object).kind, identity(object).name) == (kind, name)) {
            Some(object) => object["metadata"]["labels"][&label] = "true".into(),
            None if crate::args::object_name(name).is_ok() => {
                commands.push(format!("kubectl label {} {name} {label}=true", kind.to_lowercase()));
            }
            None => {}
        }
    }
    if !titles.is_empty() {
        notes.note(&format!("these are copied into each member's namespace: {}", some_of(&titles)));
    }
    if !commands.is_empty() {
        notes.warn("the pool builds nothing until these may be copied, so run this in the pool's namespace:");
        for command in &commands {
            notes.detail(command);
        }
    }
}

/// Cluster API otherwise looks for the class in the member's namespace.
fn name_namespace_of_class(class: &mut Value, namespace: &str, placeholders: &mut Placeholders) {
    if class["namespace"].as_str().is_some_and(|named| !named.is_empty() && named != "$(NAMESPACE)") {
        return;
    }
    if namespace.is_empty() {
        placeholders.add_task(
            "the template must name the namespace of its ClusterClass: run import again with -n NAMESPACE".into(),
        );
    } else {
        class["namespace"] = namespace.into();
    }
}
