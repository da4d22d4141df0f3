//! Takes out of a cluster what no pool's template may have.

use serde_json::Value;

use super::{
    fields::remove,
    notes::{Notes, title},
    source::Provisioner,
};

const STATE: &str = "it is the state of one cluster";
const NEVER_READY: &str = "no member would become ready";
const LEAKS: &str = "released clusters would go on running";
const PROTECTED: &str = "/metadata/annotations/hive.openshift.io~1protected-delete";

pub fn make_poolable(provisioner: Provisioner, cluster: &mut Value, notes: &mut Notes) {
    let unwanted = match provisioner {
        Provisioner::ClusterApi => of_cluster_api(cluster),
        Provisioner::Hive | Provisioner::HivePool => of_hive(cluster),
        Provisioner::Kamaji => of_kamaji(cluster),
    };
    let title = if provisioner == Provisioner::HivePool { "the template".into() } else { title(cluster) };
    for (pointer, why) in unwanted {
        let removed = remove(cluster, pointer);
        if !removed.is_null() && removed != false {
            notes.note(&format!(
                "{title}: {} is left out, since {why}",
                pointer[1..].replace('/', ".").replace("~1", "/")
            ));
        }
    }
    if matches!(provisioner, Provisioner::Hive | Provisioner::HivePool) {
        // Otherwise a Hive with deleteProtection refuses to delete released members.
        cluster["metadata"]["annotations"]["hive.openshift.io/protected-delete"] = "false".into();
    }
}

fn of_cluster_api(cluster: &Value) -> Vec<(&'static str, &'static str)> {
    let mut unwanted =
        vec![("/spec/paused", NEVER_READY), ("/metadata/annotations/cluster.x-k8s.io~1paused", NEVER_READY)];
    if cluster["spec"]["topology"].is_object() {
        let why = "the ClusterClass makes one for each member";
        unwanted.extend([("/spec/controlPlaneRef", why), ("/spec/infrastructureRef", why)]);
    }
    unwanted
}

fn of_hive(cluster: &Value) -> Vec<(&'static str, &'static str)> {
    let mut unwanted = vec![
        ("/spec/installed", STATE),
        ("/spec/clusterMetadata", STATE),
        ("/spec/powerState", STATE),
        ("/spec/clusterPoolRef", STATE),
        ("/spec/preserveOnDelete", LEAKS),
        ("/metadata/annotations/hive.openshift.io~1delete-after", "the pool decides what goes: see claimLifetime"),
        ("/metadata/annotations/hive.openshift.io~1reconcile-pause", NEVER_READY),
        ("/metadata/annotations/hive.openshift.io~1powerstate-pause", NEVER_READY),
    ];
    if cluster.pointer(PROTECTED).is_some_and(|protected| protected != "false") {
        unwanted.push((PROTECTED, LEAKS));
    }
    unwanted
}

fn of_kamaji(cluster: &Value) -> Vec<(&'static str, &'static str)> {
    let spec = &cluster["spec"];
    let mut unwanted = vec![
        ("/metadata/annotations/kamaji.clastix.io~1paused", NEVER_READY),
        ("/spec/dataStoreSchema", "Kamaji gives each member its own"),
        ("/spec/dataStoreUsername", "Kamaji gives each member its own"),
    ];
    if spec["controlPlane"]["deployment"]["replicas"] == 0 {
        unwanted.push(("/spec/controlPlane/deployment/replicas", NEVER_READY));
    }
    if spec["writePermissions"].as_object().is_some_and(|blocks| blocks.values().any(|block| block == true)) {
        unwanted.push(("/spec/writePermissions", NEVER_READY));
    }
    unwanted
}
