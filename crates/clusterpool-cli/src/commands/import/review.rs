//! Says what the user should look at in the template and companions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    cluster_name::{ClusterName, MEMBER_NAME},
    fields::{keys, visit},
    notes::{Notes, some_of, title},
    rewrite::{Names, Rewritten},
};

pub fn member_objects(own: &[Rewritten], cluster: ClusterName<'_>, notes: &mut Notes) {
    for Rewritten { object, unchanged, .. } in own {
        let title = title(object);
        if object["kind"] == "Secret" {
            notes.warn(&format!(
                "{title} differs for each member, so it is inlined in the pool's spec, where whoever can read the pool \
                 can read it. Move any credentials out of it"
            ));
        }
        if !unchanged.is_empty() {
            let places = some_of(unchanged);
            notes.note(&format!(
                "{title}: {:?} was not taken for the cluster's name, and stays, in {places}",
                cluster.0
            ));
        }
        // The prefix of a label's key is a domain.
        let has_name = |key: &&str| cluster.is_in(key.rsplit('/').next().unwrap_or(key));
        let keys: BTreeSet<_> = keys(object).into_iter().filter(has_name).collect();
        for key in keys {
            notes.warn(&format!("{title}: the key {key} stays as it is, since placeholders expand only in values"));
        }
        visit(object, |field, text| {
            if text.contains("${CLUSTER_NAME") {
                notes.warn(&format!(
                    "{title}: {} has ${{CLUSTER_NAME}}, which nothing fills in; write {MEMBER_NAME}",
                    field.path
                ));
            }
        });
    }
    let missing: BTreeSet<_> = own.iter().flat_map(|rewritten| &rewritten.missing).collect();
    for (kind, name) in missing {
        if name.contains(MEMBER_NAME) {
            notes.warn(&format!(
                "each member needs its own {kind} {name}. Unless a provider makes it, add it to the input"
            ));
        } else {
            notes.note(&format!("members need {kind} {name}, which is not in the input"));
        }
    }
}

/// Warns of the shared Secrets and ConfigMaps that a provider may not take as shared.
pub fn shared_objects(own: &[Rewritten], names: &Names<'_>, objects: &[Value], notes: &mut Notes) {
    let is_shared_data = |index: &usize| {
        !names.is_per_member(*index) && matches!(objects[*index]["kind"].as_str(), Some("Secret" | "ConfigMap"))
    };
    for Rewritten { object, references, .. } in own {
        let shared = references.iter().copied().filter(is_shared_data);
        let shared: Vec<_> = shared.map(|index| names.new[index].clone()).collect();
        if let Some(trouble) = ownership_trouble(object).filter(|_| !shared.is_empty()) {
            notes.warn(&format!("{} makes itself an owner of {}, {trouble}", title(object), some_of(&shared)));
        }
    }

    let mut referred_to: BTreeSet<_> = own.iter().flat_map(|rewritten| rewritten.references.iter().copied()).collect();
    referred_to.extend((0..objects.len()).flat_map(|index| names.rewrite_shared(index).references));
    for index in (0..objects.len()).filter(is_shared_data).filter(|index| !referred_to.contains(index)) {
        if objects[index]["metadata"]["name"] != names.new[index] {
            let title = title(&objects[index]);
            notes.warn(&format!(
                "nothing refers to {title}. If a provider finds it by the cluster's name, make it a companion"
            ));
        }
    }
}

fn ownership_trouble(object: &Value) -> Option<&'static str> {
    // vSphere's own ClusterClass passes this variable to the VSphereCluster.
    let variables = object["spec"]["topology"]["variables"].as_array();
    let is_vsphere_class =
        variables.is_some_and(|all| all.iter().any(|variable| variable["name"] == "credsSecretName"));
    if object["kind"] == "VSphereCluster" || is_vsphere_class {
        Some("and the vSphere provider then refuses it to other members: use a VSphereClusterIdentity")
    } else if object["kind"] == "ClusterResourceSet" {
        Some(
            "which are deleted with the last such set: use one set for all members, that selects a label of the template",
        )
    } else {
        None
    }
}
