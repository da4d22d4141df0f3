//! Files that tests read.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// What users stored with each release, in `data/`. Add a file per release, and never edit one.
pub const RELEASES: &[&str] = &["stored-0.1.yaml", "stored-0.1.1.yaml", "stored-0.2.0.yaml"];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn test_data(name: &str) -> String {
    format!("{}/data/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_yaml(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}
