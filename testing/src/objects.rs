//! Reading and comparing objects as JSON.

use serde_json::Value;

/// Whether `value` has everything in `pattern`.
pub fn matches(value: &Value, pattern: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields.iter().all(|(key, wanted)| matches(&value[key], wanted)),
        _ => value == pattern,
    }
}

pub fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// One of the controller's annotations.
pub fn tag<'a>(object: &'a Value, key: &str) -> &'a str {
    text(&object["metadata"]["annotations"][format!("clusterpool.rs/{key}")])
}

pub fn condition(object: &Value, kind: &str) -> Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
}
