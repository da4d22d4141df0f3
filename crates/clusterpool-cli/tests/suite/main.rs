//! The real binary against real API servers. Tests share one control plane, and each has its own namespace.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::needless_pass_by_value,
    reason = "helpers take json! and fail by panicking"
)]

mod access;
mod action;
mod addons;
mod background;
mod bad_edits;
mod binary;
mod collect;
mod command_kinds;
mod commands;
mod controller;
mod crashes;
mod deploy;
mod domain;
mod dry_run;
mod faults;
mod freshness;
mod generated;
mod helm;
mod image;
mod import;
mod job;
mod jobs;
mod kubeconfig_file;
mod lifetimes;
mod local;
mod logs;
mod member_namespaces;
mod outage;
mod pages;
mod plan;
mod postgres;
mod prometheus;
mod replicas;
mod rollout_command;
mod shared_limit;
mod sign_in;
mod signals;
mod simulate;
mod sleep;
mod teams;
mod teardown;
mod told;
mod upgrade;
