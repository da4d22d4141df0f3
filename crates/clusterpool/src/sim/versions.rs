//! Judges which spec each member is built from, and which members a claim with `currentOnly` gets.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    fixtures::{CLAIM, MEMBER},
    judge::{Basis, Verdict, require},
    server::{Objects, Stored},
};

#[derive(Debug, Clone, Default, Hash)]
pub struct Versions {
    /// The version and the shape of each member that has run.
    worked: BTreeSet<String>,
    /// The UID that each `keptMember` meant when it was written. A successor on the slot may be made in the same second.
    kept: BTreeMap<String, Option<String>>,
}

/// What the drawn edits change of a template.
fn shape(object: &Value) -> (&Value, &Value) {
    (&object["spec"]["image"], &object["metadata"]["labels"]["cni"])
}

fn identity(member: &Stored) -> String {
    format!("{:?} {:?}", member.tag("version"), shape(&member.value))
}

pub fn is_like_template(member: &Stored, pool: &Stored) -> bool {
    shape(&member.value) == shape(&pool.value["spec"]["template"])
}

/// Whether it is of the last good version that the pool's status names.
pub fn is_last_good(member: &Stored, pool: &Stored) -> bool {
    let status = &pool.value["status"];
    member.tag("version") == status["lastGoodVersion"].as_str()
        && member.tag("template-labels") == status["lastGoodLabels"].as_str()
}

impl Versions {
    pub fn note(&mut self, change: &Stored) {
        if change.key.0 == MEMBER && matches!(change.status("phase"), Some("Running" | "Asleep")) {
            self.worked.insert(identity(change));
        }
    }

    pub fn note_pool(&mut self, server: &Objects, pool: &Stored) {
        let kept = &pool.value["status"]["keptMember"];
        if let Some(name) = kept["name"].as_str() {
            self.kept.entry(kept.to_string()).or_insert_with(|| server.get(MEMBER, name).map(|it| it.uid().into()));
        }
    }

    pub fn check_created(&self, basis: &Basis, pool: &Stored, member: &Stored) -> Verdict {
        let may_fall_back = basis.falls_back && pool.value["spec"]["rollout"]["onFailure"] != "Wait";
        let is_fallback = may_fall_back && is_last_good(member, pool) && self.worked.contains(&identity(member));
        require(is_fallback || is_like_template(member, pool), || {
            format!("promise 11: {} is built from neither the current version nor the last good one", member.name())
        })
    }

    pub fn check_marked(&self, basis: &Basis, pool: &Stored, member: &Stored) -> Verdict {
        let claim = basis.objects.of(CLAIM).find(|claim| Some(claim.uid()) == member.tag("claim-uid"));
        let takes_any = claim.is_none_or(|claim| claim.value["spec"]["currentOnly"] != true);
        require(takes_any || is_like_template(member, pool), || {
            format!("{} is stale, and was marked for a claim with currentOnly", member.name())
        })?;
        let kept = self.kept.get(&pool.value["status"]["keptMember"].to_string()).and_then(Option::as_deref);
        require(!is_kept(member, pool) || kept != Some(member.uid()), || {
            format!("{} is kept as failed, and was marked for a claim", member.name())
        })
    }
}

pub fn is_kept(member: &Stored, pool: &Stored) -> bool {
    let kept = &pool.value["status"]["keptMember"];
    kept["name"] == member.name() && kept["created"] == member.value["metadata"]["creationTimestamp"]
}
