use std::{fmt, sync::Arc};

use serde_json::Value;

use super::names::is_dns_subdomain;

/// An apiVersion and a kind. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Kind(Arc<(String, String)>);

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(Arc::new((kind.to_owned(), api_version.to_owned())))
    }

    pub fn secret() -> Self {
        Self::new("v1", "Secret")
    }

    pub fn config_map() -> Self {
        Self::new("v1", "ConfigMap")
    }

    pub fn of(object: &Value) -> Option<Self> {
        Some(Self::new(object["apiVersion"].as_str()?, object["kind"].as_str()?))
    }

    pub fn name(&self) -> &str {
        &self.0.0
    }

    pub fn api_version(&self) -> &str {
        &self.0.1
    }

    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit_once('/').map_or(self.api_version(), |(_, version)| version)
    }

    pub fn is_same_resource(&self, other: &Self) -> bool {
        self.name() == other.name() && self.group() == other.group()
    }

    /// Whether the apiVersion can be put in a URL, and the kind is one word.
    pub fn is_well_formed(&self) -> bool {
        let is_word = !self.name().is_empty() && self.name().chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_word && self.api_version().splitn(2, '/').all(is_dns_subdomain)
    }

    /// Whether it is ConfigMap or Secret.
    pub fn holds_data(&self) -> bool {
        self.group().is_empty() && matches!(self.name(), "Secret" | "ConfigMap")
    }

    pub fn is_secret(&self) -> bool {
        self.name() == "Secret" && self.group().is_empty()
    }
}

/// `Kind.group`, as kubectl writes it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.name()),
            group => write!(f, "{}.{group}", self.name()),
        }
    }
}
