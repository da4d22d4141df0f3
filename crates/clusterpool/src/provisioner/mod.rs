//! Pools things that are not Kubernetes objects, such as virtual machines or databases behind an HTTP API.
//!
//! Each *thing* has one *member*, an object that stands for it. You write a [`Provisioner`].
//!
//! | To | Use |
//! |---|---|
//! | install the members' CRD | [`crd`] |
//! | let pools hold such members | [`ProvisionedKind`] |
//! | keep each thing in step with its member | [`Runner`] |
//!
//! `docs/provisioners.md` is the guide, and `examples/src/machines.rs` a whole program.

mod contract;
mod crd;
mod decide;
mod doubt;
mod kind;
mod record;
mod runner;
mod secret;
mod settings;
mod status;
mod store;
mod turns;
mod worker;

pub use self::{
    contract::{Credentials, Member, Provisioner, Seen},
    crd::crd,
    kind::ProvisionedKind,
    runner::Runner,
};
