//! The operator that the examples start from, before it has any pool: a `Sandbox` CRD, and its provisioner.

pub mod provisioner;
mod resource;

pub use self::resource::{Sandbox, SandboxSpec, SandboxStatus};
