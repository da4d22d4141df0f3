//! The commands and the flags that they share.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clusterpool::api::Duration;

use crate::{
    commands::{claim, controller, dev, exec, plan, rollout, status},
    terminal::Format,
};

/// Keeps pools of Kubernetes clusters built ahead of need.
#[derive(Parser)]
#[command(name = "clusterpool", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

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

#[derive(Subcommand)]
pub enum Command {
    /// Fill, claim and roll a pool of real local clusters, and narrate it
    Demo,
    /// Run a local management cluster, with the controller and LocalCluster members
    Dev(dev::Args),
    /// Run the controller
    Controller(controller::Args),
    /// Print the CRDs
    Crds,
    /// Show what one reconcile would do to the objects in some files, and why
    Plan(plan::Args),
    /// Claim a cluster, wait for it, and print the claim's name
    Claim(claim::Args),
    /// Delete claims, and with them their clusters
    Release {
        /// The claims' names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Run a command on a claimed cluster, and release it however the command ends
    Exec(exec::Args),
    /// Show the pools, or one pool's members and claims
    Status(status::Args),
    /// Follow, pause, resume or restart a pool's rollout
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Print a shell's completion script
    #[command(alias = "completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Names go into URLs and selectors.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_name = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    if is_name { Ok(text.into()) } else { Err("a name has only lower-case letters, digits, '-' and '.'".into()) }
}
