//! What the controller must be given before it can serve the pool, and whether it then would.

use std::collections::BTreeSet;

use anyhow::Context;
use clusterpool::{
    Config, Snapshot,
    core::Time,
    kinds::{ClusterApi, Hive, Kamaji},
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::notes::Notes;
use crate::manifest::identity;

const DEFAULT_COMPANION_KINDS: [&str; 3] = ["ConfigMap", "Secret", "PersistentVolumeClaim"];
/// `kubectl apply` keeps a copy of the object in an annotation, which can be no larger.
const MOST_APPLIED_BYTES: usize = 256 << 10;

/// Returns what would be wrong with the pool, which is the last document, even with its needs met and its
/// placeholders filled in.
pub fn check(documents: &[Value], domain: &str, notes: &mut Notes) -> anyhow::Result<Vec<String>> {
    let pool = documents.last().context("no pool was made")?;
    if pool.to_string().len() > MOST_APPLIED_BYTES {
        notes.warn("the pool is too large for `kubectl apply`, unless you add --server-side");
    }
    if pool["spec"]["memberNamespace"].is_object() {
        notes.warn("the controller needs memberNamespaces: true, in the chart's values or in its --config file");
    }
    let kinds = note_companion_kinds(pool, notes);
    let config = Config::new(domain)
        .member_kind(ClusterApi::default())
        .member_kind(Hive::default())
        .member_kind(Kamaji::default());
    let mut snapshot = Snapshot::new(config.companion_kinds(kinds).member_namespaces(true), Time::UNIX_EPOCH);
    snapshot.insert(with_class_namespace(pool.clone(), notes)).context("the pool can't be made")?;
    let problems = snapshot.map_pools(|pool| {
        pool.policy.problems.iter().filter(|problem| !pool.missing.contains(problem)).cloned().collect::<Vec<_>>()
    });
    let mut problems = problems.concat();
    if notes.has_todo() {
        problems.retain(|problem| !problem.contains("$(SLOT."));
    }
    Ok(problems)
}

/// Naming the namespace of a ClusterClass is among the things left to do, if it is missing.
fn with_class_namespace(mut pool: Value, notes: &Notes) -> Value {
    let class = pool.pointer_mut("/spec/template/spec/topology/classRef").and_then(Value::as_object_mut);
    if let Some(class) = class.filter(|_| notes.has_todo()) {
        class.insert("namespace".into(), "default".into());
    }
    pool
}

/// Returns the kinds that the controller must allow.
fn note_companion_kinds(pool: &Value, notes: &mut Notes) -> Vec<String> {
    let companions = pool["spec"]["companions"].as_array().into_iter().flatten().map(|it| identity(&it["object"]));
    let mut extra: BTreeSet<_> = companions.map(|companion| (companion.group, companion.kind)).collect();
    extra.retain(|(group, kind)| !group.is_empty() || !DEFAULT_COMPANION_KINDS.contains(kind));
    let mut allowed = Vec::from(DEFAULT_COMPANION_KINDS.map(String::from));
    allowed.extend(extra.iter().map(|(group, kind)| format!("{kind}.{group}").trim_end_matches('.').to_owned()));
    if extra.is_empty() {
        return allowed;
    }
    notes.warn("the controller, and `plan --check`, need this in their --config file:");
    notes.detail(&format!("companionKinds: [{}]", allowed.join(", ")));
    notes.warn(
        "the controller needs the rights to get, list, watch, create, patch and delete those. The chart does both, if \
         you add these to its companionKinds:",
    );
    for (group, kind) in extra {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural;
        notes.detail(&format!("- {{group: {group:?}, kind: {kind}, resource: {resource}}}"));
    }
    allowed
}
