//! Says what the user should look at in the template and companions.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    cluster_name::{ClusterName, MEMBER_NAME},
    fields::{keys, visit},
    keys::Key,
    notes::{Notes, some_of, title},
    rewrite::{Names, Rewritten},
};

const CNI_WORDS: [&str; 9] = ["antrea", "calico", "canal", "cilium", "cni", "flannel", "kindnet", "tigera", "weave"];

pub fn member_objects(own: &[Rewritten], cluster: ClusterName<'_>, notes: &mut Notes) {
    for Rewritten { object, unchanged, .. } in own {
        let title = title(object);
        if object["kind"] == "Secret" {
            notes.warn(&format!(
                "{title} differs for each member, so it is inlined in the pool's spec, where whoever can read the pool \
                 can read it. Check that nothing secret is left in it"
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

/// Warns of the shared Secrets and ConfigMaps that a provider may look for under their old name.
pub fn shared_objects(own: &[Rewritten], names: &Names<'_>, objects: &[Value], notes: &mut Notes) {
    let is_shared_data = |index: &usize| {
        !names.is_per_member(*index) && matches!(objects[*index]["kind"].as_str(), Some("Secret" | "ConfigMap"))
    };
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

/// Warns if the cluster is of a kind that has no CNI, and nothing in the input installs one. `objects[0]` is the cluster.
pub fn pod_network(objects: &[Value], notes: &mut Notes) {
    let spec = &objects[0]["spec"];
    let is_kubeadm = |object: &Value| {
        object["kind"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("KubeadmControlPlane") || kind.starts_with("Kamaji"))
    };
    let control_plane = match objects.iter().find(|object| object["kind"] == "ClusterClass") {
        Some(class) => &class["spec"]["controlPlane"]["templateRef"],
        None => &spec["controlPlaneRef"],
    };
    let may_lack_one = is_kubeadm(control_plane) || (spec["topology"].is_object() && control_plane.is_null());
    if may_lack_one && !objects.iter().any(installs_cni) {
        notes.warn(
            "nothing in the input installs a CNI, and without one no member becomes ready. Unless something already \
             does that, list the CNI's manifests under the pool's addons",
        );
    }
}

fn installs_cni(object: &Value) -> bool {
    let is_installer = matches!(object["kind"].as_str(), Some("ClusterResourceSet" | "HelmChartProxy" | "HelmRelease"));
    let mut installs = false;
    visit(object, |field, text| {
        let is_command = field.key == "postKubeadmCommands";
        if is_installer || is_command {
            installs |= Key::new(text).has(&CNI_WORDS);
        }
    });
    installs
}
