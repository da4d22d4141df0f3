//! Members that the server accepted, but stored without a label or annotation that makes them the pool's.

use std::collections::BTreeMap;

use clusterpool_core::unstable::AlteredMember;
use serde_json::{Value, json};

use super::request::{Request, Verb};
use crate::{
    inputs::altered_earlier,
    k8s::{Domain, Id, Key, Raw},
};

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct AlteredMembers(BTreeMap<String, KnownMember>);

#[derive(Debug, Clone, Hash)]
pub(crate) struct KnownMember {
    pub altered: AlteredMember,
    /// Unset for one that is known only from the pool's annotation. Anyone who can edit the pool can write that, so
    /// such an altered member is counted, but never changed or deleted.
    pub repair: Option<Repair>,
}

#[derive(Debug, Clone, Hash)]
pub(crate) struct Repair {
    pub uid: Box<str>,
    pub patch: Value,
}

impl AlteredMembers {
    pub fn all(&self) -> impl Iterator<Item = &KnownMember> {
        self.0.values()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn add_earlier(&mut self, names: &[String]) {
        for name in names {
            self.0.entry(name.clone()).or_insert(KnownMember { altered: altered_earlier(name), repair: None });
        }
    }

    /// Looks at a member that `request` wrote. Returns what it lacks, if that makes it an altered member.
    pub fn check(&mut self, domain: &Domain, pool: &Id, request: &Request, stored: &Raw) -> Option<String> {
        let mut patch = json!({"metadata": {"labels": domain.entries([(Key::POOL, Some(&*pool.name))])}});
        let apart = Some(&*pool.namespace).filter(|pools| **pools != *request.id.namespace);
        domain.stamp(&mut patch, "annotations", [(Key::POOL_NAMESPACE, apart)]);
        if let Verb::Create(sent) = &request.verb {
            // The template's labels may choose the cluster's add-ons, so they are put back too.
            for field in ["labels", "annotations"] {
                patch["metadata"][field] = sent["metadata"][field].clone();
            }
        }
        let (name, lacking) = (&request.id.name, domain.first_not_stored(&patch, &stored.meta)?);
        let message = format!("the {lacking} of {name} was not stored as sent: does a mutating webhook change it?");
        let repair = Some(Repair { uid: stored.meta.uid.as_deref().unwrap_or_default().into(), patch });
        self.0
            .entry(name.to_string())
            .or_insert(KnownMember { altered: AlteredMember::new(&**name, &message), repair });
        Some(message)
    }

    /// Looks at what a reply shows under an altered member's name. Returns whether the altered member is now gone or fixed.
    pub fn settle(&mut self, domain: &Domain, name: &str, found: Option<&Raw>) -> bool {
        let is_over = |known: &KnownMember| match (found, &known.repair) {
            (None, _) => true,
            (Some(raw), Some(Repair { uid, patch })) => {
                raw.meta.uid.as_deref() != Some(uid) || domain.first_not_stored(patch, &raw.meta).is_none()
            }
            (Some(raw), None) => domain.find(raw.meta.labels.as_ref(), Key::POOL).is_some(),
        };
        self.0.get(name).is_some_and(is_over) && self.0.remove(name).is_some()
    }
}

/// A slot's member always has one name, so the read that follows a lost reply may find an earlier create's, or a rival's.
/// To fix that would pass it off as a member that it is not.
pub(crate) fn is_from_another_create(domain: &Domain, request: &Request, found: &Raw) -> bool {
    let Verb::Create(sent) = &request.verb else { return false };
    let differs = |key| {
        let stored = domain.find(found.meta.annotations.as_ref(), key);
        stored.is_some_and(|stored| sent["metadata"]["annotations"][domain.key(key)] != stored)
    };
    domain.find(found.meta.labels.as_ref(), Key::POOL).is_some()
        && (differs(Key::VERSION) || differs(Key::COMPANION_KEY))
}
