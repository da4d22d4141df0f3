//! Whose pools and claims a command is about.

use std::fmt;

use anyhow::{Context, anyhow};
use clusterpool::Config;
use kube::core::{ApiResource, GroupVersionKind};

const VARIABLE: &str = "CLUSTERPOOL_DOMAIN";

/// The API group of pools and claims, and the prefix of their labels.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain(String);

impl Default for Domain {
    fn default() -> Self {
        Self(Self::STOCK.into())
    }
}

impl Domain {
    pub const STOCK: &str = "clusterpool.rs";

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_label = |label: &str| {
            label.starts_with(is_plain) && label.ends_with(is_plain) && label.chars().all(|c| is_plain(c) || c == '-')
        };
        if text.len() <= 253 && text.contains('.') && text.split('.').all(is_label) {
            Ok(Self(text.into()))
        } else {
            Err("a domain is a lower-case DNS name with a dot, like pools.example.com")
        }
    }

    /// An empty variable counts as unset, since that is how CI systems pass on one that has no value.
    pub fn from_environment() -> anyhow::Result<Self> {
        let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else {
            return Ok(Self::default());
        };
        let text = value.to_string_lossy();
        Self::parse(&text).map_err(|cause| anyhow!(cause)).with_context(|| format!("{VARIABLE} is {text:?}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_stock(&self) -> bool {
        self.0 == Self::STOCK
    }

    /// What to append to a command that is suggested to the user. It is empty for the stock domain.
    pub fn as_flag(&self) -> String {
        if self.is_stock() { String::new() } else { format!(" --domain={self}") }
    }

    /// With no member kinds yet.
    pub fn config(&self) -> Config {
        Config::new(self.as_str())
    }

    pub fn pools(&self) -> ApiResource {
        self.config().pool_resource()
    }

    pub fn claims(&self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.as_str(), &self.pools().version, "ClusterClaim"))
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
