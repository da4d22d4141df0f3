//! Real Kubernetes control planes as local processes, for Linux and macOS.
//!
//! | To | Start at |
//! |---|---|
//! | test against a real etcd and kube-apiserver | [`ControlPlane`] |
//! | check your own member kind or provisioner | [`Conformance`] |
//! | run pools of [`LocalCluster`]s, with no cloud | [`Dev`] |
//!
//! The programs install themselves on first use: see [`Program`].
//!
//! The cryptography is ring's. For aws-lc-rs, turn the default features off and `aws-lc-rs` on.

#[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
compile_error!("clusterpool-local needs its feature `ring`, which is a default, or `aws-lc-rs`");

mod cause;
mod conformance;
mod control_plane;
mod dev;
mod error;
mod local_cluster;
mod pki;
mod process;
mod programs;

pub use conformance::{Conformance, Nonconformance};
pub use control_plane::{ControlPlane, ControlPlaneBuilder};
pub use dev::Dev;
pub use error::Error;
pub use local_cluster::{LocalCluster, LocalClusterSpec, LocalClusterStatus, LocalKind, Phase, PowerState};
pub use programs::Program;
