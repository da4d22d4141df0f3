//! A new member, and the mark that gives one to a claim.

use chrono::SecondsFormat;
use clusterpool_core::{Mark, Time, Version, unstable::WorkItem};
use serde_json::{Value, json};

use crate::{
    Config, MemberContext, api::ReadinessCheck, embed::DynMemberKind, k8s::Key, spec::Compiled, store::MemberRecord,
};

pub(crate) fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(crate) fn new_member(
    config: &Config,
    compiled: &Compiled,
    (pool_namespace, pool_uid): (&str, &str),
    kind: &DynMemberKind,
    context: &MemberContext<'_>,
) -> Result<Value, String> {
    let mut member = compiled.member(context.name, context.slot);
    (kind.build)(&mut member, context)
        .and_then(|()| check_built(&member, context))
        .map_err(|cause| format!("cannot build a member: {cause}"))?;
    let checks = compiled.spec.readiness_checks.iter().map(ReadinessCheck::digest).collect::<Vec<_>>().join(",");
    config.domain.stamp(&mut member, "labels", [(Key::POOL, Some(context.pool))]);
    config.domain.stamp(
        &mut member,
        "annotations",
        [
            (Key::POOL_KIND, Some(config.pool_kind_name())),
            (Key::POOL_UID, Some(pool_uid)),
            (Key::POOL_NAMESPACE, (pool_namespace != context.namespace).then_some(pool_namespace)),
            (Key::VERSION, context.version.map(Version::as_str)),
            (Key::TEMPLATE_LABELS, compiled.labels_digest.as_deref()),
            (Key::PROVEN, Some("false")),
            (Key::CHECKS, Some(checks.as_str()).filter(|checks| !checks.is_empty())),
            (Key::PREPARING, WorkItem::write_list(&compiled.work_left).as_deref()),
            (Key::SLOT, context.slot),
            (Key::SLOT_ADDRESSES, context.slot.and_then(|slot| compiled.slot_addresses(slot)).as_deref()),
            (Key::SLOT_VALUES, context.slot.map(|slot| compiled.slot_digest(slot)).as_deref()),
        ],
    );
    Ok(member)
}

/// A merge patch with what an unclaimed member has yet to record of itself: its UID, and that it has been ready.
pub(crate) fn record_member(config: &Config, compiled: Option<&Compiled>, uid: &str, stored: &MemberRecord) -> Value {
    let mut patch = json!({});
    let labels = compiled.filter(|compiled| stored.has_labels_of(compiled));
    let entries = [
        (Key::MEMBER_UID, Some(uid)),
        (Key::PROVEN, stored.member.lacks_proof.then_some("true")),
        (Key::TEMPLATE_LABELS, labels.and_then(|compiled| compiled.labels_digest.as_deref())),
    ];
    config.domain.stamp(&mut patch, "annotations", entries);
    patch
}

/// An embedder's `build` may change anything but the member's identity.
fn check_built(member: &Value, context: &MemberContext<'_>) -> Result<(), String> {
    let metadata = &member["metadata"];
    let is_map = |field| matches!(metadata[field], Value::Null | Value::Object(_));
    let is_same = metadata["name"] == context.name && metadata["namespace"] == context.namespace;
    if is_same && is_map("labels") && is_map("annotations") {
        return Ok(());
    }
    Err("build must keep the name and namespace, and leave labels and annotations as maps".into())
}

/// A merge patch with the mark, laid over the kind's own patch if it has one.
pub(crate) fn mark_patch(config: &Config, mark: &Mark, member_uid: &str, own: Option<Value>) -> Result<Value, String> {
    let mut patch = own.unwrap_or_else(|| json!({}));
    check_own_patch(config, &patch)?;
    config.domain.stamp(
        &mut patch,
        "labels",
        [(Key::CLAIM_UID, Some(mark.claim_uid.as_str())), (Key::TEAM, mark.team())],
    );
    config.domain.stamp(&mut patch, "annotations", [(Key::JOB, mark.job.as_deref())]);
    for (key, value) in [
        (if mark.is_cross_namespace { Key::CLAIM_REF } else { Key::CLAIM }, Some(mark.claim.as_str())),
        (Key::CLAIM_KIND, config.claims.own_kind_name()),
        (Key::MEMBER_UID, Some(member_uid)),
        (Key::TOKEN, mark.token.as_deref()),
        (Key::BOUND_AT, mark.bound_at.map(timestamp).as_deref()),
    ] {
        patch["metadata"]["annotations"][config.domain.key(key)] = value.into();
    }
    if mark.is_cross_namespace {
        patch["metadata"]["annotations"][config.domain.key(Key::CLAIM_ENDS)] = mark.deadline.map(timestamp).into();
    }
    Ok(patch)
}

fn check_own_patch(config: &Config, patch: &Value) -> Result<(), String> {
    let refuse = |what: &str| Err(format!("bind_patch {what}"));
    let Some(fields) = patch.as_object() else { return refuse("must return a JSON object") };
    if let Some(field) = ["apiVersion", "kind", "status"].into_iter().find(|field| fields.contains_key(*field)) {
        return refuse(&format!("cannot set {field}"));
    }
    let Some(metadata) = fields.get("metadata") else { return Ok(()) };
    let Some(metadata) = metadata.as_object() else { return refuse("must leave metadata a map") };
    for (field, entries) in metadata {
        let Some(entries) = entries.as_object().filter(|_| field == "labels" || field == "annotations") else {
            return refuse(&format!("cannot set metadata.{field}, but only entries of labels and annotations"));
        };
        if let Some(key) = entries.keys().find(|key| config.domain.owns(key)) {
            return refuse(&format!("cannot set {key}: the key belongs to the controller"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kinds_own_patch_joins_the_mark_and_cannot_undo_it() {
        let marked = |own| mark_patch(&Config::default(), &Mark::new("job", "uid"), "member-uid", Some(own));
        let patch = marked(json!({"metadata": {"labels": {"held": "yes"}}, "spec": {"idle": 5}})).unwrap();
        assert_eq!(patch["metadata"]["labels"], json!({"held": "yes", "clusterpool.rs/claim-uid": "uid"}));
        assert_eq!(patch["spec"], json!({"idle": 5}));

        for (own, problem) in [
            (json!([]), "a JSON object"),
            (json!({"status": {}}), "cannot set status"),
            (json!({"metadata": null}), "a map"),
            (json!({"metadata": {"labels": null}}), "metadata.labels"),
            (json!({"metadata": {"resourceVersion": "1"}}), "metadata.resourceVersion"),
            (json!({"metadata": {"labels": {"clusterpool.rs/pool": null}}}), "clusterpool.rs/pool"),
        ] {
            assert!(marked(own).unwrap_err().contains(problem), "{problem}");
        }
    }
}
