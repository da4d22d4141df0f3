//! Carries a kubeconfig or credential from the read of the original to the write of its copy. No cache holds it.

use clusterpool_core::digest;
use serde_json::{Value, json};

use super::{
    request::{RequestError, Verb},
    task::{Expect, Task, TaskStep},
};
use crate::{
    k8s::{Domain, Key, Raw},
    store::{check_may_copy, copy_of},
};

/// `read` has just been answered with `original`.
pub(crate) fn fill(
    read: &TaskStep,
    task: &mut Task,
    original: Option<&Raw>,
    domain: &Domain,
) -> Result<(), RequestError> {
    let (Some(Expect::Key(_) | Expect::Content), Some(write)) = (&read.expect, task.steps.front_mut()) else {
        return Ok(());
    };
    let (Verb::Create(copy) | Verb::Patch(copy)) = &mut write.request.verb else { return Ok(()) };
    let name = &read.request.id.name;
    let original: Value = original.and_then(|raw| serde_json::from_str(raw.json()).ok()).unwrap_or_default();
    let filled = match &read.expect {
        Some(Expect::Key(key)) => fill_key(copy, name, &original, key, domain),
        _ => fill_content(copy, name, &original, domain),
    };
    filled.map_err(RequestError::not_sent)
}

fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

fn fill_key(copy: &mut Value, name: &str, secret: &Value, key: &str, domain: &Domain) -> Result<(), String> {
    let value = secret["data"][key].as_str().ok_or_else(|| format!("the member's Secret {name} has no key {key}"))?;
    let (origin, digest) = (copy_of(name, key, version_of(secret)), digest(&json!({key: value})));
    copy["data"][key] = value.into();
    domain.stamp(copy, "annotations", [(Key::COPY_OF, Some(origin.as_str())), (Key::COPY_DIGEST, Some(&digest))]);
    Ok(())
}

fn fill_content(copy: &mut Value, name: &str, original: &Value, domain: &Domain) -> Result<(), String> {
    // The watch may be behind, so consent is checked again on what is about to be copied.
    let consent = if original.is_null() { Err("is missing".into()) } else { check_may_copy(original, domain) };
    consent.map_err(|problem| format!("memberNamespace.copy: {name} {problem}"))?;
    for field in ["data", "binaryData"] {
        for (key, value) in original[field].as_object().into_iter().flatten() {
            copy[field][key] = value.clone();
        }
    }
    // A Secret's type can't be changed, so only a new copy gets it.
    if copy["kind"] == "Secret" {
        copy["type"] = original["type"].clone();
    }
    domain.stamp(copy, "annotations", [(Key::COPY_OF, Some(format!("{name}@{}", version_of(original)).as_str()))]);
    Ok(())
}
