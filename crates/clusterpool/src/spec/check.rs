//! What a pool may ask for. The controller must not lend its own rights to whoever writes a pool.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    member_namespace,
    placeholder::{Placeholder, Values, expand, used_in},
    preparation, teams,
};
use crate::{
    Config,
    api::{ClusterPoolSpec, Companion, Dependency},
    embed::DynMemberKind,
    error::shorten,
    k8s::{
        Id, Kind,
        names::{is_dns_subdomain, is_label_value, slot_member_name},
    },
};

type Check = Result<(), String>;

pub(super) const LONGEST_NAME_PATTERN: usize = 1024;

/// All that an exported object may have. Only some of them are sent, so the API server would not notice a misspelt one.
const METADATA_FIELDS: [&str; 15] = [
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

/// The first problem with each part of the spec.
pub(super) fn problems(
    config: &Config,
    pool: &Id,
    spec: &ClusterPoolSpec,
    member_kind: Option<&DynMemberKind>,
) -> Vec<String> {
    let at = |place: String, check: Check| check.err().map(|problem| shorten(format!("{place}: {problem}")));
    let name = require(is_label_value(&pool.name), || "must be at most 63 characters".into());
    let companions = spec.companions.iter().map(|entry| companion(config, spec, entry)).zip(0..);
    let dependencies = spec.depends_on.iter().map(|entry| dependency(config, entry)).zip(0..);
    [
        at("metadata.name".into(), name),
        at(
            "size".into(),
            require(spec.size <= config.max_pool_size, || {
                format!("{} is above the controller's limit, maxPoolSize ({})", spec.size, config.max_pool_size)
            }),
        ),
        at("template".into(), template(config, spec, member_kind)),
        at("inventory".into(), inventory(spec)),
        at("sharedLimit.name".into(), shared_limit_name(spec)),
        at("hibernateAfter".into(), hibernate_after(spec, member_kind)),
    ]
    .into_iter()
    .chain(companions.map(|(check, index)| at(format!("companions[{index}]"), check)))
    .chain([at("companions".into(), companion_names(config, pool, spec))])
    .chain(dependencies.map(|(check, index)| at(format!("dependsOn[{index}]"), check)))
    .flatten()
    .chain(preparation::problems(config, spec).into_iter().chain(teams::problems(config, spec)).map(shorten))
    .chain(member_namespace::problems(config, spec).into_iter().map(shorten))
    .collect()
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(problem()) }
}

fn allowed(kind: &Kind, allowed: &[String], role: &str) -> Check {
    let kind = kind.to_string();
    require(allowed.contains(&kind), || {
        format!("{kind} is not an allowed {role} kind (allowed: {})", allowed.join(", "))
    })
}

/// The version ends up in a URL.
fn well_formed(kind: &Kind) -> Check {
    require(is_dns_subdomain(kind.version()), || format!("{:?} is not an apiVersion", kind.api_version()))
}

fn template(config: &Config, spec: &ClusterPoolSpec, member_kind: Option<&DynMemberKind>) -> Check {
    let kind = Kind::of(&spec.template).ok_or("needs an apiVersion and a kind")?;
    let Some(member_kind) = member_kind else {
        return allowed(
            &kind,
            &config.member_kinds.iter().map(|known| known.kind.to_string()).collect::<Vec<_>>(),
            "member",
        );
    };
    require(member_kind.kind == kind, || format!("{kind} is supported only as {}", member_kind.kind.api_version()))?;
    unset(&spec.template, "/metadata/name", "the controller chooses it")?;
    object(config, spec, &spec.template)?;
    member_kind
        .reserved_fields
        .iter()
        .try_for_each(|field| unset(&spec.template, field, "a member's state is read from it"))
}

fn unset(object: &Value, pointer: &str, why: &str) -> Check {
    let is_unset =
        object.pointer(pointer).is_none_or(|value| value.is_null() || value.as_array().is_some_and(Vec::is_empty));
    require(is_unset, || format!("cannot set {}: {why}", pointer.trim_start_matches('/').replace('/', ".")))
}

/// The rules that templates and companions share.
fn object(config: &Config, spec: &ClusterPoolSpec, object: &Value) -> Check {
    let metadata = &object["metadata"];
    require(metadata.is_null() || metadata.is_object(), || "metadata must be a map".into())?;
    if let Some(field) = metadata
        .as_object()
        .into_iter()
        .flatten()
        .map(|(field, _)| field)
        .find(|field| !METADATA_FIELDS.contains(&field.as_str()))
    {
        return Err(format!("metadata has no field {field:?}; it can set labels, annotations and finalizers"));
    }
    for field in ["/metadata/generateName", "/metadata/namespace", "/metadata/ownerReferences"] {
        unset(object, field, "the controller chooses it")?;
    }
    for field in ["labels", "annotations"] {
        require(metadata[field].is_null() || metadata[field].is_object(), || {
            format!("metadata.{field} must be a map")
        })?;
        for (key, value) in metadata[field].as_object().into_iter().flatten() {
            require(!config.domain.owns(key), || format!("cannot set {key}: the key belongs to the controller"))?;
            require(value.is_string() || value.is_null(), || format!("metadata.{field}.{key} must be a string"))?;
        }
    }
    let has_slots = !spec.inventory.is_empty() || spec.companions.iter().any(|companion| companion.retain);
    used_in(object).into_iter().try_for_each(|placeholder| match placeholder {
        Placeholder::Slot => require(has_slots, || "$(SLOT) needs an inventory or a retained companion".into()),
        Placeholder::SlotValue(key) => match spec.inventory.iter().find(|entry| !entry.values.contains_key(key)) {
            Some(entry) => Err(format!("inventory entry {:?} has no value for $(SLOT.{key})", entry.name)),
            None => require(!spec.inventory.is_empty(), || format!("$(SLOT.{key}) needs an inventory")),
        },
        _ => Ok(()),
    })
}

/// A name that differed from another only in case or spaces would quietly start a second group.
fn shared_limit_name(spec: &ClusterPoolSpec) -> Check {
    let Some(limit) = &spec.shared_limit else { return Ok(()) };
    require(is_dns_subdomain(&limit.name) && limit.name.len() <= 63, || {
        format!("{:?} must be at most 63 lower-case letters, digits, hyphens and dots", limit.name)
    })
}

fn hibernate_after(spec: &ClusterPoolSpec, member_kind: Option<&DynMemberKind>) -> Check {
    match member_kind.filter(|kind| kind.power.is_none() && spec.hibernate_after.is_some()) {
        Some(kind) => Err(format!("a {} cannot sleep here, so remove this field", kind.kind.name())),
        None => Ok(()),
    }
}

fn inventory(spec: &ClusterPoolSpec) -> Check {
    let mut seen = HashSet::new();
    spec.inventory.iter().try_for_each(|entry| {
        require(!entry.name.is_empty(), || "an entry has no name".into())?;
        require(seen.insert(&entry.name), || format!("{:?} is listed twice", entry.name))
    })
}

pub(super) fn companion_kind(config: &Config, kind: &Kind) -> Check {
    require(kind.group() != "rbac.authorization.k8s.io", || format!("{kind} can never be a companion"))?;
    allowed(kind, &config.companion_kinds, "companion")?;
    well_formed(kind)
}

fn companion(
    config: &Config,
    spec: &ClusterPoolSpec,
    Companion { object: body, retain, after, .. }: &Companion,
) -> Check {
    require(!retain || after.is_none(), || {
        "cannot set both retain and after: a late companion is for one member".into()
    })?;
    let kind = Kind::of(body).ok_or("needs an apiVersion and a kind")?;
    companion_kind(config, &kind)?;
    if kind.is_secret() {
        secret_type(&body["type"])?;
    }
    object(config, spec, body)?;
    let varies = |placeholder: &Placeholder<'_>| {
        matches!(placeholder, Placeholder::MemberName | Placeholder::Slot | Placeholder::SlotValue(_))
    };
    let name = &body["metadata"]["name"];
    if spec.member_namespace.is_some() {
        return require(name.is_string(), || "needs a metadata.name".into());
    }
    require(name.is_string() && used_in(name).iter().any(varies), || {
        "metadata.name must contain $(MEMBER_NAME) or $(SLOT), so that each member has its own".into()
    })
}

fn secret_type(given: &Value) -> Check {
    require(given.is_null() || (given.is_string() && used_in(given).is_empty()), || {
        format!("a Secret's type must be plain text, not {given}")
    })?;
    require(!is_token_type(given), || format!("a Secret of type {given} can never be a companion"))
}

/// Kubernetes fills a Secret of one token type with credentials, and takes one of the other as credentials.
pub(crate) fn is_token_type(secret_type: &Value) -> bool {
    secret_type == "kubernetes.io/service-account-token" || secret_type == "bootstrap.kubernetes.io/token"
}

/// Expands every companion's name on every slot, to find the names that are illegal or shared.
fn companion_names(config: &Config, pool: &Id, spec: &ClusterPoolSpec) -> Check {
    let slots = spec.inventory.iter().map(|entry| (entry.name.as_str(), Some(&entry.values)));
    let names: Vec<_> =
        spec.companions.iter().map(|it| (Kind::of(&it.object), &it.object["metadata"]["name"])).collect();
    // Each name is expanded once for each slot.
    require(names.iter().all(|(_, name)| name.as_str().is_none_or(|name| name.len() <= LONGEST_NAME_PATTERN)), || {
        format!("a name is longer than the limit of {LONGEST_NAME_PATTERN} characters")
    })?;
    let uses_member = names.iter().any(|(_, name)| used_in(name).contains(&Placeholder::MemberName));
    let mut seen = HashSet::new();
    for (slot, slot_entries) in slots.chain(spec.inventory.is_empty().then_some(("0", None))) {
        if spec.member_namespace.is_some() {
            seen.clear();
        }
        let member = uses_member.then(|| slot_member_name(config.domain.as_str(), &pool.name, slot));
        let values = Values {
            member: member.as_deref().unwrap_or_default(),
            pool: &pool.name,
            namespace: &pool.namespace,
            slot: Some(slot),
            slot_entries,
            kubeconfig: None,
        };
        for (kind, name) in &names {
            let Value::String(name) = expand(name, &mut |placeholder| values.get(placeholder)) else { continue };
            require(is_dns_subdomain(&name), || format!("{name:?} is not a valid object name"))?;
            require(seen.insert((kind, name.clone())), || format!("two of them would be named {name:?}"))?;
        }
    }
    Ok(())
}

pub(super) fn dependency(config: &Config, dependency: &Dependency) -> Check {
    let kind = Kind::new(&dependency.api_version, &dependency.kind);
    allowed(&kind, &config.dependency_kinds, "dependency")?;
    well_formed(&kind)?;
    require(is_dns_subdomain(&dependency.name), || format!("{:?} is not a valid object name", dependency.name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::Compiled, *};

    fn problems_of(config: &Config, edit: &Value) -> String {
        let mut spec =
            json!({"size": 1, "template": {"apiVersion": "hive.openshift.io/v1", "kind": "ClusterDeployment"}});
        json_patch::merge(&mut spec, edit);
        let spec: ClusterPoolSpec = serde_json::from_value(spec).unwrap();
        let member_kind = Kind::of(&spec.template).and_then(|kind| config.find_member_kind(&kind));
        Compiled::new(config, &Id::new("team", "ci"), spec, member_kind.map(|kind| &**kind)).policy.problems.join("; ")
    }

    #[track_caller]
    fn assert_refused(edit: &Value, words: &str) {
        let problems = problems_of(&Config::default(), edit);
        assert!(problems.contains(words), "{edit} gave {problems:?}");
    }

    fn companions(fields: &Value) -> Value {
        let mut object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "$(MEMBER_NAME)"}});
        json_patch::merge(&mut object, fields);
        json!({"companions": [{"object": object}]})
    }

    #[test]
    fn a_template_sets_nothing_that_the_controller_trusts() {
        for (template, words) in [
            (json!({"metadata": {"name": "x"}}), "cannot set metadata.name"),
            (json!({"metadata": {"namespace": "kube-system"}}), "cannot set metadata.namespace"),
            (json!({"metadata": {"ownerReferences": [{}]}}), "cannot set metadata.ownerReferences"),
            (json!({"metadata": {"labels": {"clusterpool.rs/pool": "x"}}}), "cannot set clusterpool.rs/pool"),
            (json!({"metadata": {"annotations": {"clusterpool.rs/claim": "x"}}}), "cannot set clusterpool.rs/claim"),
            (json!({"metadata": {"labels": []}}), "metadata.labels must be a map"),
            (json!({"spec": {"installed": true}}), "cannot set spec.installed"),
            (json!({"spec": {"clusterMetadata": {}}}), "cannot set spec.clusterMetadata"),
            (json!({"status": {"powerState": "Running"}}), "cannot set status.powerState"),
        ] {
            assert_refused(&json!({"template": template}), words);
        }
    }

    #[test]
    fn members_companions_and_dependencies_each_have_their_own_list_of_kinds() {
        assert_refused(
            &json!({"template": {"apiVersion": "v1", "kind": "Secret"}}),
            "Secret is not an allowed member kind",
        );
        assert_refused(&companions(&json!({"kind": "Pod"})), "Pod is not an allowed companion kind");
        assert_refused(&companions(&json!({"apiVersion": "other.io/v1"})), "Secret.other.io is not an allowed");
        let dependency = json!({"dependsOn": [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": "x"}]});
        assert_refused(&dependency, "not an allowed dependency kind");
        assert_eq!(problems_of(&Config::default().companion_kinds(["Pod"]), &companions(&json!({"kind": "Pod"}))), "");
    }

    #[test]
    fn rbac_kinds_and_token_secrets_are_never_companions() {
        let config = Config::default().companion_kinds(["Role.rbac.authorization.k8s.io"]);
        let role = companions(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}));
        assert!(problems_of(&config, &role).contains("can never be a companion"));
        for token in ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"] {
            assert_refused(&companions(&json!({"type": token})), "can never be a companion");
        }
        assert_refused(&companions(&json!({"type": "$(POOL_NAME)"})), "must be plain text");
        for allowed in ["Opaque", "kubernetes.io/tls", "addons.cluster.x-k8s.io/resource-set"] {
            assert_eq!(problems_of(&Config::default(), &companions(&json!({"type": allowed}))), "");
        }
    }

    #[test]
    fn nothing_reaches_outside_the_namespace() {
        assert_refused(&companions(&json!({"metadata": {"namespace": "other"}})), "cannot set metadata.namespace");
        assert_refused(&companions(&json!({"metadata": {"name": "../$(MEMBER_NAME)"}})), "not a valid object name");
        assert_refused(&json!({"dependsOn": [{"apiVersion": "v1", "kind": "Secret", "name": "a,b=c"}]}), "not a valid");
        assert_refused(
            &json!({"dependsOn": [{"apiVersion": "v1?x", "kind": "Secret", "name": "a"}]}),
            "not an apiVersion",
        );
    }

    #[test]
    fn slots_and_budgets_must_make_sense() {
        assert_refused(&companions(&json!({"metadata": {"name": "$(POOL_NAME)"}})), "must contain $(MEMBER_NAME)");
        assert_refused(&json!({"template": {"spec": {"a": "$(SLOT)"}}}), "needs an inventory");
        assert_refused(
            &json!({"template": {"spec": {"a": "$(SLOT.vip)"}}, "inventory": [{"name": "a"}]}),
            "no value for $(SLOT.vip)",
        );
        assert_refused(&json!({"inventory": [{"name": "a"}, {"name": "a"}]}), "listed twice");
        assert_refused(&json!({"rollout": {"strategy": "Rolling", "maxSurge": "0%"}}), "cannot both be zero");
    }
}
