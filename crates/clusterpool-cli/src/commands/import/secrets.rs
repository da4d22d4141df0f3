//! Opens the base64 in which the cluster's name may hide.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{cluster_name::ClusterName, fields::remove};

fn decoded(encoded: &Value) -> Option<String> {
    let encoded: String = encoded.as_str()?.split_whitespace().collect();
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}

/// The text under a key of a Secret, in whichever form it is given.
pub fn text_of(secret: &Value, key: &str) -> Option<String> {
    secret["stringData"][key].as_str().map(Into::into).or_else(|| decoded(&secret["data"][key]))
}

pub fn set_text(secret: &mut Value, key: &str, text: &str) {
    if let Some(data) = secret.get_mut("data").and_then(Value::as_object_mut) {
        data.remove(key);
        if data.is_empty() {
            remove(secret, "/data");
        }
    }
    if !secret["stringData"].is_object() {
        secret["stringData"] = json!({});
    }
    secret["stringData"][key] = text.into();
}

/// Makes plain text of the Secret values and bootstrap files that have the cluster's name in them.
pub fn reveal(object: &mut Value, cluster: ClusterName<'_>) {
    if object["kind"] != "Secret" {
        return reveal_files(object, cluster);
    }
    let keys: Vec<String> = object["data"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect();
    for key in keys {
        if let Some(text) = text_of(object, &key).filter(|text| cluster.is_in(text)) {
            set_text(object, &key, &text);
        }
    }
}

fn reveal_files(value: &mut Value, cluster: ClusterName<'_>) {
    if value["encoding"] == "base64"
        && let Some(text) = decoded(&value["content"]).filter(|text| cluster.is_in(text))
    {
        value["content"] = text.into();
        remove(value, "/encoding");
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| reveal_files(item, cluster)),
        Value::Object(fields) => fields.values_mut().for_each(|item| reveal_files(item, cluster)),
        _ => {}
    }
}
