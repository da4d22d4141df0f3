//! Pools whose members have their own namespaces: what happens in those, what outsiders forge, and the judge of it.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    fixtures::{ADDON, COMPANION, COPIED_SECRET, MEMBER, ORIGINAL, OWN_NAMESPACE, POOL},
    judge::{Verdict, require},
    node::Node,
    server::{HOME, Objects, Stored},
    teams,
    world::Move,
};
use crate::{
    k8s::names::member_namespace,
    requests::request::{Request, Verb},
};

pub const CREDENTIAL: &str = "cloud";

pub fn fields() -> Value {
    json!({"memberNamespace": {"labels": {"team": "ci"}, "copy": [{"kind": "Secret", "name": CREDENTIAL}]}})
}

/// The Secret that is copied. Each rotation has other keys.
pub fn credential(rotation: u8) -> Value {
    let data: Value = (0..3).map(|key| (format!("key{key}"), json!((key == rotation).then_some("c2VjcmV0")))).collect();
    json!({"metadata": {"name": CREDENTIAL, "labels": {"clusterpool.rs/copy": "true"}}, "data": data})
}

pub fn are_in_use(server: &Objects) -> bool {
    server.get(ADDON, CREDENTIAL).is_some()
}

/// Such a pool is invalid with a retained companion.
pub fn retain_nothing(spec: &mut Value) {
    if let Some(companions) = spec.get_mut("companions").and_then(Value::as_array_mut) {
        for companion in companions {
            companion["retain"] = false.into();
        }
    }
}

fn contents<'a>(server: &'a Objects, namespace: &'a Stored) -> impl Iterator<Item = &'a Arc<Stored>> {
    let objects = [MEMBER, COMPANION, COPIED_SECRET, ORIGINAL].into_iter().flat_map(|kind| server.of(kind));
    objects.filter(|stored| stored.own_namespace() == namespace.raw.meta.name.as_deref())
}

fn is_open(server: &Objects, namespace: &str) -> bool {
    server.get(OWN_NAMESPACE, &format!("/{namespace}")).is_some_and(|it| !it.raw.is_deleting())
}

/// Whether admission refuses the request, as it does a create in a namespace that is missing or terminating.
pub fn is_refused(server: &Objects, request: &Request) -> bool {
    matches!(request.verb, Verb::Create(_) | Verb::DryRun(_))
        && request.id.namespace.starts_with("pool-")
        && !is_open(server, &request.id.namespace)
}

/// What the namespace controller would do next, or else the provisioner with a kubeconfig.
pub fn next_move(server: &Objects) -> Option<Move> {
    for namespace in server.of(OWN_NAMESPACE).filter(|namespace| namespace.raw.is_deleting()) {
        if let Some(next) = contents(server, namespace).find(|stored| !stored.raw.is_deleting()) {
            return Some(Move::Delete(next.key.0, next.key.1.clone()));
        } else if contents(server, namespace).next().is_none() {
            return Some(Move::Patch(
                OWN_NAMESPACE,
                namespace.key.1.clone(),
                json!({"metadata": {"finalizers": null}}),
            ));
        }
    }
    let namespaces = server.of(MEMBER).filter_map(|member| member.own_namespace());
    let mut names = namespaces.filter(|it| is_open(server, it)).map(|namespace| format!("{namespace}/access"));
    let name = names.find(|name| server.get(ORIGINAL, name).is_none())?;
    let mut secret = teams::original(&clusterpool_core::digest(&json!(name))[..8]);
    secret["metadata"]["name"] = name.into();
    Some(Move::Create(ORIGINAL, secret))
}

/// Rotations, meddling with copies and namespaces, and forgeries.
pub fn draw_move(rng: &mut Rng, server: &Objects) -> Option<Move> {
    let draw = rng.u8(..24);
    let mut any = |kind| rng.choice(server.of(kind).collect::<Vec<_>>());
    Some(match draw {
        0..3 => Move::Patch(ADDON, CREDENTIAL.into(), credential(draw)),
        3 => Move::Patch(COPIED_SECRET, any(COPIED_SECRET)?.key.1.clone(), json!({"data": {"more": "bWluZQ=="}})),
        4 => Move::Delete(COPIED_SECRET, any(COPIED_SECRET)?.key.1.clone()),
        5 => Move::Delete(OWN_NAMESPACE, any(OWN_NAMESPACE)?.key.1.clone()),
        6 => Move::Patch(ORIGINAL, any(ORIGINAL)?.key.1.clone(), json!({"data": {"config": "bmV3MQ=="}})),
        7 => Move::Create(OWN_NAMESPACE, forge(any(OWN_NAMESPACE)?, "/c")),
        8 => any(MEMBER).map(|member| Move::Create(MEMBER, forge(member, &format!("c/{}", member.name()))))?,
        // Whoever can choose the name of a namespace, but not its labels.
        9 => Move::Create(MEMBER, forge(any(MEMBER)?, &format!("{}/forged", member_namespace(HOME, "forged")))),
        10 => Move::Create(
            MEMBER,
            json!({"metadata": {"name": "labelled", "labels": {"clusterpool.rs/pool": "p", "forged": "yes"}}}),
        ),
        11 => Move::Report(
            server.list(MEMBER).filter(|it| it.is_forged).last()?.key.1.clone(),
            json!({"phase": "Running"}),
        ),
        _ => next_move(server)?,
    })
}

fn forge(model: &Stored, name: &str) -> Value {
    let mut metadata =
        json!({"name": name, "labels": model.raw.meta.labels, "annotations": model.raw.meta.annotations});
    metadata["labels"]["forged"] = "yes".into();
    json!({"metadata": metadata, "spec": model.value["spec"]})
}

/// For any write of a controller. A second controller may be creating a member that the first can't know of.
pub fn check_write(server: &Objects, node: &Node, new: &Stored) -> Verdict {
    require(!new.is_forged, || format!("the forged {} {} was written to", new.key.0, new.key.1))?;
    if new.key.0 != OWN_NAMESPACE || new.tag("allow-delete").is_none() || node.known.is_none() {
        return Ok(());
    }
    let is_on_its_way = node.flights.iter().any(|flight| {
        let Request { id, verb, .. } = &flight.request;
        flight.reply.is_none() && matches!(verb, Verb::Create(_)) && new.tag("member") == Some(&id.name)
    });
    require(!is_on_its_way && contents(server, new).all(|stored| stored.key.0 != MEMBER), || {
        format!("promise 12: the namespace {} was deleted before its member", new.name())
    })
}

/// Once every timer has run.
pub fn check_settled(server: &Objects) -> Verdict {
    for namespace in server.of(OWN_NAMESPACE) {
        let found = |kind| contents(server, namespace).find(|stored| stored.key.0 == kind);
        require(found(MEMBER).is_some(), || format!("promise 6: the namespace {} is leaked", namespace.name()))?;
        let wanted = &server.get(ADDON, CREDENTIAL).unwrap().value["data"];
        require(found(COPIED_SECRET).is_some_and(|copy| copy.value["data"] == *wanted), || {
            format!("the namespace {} has no true copy of the credential", namespace.name())
        })?;
    }
    server.of(MEMBER).try_for_each(|member| {
        let pool = server.get(POOL, member.tag("pool").unwrap());
        let is_apart = pool.is_none_or(|pool| pool.value["spec"]["memberNamespace"].is_object());
        require(member.own_namespace().is_some() || !is_apart || !are_in_use(server), || {
            format!("{} has no namespace of its own", member.name())
        })
    })
}
