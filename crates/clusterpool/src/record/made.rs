//! Records of what the controller made besides members.

use clusterpool_core::{Companion, Grant, digest};
use serde_json::{Value, json};

use super::Reading;
use crate::{domain::Key, object::Kind};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CompanionRecord {
    pub companion: Companion,
    /// The name of the member that it was last attached to.
    pub member: String,
}

impl CompanionRecord {
    pub(super) fn read(reading: &Reading<'_>, kind: &Kind) -> Self {
        let mut companion = Companion::default();
        companion.kind = kind.to_string();
        companion.name = reading.id.name.to_string();
        companion.key = reading.annotation(Key::COMPANION_KEY).map(Into::into);
        companion.slot = reading.annotation(Key::SLOT).map(Into::into);
        companion.retained = reading.annotation(Key::RETAINED).map(Into::into);
        let is_owned = reading.raw.meta.owner_references.as_ref().is_some_and(|owners| !owners.is_empty());
        // A spare always has a slot and a digest. Anything else that lacks a key was not made here.
        let is_spare = companion.key.is_none() && companion.slot.is_some() && companion.retained.is_some();
        companion.restored = !is_owned && !is_spare;
        if companion.key.is_none() && !is_spare {
            (companion.key, companion.restored) = (Some(String::new()), true);
        }
        companion.deleting = reading.raw.is_deleting();
        Self { companion, member: reading.annotation(Key::MEMBER).unwrap_or_default().into() }
    }
}

/// A claim's Role or RoleBinding.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GrantRecord {
    pub grant: Grant,
    /// For a Role whose rules are exactly [`secret_rules`], the Secret.
    pub secret: Option<String>,
}

impl GrantRecord {
    pub(super) fn read(reading: &Reading<'_>) -> Option<Self> {
        let mut grant = Grant::default();
        grant.claim = reading.annotation(Key::CLAIM)?.into();
        grant.claim_uid = reading.label(Key::CLAIM_UID)?.into();
        // A copy under another name is not ours.
        if *reading.id.name != grant_name(&grant.claim_uid) {
            return None;
        }
        grant.slot = reading.annotation(Key::SLOT).map(Into::into);
        let rules = &serde_json::from_str::<Value>(reading.raw.json()).ok()?["rules"];
        let secret = rules[0]["resourceNames"][0].as_str().filter(|secret| *rules == secret_rules(secret));
        Some(Self { grant, secret: secret.map(Into::into) })
    }
}

/// Named by UID, so that a claim made again under the same name shares nothing with the last.
pub(crate) fn grant_name(claim_uid: &str) -> String {
    format!("clusterclaim-{claim_uid}")
}

pub(crate) fn secret_rules(secret: &str) -> Value {
    json!([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": [secret], "verbs": ["get"]}])
}

pub(crate) fn alert_rule_digest(rule: &Value) -> String {
    digest(&rule["spec"])
}
