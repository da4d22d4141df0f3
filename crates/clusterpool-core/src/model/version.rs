//! The hash of a pool's spec. The encoding is permanent: a change to it would replace every cluster.

use std::{fmt, sync::Arc};

use serde_json::{Map, Number, Value, json};
use sha2::{Digest, Sha256};

/// What a member was built from: `v1-` and a hex SHA-256. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Version(Arc<str>);

impl Version {
    /// The text stored on members.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Version {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Everything that joins a [`Version`]. An input that is never given adds nothing.
///
/// ```
/// use clusterpool_core::VersionInputs;
/// use serde_json::json;
///
/// let plain = VersionInputs::new(&json!({"kind": "Cluster", "spec": {"nodes": 3}}));
/// let labelled = VersionInputs::new(&json!({"spec": {"nodes": 3, "zone": null}, "kind": "Cluster", "metadata": {}}));
/// assert_eq!(plain.version(), labelled.version());
/// assert_ne!(plain.version(), labelled.fingerprint("image-2").version());
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VersionInputs(Value);

impl VersionInputs {
    /// Starts from any value, all of which counts.
    ///
    /// ```
    /// # use {clusterpool_core::VersionInputs, serde_json::json};
    /// let versions = [json!("image-1"), json!("image-2"), json!(["image-1"]), json!({"status": 1}), json!({})]
    ///     .map(|value| VersionInputs::of(&value).version());
    /// assert_eq!(std::collections::BTreeSet::from(versions).len(), 5);
    /// ```
    pub fn of(value: &Value) -> Self {
        Self(json!({"template": value}))
    }

    /// Starts from a member template, less its `metadata` and `status`.
    ///
    /// A template is a Kubernetes object. For any other value use [`of`](Self::of), which leaves no field out.
    pub fn new(template: &Value) -> Self {
        if !template.is_object() && !template.is_null() {
            return Self::of(template);
        }
        let fields = template.as_object().into_iter().flatten();
        let hashed = fields.filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"));
        let template: Map<_, _> = hashed.map(|(key, value)| (key.clone(), value.clone())).collect();
        Self(Value::Object(Map::from_iter([("template".to_owned(), template.into())])))
    }

    /// Adds the labels and annotations of a member template. A template with none adds nothing.
    #[must_use]
    pub fn metadata(mut self, template: &Value) -> Self {
        for field in ["labels", "annotations"] {
            let entries = &template["metadata"][field];
            if entries.as_object().is_some_and(|entries| entries.values().any(|value| !value.is_null())) {
                self.0["metadata"][field] = entries.clone();
            }
        }
        self
    }

    /// Adds the next companion, with its placeholders unexpanded.
    #[must_use]
    pub fn companion(mut self, object: &Value, retain: bool) -> Self {
        let entry = json!({"object": object, "retain": retain.then_some(true)});
        match &mut self.0["companions"] {
            Value::Array(entries) => entries.push(entry),
            unset => *unset = json!([entry]),
        }
        self
    }

    /// Says when the companion that was added last is made, and what its member waits for. Neither counts if unset.
    #[must_use]
    pub fn companion_timing(mut self, after: Option<&str>, wait_for: Option<&str>) -> Self {
        if let Some(entry) = self.0.get_mut("companions").and_then(|entries| entries.as_array_mut()?.last_mut()) {
            for (key, text) in [("after", after), ("waitFor", wait_for)].into_iter().filter(|(_, text)| text.is_some())
            {
                entry[key] = text.into();
            }
        }
        self
    }

    /// Adds the next addon, by the [`digest`] of its content.
    #[must_use]
    pub fn addon(mut self, content_digest: &str) -> Self {
        match &mut self.0["addons"] {
            Value::Array(entries) => entries.push(content_digest.into()),
            unset => *unset = json!([content_digest]),
        }
        self
    }

    /// Adds a tracked dependency, by the [`digest`] of its content. The core group is the empty string.
    #[must_use]
    pub fn dependency(mut self, group: &str, kind: &str, name: &str, content_digest: &str) -> Self {
        self.0["dependencies"][format!("{group}/{kind}/{name}")] = content_digest.into();
        self
    }

    /// Adds that each member has a namespace of its own, with these labels.
    #[must_use]
    pub fn member_namespace(mut self, labels: &Value) -> Self {
        self.0["memberNamespace"] = json!({"labels": labels});
        self
    }

    /// Adds `rollout.restartedAt`, as typed.
    #[must_use]
    pub fn restarted_at(self, time: &str) -> Self {
        self.text("restartedAt", time)
    }

    /// Adds the embedder's fingerprint.
    #[must_use]
    pub fn fingerprint(self, fingerprint: &str) -> Self {
        self.text("fingerprint", fingerprint)
    }

    fn text(mut self, key: &str, text: &str) -> Self {
        if !text.is_empty() {
            self.0[key] = text.into();
        }
        self
    }

    /// The document whose [`canonical_json`] is hashed.
    pub fn document(&self) -> &Value {
        &self.0
    }

    /// Hashes the inputs.
    pub fn version(&self) -> Version {
        Version(format!("v1-{}", digest(&self.0)).into())
    }
}

/// The hex SHA-256 of a value's [`canonical_json`].
///
/// ```
/// # use {clusterpool_core::digest, serde_json::json};
/// assert_eq!(digest(&json!({"a": 1.0, "b": null})), digest(&json!({"a": 1})));
/// ```
pub fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(canonical_json(value)))
}

/// JSON with no white space, keys sorted by their bytes, null fields dropped and whole numbers written as integers.
///
/// ```
/// # use {clusterpool_core::canonical_json, serde_json::json};
/// assert_eq!(canonical_json(&json!({"b": [null, 2.0], "a": {}, "c": null})), r#"{"a":{},"b":[null,2]}"#);
/// ```
pub fn canonical_json(value: &Value) -> String {
    let mut out = String::new();
    write_value(value, &mut out);
    out
}

// Written out by hand, so that no serde_json release or feature can change a version.
fn write_value(value: &Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Number(number) => out.push_str(&number_text(number)),
        Value::String(text) => write_string(text, out),
        Value::Array(items) => write_list(['[', ']'], items, out, write_value),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(_, value)| !value.is_null()).collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            write_list(['{', '}'], fields, out, |(key, value), out| {
                write_string(key, out);
                out.push(':');
                write_value(value, out);
            });
        }
    }
}

fn write_list<T>(
    ends: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String),
) {
    out.push(ends[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(ends[1]);
}

/// Rust prints a float without exponent or trailing `.0`, which matches the API server's reading of `1.0` as `1`.
fn number_text(number: &Number) -> String {
    match number.as_f64() {
        // Adding zero turns -0 into 0.
        Some(float) if number.is_f64() => (float + 0.0).to_string(),
        _ => number.to_string(),
    }
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\0'..='\x1f' => out.extend(["\\u00", &hex::encode([character as u8])]),
            _ => out.push(character),
        }
    }
    out.push('"');
}
