//! Records of what pools rely on but don't own.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use clusterpool_core::digest;
use serde_json::{Map, Value};

use super::Reading;
use crate::{domain::Key, object::Kind};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DependencyRecord {
    /// Unset for a Secret that does not allow tracking. The content itself is never kept.
    pub content_digest: Option<Arc<str>>,
    pub deferred: bool,
}

impl DependencyRecord {
    pub(super) fn read(reading: &Reading<'_>, kind: &Kind) -> Self {
        let may_track = !kind.is_secret() || reading.label(Key::TRACK) == Some("true");
        let object = may_track.then(|| serde_json::from_str(reading.raw.json()).unwrap_or_default());
        Self { content_digest: object.map(|it| digest(&content(kind, it)).into()), deferred: reading.is_deferred() }
    }
}

/// What an object says, in the same form whether it comes from a file or from the API server.
fn content(kind: &Kind, mut object: Map<String, Value>) -> Value {
    if let Some(Value::Object(plain)) = object.remove("stringData").filter(|_| kind.is_secret()) {
        let mut data = object.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
        let encode = |text: Value| BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
        data.extend(plain.into_iter().map(|(key, text)| (key, encode(text))));
        object.insert("data".into(), data.into());
    }
    if kind.group().is_empty() && matches!(kind.name(), "Secret" | "ConfigMap") {
        let is_filled = |value: &Value| value.as_object().is_some_and(|map| !map.is_empty());
        object.retain(|key, value| matches!(key.as_str(), "data" | "binaryData") && is_filled(value));
    } else {
        object.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"));
    }
    object.into()
}

/// One resource of a ResourceQuota, in base units.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct QuotaLine {
    pub resource: String,
    pub used: f64,
    pub hard: f64,
}

impl QuotaLine {
    pub(super) fn read(reading: &Reading<'_>) -> Vec<Self> {
        let status = &serde_json::from_str::<Value>(reading.raw.json()).unwrap_or_default()["status"];
        let number = |value: &Value| quantity(value.as_str()?);
        let line = |(resource, hard): (&String, &Value)| {
            let used = number(&status["used"][resource]).unwrap_or_default();
            Some(Self { resource: resource.clone(), used, hard: number(hard)? })
        };
        status["hard"].as_object().into_iter().flatten().filter_map(line).collect()
    }
}

/// Reads a quantity in the canonical form that the API server writes.
fn quantity(text: &str) -> Option<f64> {
    let (digits, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power_in = |suffixes: &[&str]| suffixes.iter().zip(0..).find(|(known, _)| **known == suffix).map(|it| it.1);
    let binary = power_in(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024_f64.powi(power));
    let decimal = power_in(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|power| 1000_f64.powi(power - 3));
    Some(digits.parse::<f64>().ok()? * binary.or(decimal)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_in_base_units() {
        let read = ["3", "1500m", "2Ki", "1G", "1e3", "1x"].map(super::quantity);
        assert_eq!(read, [Some(3.0), Some(1.5), Some(2048.0), Some(1e9), Some(1000.0), None]);
    }
}
