//! One module for each command.

pub mod addon;
pub mod claim;
mod claim_metadata;
mod claim_request;
mod claim_wait;
pub mod controller;
pub mod crds;
pub mod credential;
pub mod credentials;
pub mod demo;
pub mod dev;
pub mod exec;
pub mod extend;
pub mod import;
pub mod kubeconfig;
pub mod local;
pub mod plan;
pub mod power;
pub mod rollout;
pub mod simulate;
pub mod status;
