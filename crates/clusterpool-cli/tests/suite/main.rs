//! The real binary against real API servers. Tests share one control plane, and each has its own namespace.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::needless_pass_by_value,
    reason = "helpers take json! and fail by panicking"
)]

mod binary;
mod claims;
mod commands;
mod companions;
mod compatibility;
mod controller;
mod deploy;
mod discovery;
mod embedding;
mod faults;
mod isolation;
mod kinds;
mod local;
mod monitoring;
mod plan;
mod prometheus;
mod quota;
mod replicas;
mod rollout;
mod rollout_command;
mod strategies;
mod validation;
mod watches;
