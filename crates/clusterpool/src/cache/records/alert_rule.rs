use clusterpool_core::digest;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AlertRuleRecord {
    spec_digest: String,
    /// The object's labels that its alerts also carry, and so came from `spec.alerts`.
    pub labels: Vec<String>,
}

impl AlertRuleRecord {
    pub fn of(rule: &Value) -> Self {
        let on_alerts = &rule["spec"]["groups"][0]["rules"][0]["labels"];
        let labels = rule["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, value)| on_alerts[name] == **value);
        Self { spec_digest: digest(&rule["spec"]), labels: labels.map(|(name, _)| name.clone()).collect() }
    }

    pub fn has_spec_of(&self, rule: &Value) -> bool {
        self.spec_digest == digest(&rule["spec"])
    }
}
