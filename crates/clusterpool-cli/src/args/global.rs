//! The flags that every command takes.

use std::path::PathBuf;

use clap::Args;
use clusterpool::api::Duration;

use super::Domain;
use crate::terminal::Format;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The namespace. For `controller`, the only one to serve
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// An embedder's domain, for its pools and claims [default: CLUSTERPOOL_DOMAIN, or else clusterpool.rs]
    #[arg(long = "domain", global = true, value_name = "DOMAIN", value_parser = Domain::parse)]
    domain_flag: Option<Domain>,
    #[arg(skip)]
    pub domain: Domain,
    /// Print data for programs
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// How long to wait for one answer from the API server
    #[arg(long, global = true, value_name = "DURATION", default_value = "15s")]
    pub request_timeout: Duration,
}

impl Global {
    /// Sets `domain`, from the flag or else from the environment.
    pub fn settle_domain(&mut self) -> anyhow::Result<()> {
        self.domain = self.domain_flag.take().map_or_else(Domain::from_environment, Ok)?;
        Ok(())
    }
}

/// Names go into URLs and selectors.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_name = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    if is_name { Ok(text.into()) } else { Err("a name has only lower-case letters, digits, '-' and '.'".into()) }
}
