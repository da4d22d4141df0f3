use clusterpool_core::digest;
use serde_json::Value;

pub(crate) fn alert_rule_digest(rule: &Value) -> String {
    digest(&rule["spec"])
}
