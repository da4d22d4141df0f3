//! What the tests of the built-in kinds share.

use serde_json::{Value, json};

use crate::{Config, MemberKind, Observation, Snapshot};

pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

pub fn observe<K: MemberKind>(kind: &K, member: Value) -> Observation {
    kind.observe(&serde_json::from_value(member).unwrap()).unwrap()
}

pub fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message})
}

/// Why a pool of this kind, with these fields in its spec, is invalid.
pub fn problems(kind: &impl MemberKind, pool: &str, fields: &Value) -> String {
    let gvk = kind.gvk();
    let spec = merged(json!({"size": 1, "template": {"apiVersion": gvk.api_version(), "kind": gvk.kind}}), fields);
    let metadata = json!({"namespace": "team", "name": pool});
    let mut snapshot = Snapshot::new(Config::default(), clusterpool_core::Time::UNIX_EPOCH);
    let pool =
        json!({"apiVersion": "clusterpool.rs/v1alpha1", "kind": "ClusterPool", "metadata": metadata, "spec": spec});
    snapshot.insert(pool).unwrap();
    snapshot.map_pools(|pool| pool.policy.problems.join("; ")).concat()
}

/// Each template has a problem that starts with the given words, or none if they are empty.
#[track_caller]
pub fn assert_templates(kind: &impl MemberKind, cases: &[(Value, &str)]) {
    for (template, words) in cases {
        let problems = problems(kind, "ci", &json!({"template": template}));
        let is_right =
            if words.is_empty() { problems.is_empty() } else { problems.starts_with(&format!("template: {words}")) };
        assert!(is_right, "{template} gave {problems:?}");
    }
}
