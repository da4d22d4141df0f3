use clusterpool_core::Grant;
use serde_json::{Value, json};

use super::reading::Reading;
use crate::k8s::Key;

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
