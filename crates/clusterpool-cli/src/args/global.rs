//! The flags that every command takes.

use std::path::PathBuf;

use clap::Args;
use clusterpool::api::Duration;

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
    /// Print data for programs
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// How long to wait for one answer from the API server
    #[arg(long, global = true, value_name = "DURATION", default_value = "15s")]
    pub request_timeout: Duration,
}

/// Names go into URLs and selectors.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_name = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    if is_name { Ok(text.into()) } else { Err("a name has only lower-case letters, digits, '-' and '.'".into()) }
}
