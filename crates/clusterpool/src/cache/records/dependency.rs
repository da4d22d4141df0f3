use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use clusterpool_core::digest;
use serde_json::{Map, Value};

use super::reading::Reading;
use crate::k8s::{Key, Kind};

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
        Self {
            content_digest: object.map(|object| digest(&content(kind, object)).into()),
            deferred: reading.is_deferred(),
        }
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
