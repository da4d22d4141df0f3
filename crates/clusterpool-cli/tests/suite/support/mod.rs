mod cluster;
mod history;
mod process;
mod provisioner;
mod proxy;
mod team;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use serde_json::{Value, json};

pub use self::{
    cluster::*,
    process::{Controller, Ran, clusterpool, command, http_get, lines_of, run, signal},
    provisioner::Task,
    proxy::{Call, Fault, Proxy},
    team::*,
};

/// Generous, because two cores run several API servers at once. A passing test never waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for a condition. `probe` returns what it saw when that is not yet what is wanted.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe().await {
            Ok(found) => return found,
            Err(seen) if started.elapsed() > PATIENCE => panic!("timed out: {seen}"),
            Err(_) => {
                tokio::time::sleep(
                    (started.elapsed() / 10).clamp(Duration::from_millis(15), Duration::from_millis(200)),
                )
                .await
            }
        }
    }
}

pub fn holds(condition: bool, seen: impl std::fmt::Debug) -> Result<(), String> {
    if condition { Ok(()) } else { Err(format!("{seen:?}")) }
}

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

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn test_data(name: &str) -> String {
    format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_yaml(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}
