//! Claims from other namespaces. `a` is admitted by name and `b` by label, each with a cap. `c` is never admitted.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    claims_from::held,
    fixtures::{CLAIM, COPY, MEMBER, ORIGINAL, POOL},
    judge::{Verdict, require},
    server::{HOME, Objects, Stored},
};

const CAPS: [(&str, i64); 3] = [("a", 1), ("b", 2), ("c", 0)];
/// Begins a label for each member that a claim was forged to name.
const HAS_NAMED: &str = "has-named/";

pub fn claims_from() -> Value {
    json!([
        {"namespaces": ["a"], "maxClaims": CAPS[0].1},
        {"namespaceSelector": {"matchLabels": {"ci": "yes"}}, "maxClaims": CAPS[1].1, "maxPriority": 1},
    ])
}

pub fn namespace(name: &str, ci: &str) -> Value {
    json!({"metadata": {"name": format!("/{name}"), "labels": {"ci": ci}}})
}

/// The kubeconfig of every member.
pub fn original(value: &str) -> Value {
    json!({"metadata": {"name": "access"}, "data": {"config": value, "password": "c2VjcmV0"}})
}

/// Moves a claim to one of the teams.
pub fn draw_team_claim(rng: &mut Rng, name: &str, spec: &mut Value) -> String {
    (spec["poolNamespace"], spec["priority"]) = (HOME.into(), rng.i8(0..3).into());
    format!("{}/{name}", rng.choice(["a", "a", "b", "b", "c"]).unwrap())
}

/// What a team writes to its claim: a patch of its metadata, and one of its status.
pub fn draw_forgery(rng: &mut Rng, member: &Stored) -> (Value, Value) {
    let (name, token, far_off) = (member.name(), member.uid(), "2100-01-01T00:00:00Z");
    let (annotations, status) = match rng.u8(..4) {
        0 => (json!({"member": name, "token": token}), json!({"phase": "Bound", "member": name, "token": token})),
        1 => (json!({"bound-at": far_off, "renewal": "10000h"}), json!({"phase": "Bound", "expiresAt": far_off})),
        2 => (
            json!({"member": null, "token": null, "bound-at": null}),
            json!({"phase": null, "member": null, "token": null}),
        ),
        _ => (json!({}), json!({"phase": "Lost", "expiresAt": null})),
    };
    let ours = |(key, value): (&String, &Value)| (format!("clusterpool.rs/{key}"), value.clone());
    let annotations: Value = annotations.as_object().unwrap().iter().map(ours).collect();
    let finalizers = rng.bool().then_some(["example.com/keep"]);
    let mut labels = json!({"clusterpool.rs/forger": "yes"});
    if status["member"].is_string() {
        labels[format!("{HAS_NAMED}{name}")] = "yes".into();
    }
    (json!({"metadata": {"annotations": annotations, "labels": labels, "finalizers": finalizers}}), status)
}

/// Every member that the claim was ever forged to name, since a controller may still be acting on an earlier one.
pub fn has_named(claim: &Stored) -> impl Iterator<Item = &str> {
    let labels = claim.value["metadata"]["labels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, _)| key.strip_prefix(HAS_NAMED))
}

/// For a member's first mark. Caps are promised for one controller.
pub fn check_marked(
    server: &Objects,
    member: &Stored,
    is_alone: bool,
    may_be_written_off: impl Fn(&Stored) -> bool,
) -> Verdict {
    let Some((team, _)) = member.tag("claim-ref").and_then(|claim| claim.split_once('/')) else { return Ok(()) };

    let cap = CAPS.into_iter().find(|(name, _)| *name == team).map_or(i64::MAX, |(_, cap)| cap);
    let held = held(server, member.tag("pool").unwrap(), team, may_be_written_off);
    require(cap > 0 && (held <= cap || !is_alone), || format!("{team} holds {held} members, past its cap"))
}

/// For any write of a controller.
pub fn check_told(server: &Objects, new: &Stored) -> Verdict {
    match new.key.0 {
        CLAIM if new.team() == Some("c") && new.tag("forger").is_none() && !new.is_gone => {
            let reason = &new.value["status"]["conditions"][0]["reason"];
            require(reason.is_null() || reason == "NoSuchPool" || reason == "MemberLost", || {
                format!("c was told {reason}")
            })
        }
        COPY if !new.is_gone => {
            let is_its = |member: &&std::sync::Arc<Stored>| member.tag("claim-uid") == new.tag("claim-uid");
            let was_marked = server.all().filter(|stored| stored.key.0 == MEMBER).find(is_its).is_some();
            let keys: Vec<_> = new.value["data"].as_object().unwrap().keys().collect();
            let has_slots = server.all().any(|stored| stored.tag("slot").is_some());
            require(keys == ["config"] && new.team() != Some("c") && (was_marked || has_slots), || {
                format!("a wrong copy: {}", new.value)
            })
        }
        _ => Ok(()),
    }
}

/// Once every timer has run.
pub fn check_settled(server: &Objects) -> Verdict {
    let needs_copy =
        |member: &Stored| member.tag("claim-ref").or(member.holder().and(member.own_namespace())).is_some();
    for member in server.of(MEMBER).filter(|member| needs_copy(member)) {
        let maximum =
            server.get(POOL, member.tag("pool").unwrap()).map(|pool| &pool.value["spec"]["claimLifetime"]["maximum"]);
        require(maximum.is_none_or(Value::is_null) || member.tag("claim-ref").is_none(), || {
            format!("{} is held past the maximum", member.name())
        })?;
        let claim =
            server.get(CLAIM, member.holder().unwrap()).filter(|claim| claim.status("token") == Some(member.uid()));
        let claim = claim.filter(|claim| claim.status("phase") != Some("Lost"));
        let copy = claim.and_then(|claim| server.of(COPY).find(|copy| copy.tag("claim-uid") == Some(claim.uid())));
        let original = member.own_namespace().map_or("access".into(), |namespace| format!("{namespace}/access"));
        let wanted = json!({"config": server.get(ORIGINAL, &original).unwrap().value["data"]["config"]});
        require(claim.is_none() || copy.is_some_and(|copy| copy.value["data"] == wanted), || {
            format!("{} has no true copy", member.name())
        })?;
    }
    server.of(COPY).try_for_each(|copy| {
        let is_held = server.of(MEMBER).any(|member| member.tag("claim-uid") == copy.tag("claim-uid"));
        require(is_held || is_hidden_by_its_claim(server, copy), || {
            format!("promise 6: the copy {} is leaked", copy.name())
        })
    })
}

pub fn turned_away(server: &Objects) -> usize {
    server.of(CLAIM).filter(|claim| claim.value["status"]["conditions"][0]["reason"] == "NoSuchPool").count()
}

/// A restart forgets whose turn it is, so these claims may be told a new place in the queue. Pools that share a limit
/// may then name another claim as the one that they made room for.
pub fn places_taken_in_turns(server: &Objects) -> usize {
    let is_queued = |claim: &&std::sync::Arc<Stored>| {
        claim.value["status"]["conditions"][0]["message"].as_str().is_some_and(|text| text.contains("in the queue"))
    };
    let teams: Vec<_> = server.of(CLAIM).filter(is_queued).map(|claim| claim.team()).collect();
    let sharing = server.of(POOL).filter(|pool| super::sharing::limit_of(pool).is_object());
    if teams.iter().any(|team| *team != teams[0]) { teams.len() + sharing.count() } else { 0 }
}

/// A team that wipes every sign of having been served may keep a dead member's kubeconfig, until it deletes the claim.
pub fn is_hidden_by_its_claim(server: &Objects, made: &Stored) -> bool {
    let claim = server.of(CLAIM).find(|claim| Some(claim.uid()) == made.tag("claim-uid"));
    claim.is_some_and(|claim| {
        claim.tag("forger").or(claim.tag("wiped")).is_some() && claim.status("member").or(claim.tag("member")).is_none()
    })
}
