use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use clusterpool_core::digest;
use serde_json::{Map, Value};

use super::reading::Reading;
use crate::{
    error::shorten,
    k8s::{Domain, Key, Kind},
    spec::{Allowance, Manifest, is_token_type, read_manifests},
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DependencyRecord {
    /// Unset for a Secret that does not allow tracking.
    pub content_digest: Option<Arc<str>>,
    /// Set if it has the label of an addon. No other content is kept.
    pub addon: Option<AddonContent>,
    /// For a Secret or ConfigMap: a digest of its content, or why it may not be copied into members' namespaces.
    pub digest_to_copy: Option<Result<Arc<str>, String>>,
    pub deferred: bool,
}

/// What a copy in a member's namespace holds.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CopiedContent {
    pub digest: Arc<str>,
    /// Each with its field, which is `data` or `binaryData`.
    pub keys: Vec<(String, String)>,
}

impl CopiedContent {
    pub(super) fn read(reading: &Reading<'_>, kind: &Kind) -> Self {
        let content = content(kind, serde_json::from_str(reading.raw.json()).unwrap_or_default());
        let mut keys = Vec::new();
        for (field, entries) in content.as_object().into_iter().flatten() {
            keys.extend(entries.as_object().into_iter().flatten().map(|(key, _)| (field.clone(), key.clone())));
        }
        Self { digest: digest(&content).into(), keys }
    }
}

/// The error is a clause about the object.
pub(crate) fn check_may_copy(object: &Value, domain: &Domain) -> Result<(), String> {
    let label = domain.key(Key::COPY);
    if object["metadata"]["labels"][&label] != "true" {
        Err(format!("needs the label {label}=true before it is copied"))
    } else if is_token_type(&object["type"]) {
        Err(format!("is of type {}, which is never copied", object["type"]))
    } else {
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AddonContent {
    pub digest: Arc<str>,
    pub manifests: Result<Arc<[Manifest]>, String>,
    /// The next addon is a further part of the same files.
    pub continues: bool,
}

impl DependencyRecord {
    pub(super) fn read(reading: &Reading<'_>, kind: &Kind) -> Self {
        let may_track = !kind.is_secret() || reading.label(Key::TRACK) == Some("true");
        let is_addon = kind.holds_data() && reading.label(Key::ADDON) == Some("true");
        let is_wanted = may_track || is_addon || reading.label(Key::COPY).is_some();
        let object: Value = serde_json::from_str(if is_wanted { reading.raw.json() } else { "" }).unwrap_or_default();
        let may_copy = kind.holds_data().then(|| check_may_copy(&object, reading.domain));
        let content = if let Value::Object(fields) = object { Some(content(kind, fields)) } else { None };
        let content_digest: Option<Arc<str>> = content.as_ref().map(|content| digest(content).into());
        let addon = content.zip(content_digest.clone()).filter(|_| is_addon).map(|(content, digest)| AddonContent {
            continues: reading.annotation(Key::CONTINUES) == Some("true"),
            digest,
            manifests: manifests(kind, &reading.id.name, &content).map_err(shorten),
        });
        Self {
            digest_to_copy: may_copy.map(|allowed| allowed.map(|()| content_digest.clone().unwrap_or_default())),
            content_digest: content_digest.filter(|_| may_track),
            addon,
            deferred: reading.is_deferred(),
        }
    }
}

/// Those of every key, in order of name.
fn manifests(kind: &Kind, name: &str, content: &Value) -> Result<Arc<[Manifest]>, String> {
    let entries = |field, is_encoded| {
        let entries = content[field].as_object().into_iter().flatten();
        entries.map(move |(key, text): (&String, &Value)| (key.clone(), (text.as_str().map(str::to_owned), is_encoded)))
    };
    let keys: BTreeMap<_, _> = entries("data", kind.is_secret()).chain(entries("binaryData", true)).collect();
    let (mut manifests, mut left) = (Vec::new(), Allowance::WHOLE);
    for (key, (text, is_encoded)) in keys {
        let source = format!("{kind} {name}, key {key}");
        let bytes =
            text.and_then(|text| if is_encoded { BASE64_STANDARD.decode(text).ok() } else { Some(text.into()) });
        let bytes = bytes.ok_or_else(|| format!("{source} is not {}", if is_encoded { "base64" } else { "text" }))?;
        let bytes = if key.to_ascii_lowercase().ends_with(".gz") { left.unzip(&source, &bytes)? } else { bytes };
        manifests.extend(read_manifests(&source, &bytes, kind.is_secret(), &mut left)?);
    }
    Ok(manifests.into())
}

/// What an object says, in the same form whether it comes from a file or from the API server.
fn content(kind: &Kind, mut object: Map<String, Value>) -> Value {
    if let Some(Value::Object(plain)) = object.remove("stringData").filter(|_| kind.is_secret()) {
        let mut data = object.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
        let encode = |text: Value| BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
        data.extend(plain.into_iter().map(|(key, text)| (key, encode(text))));
        object.insert("data".into(), data.into());
    }
    if kind.holds_data() {
        let is_filled = |value: &Value| value.as_object().is_some_and(|map| !map.is_empty());
        object.retain(|key, value| matches!(key.as_str(), "data" | "binaryData") && is_filled(value));
    } else {
        object.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"));
    }
    object.into()
}
