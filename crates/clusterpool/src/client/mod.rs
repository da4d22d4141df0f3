//! Claim a cluster, wait for it, use it and release it.

mod claim;
mod claims;
mod connect;
mod error;
mod kubeconfig;
mod lifetime;
mod plugin;
mod power;
mod renewal;
mod retry;
mod store;
mod terms;
mod wait;

pub(crate) use self::kubeconfig::check_kubeconfig;
pub use self::{
    claim::Claim,
    claims::Claims,
    connect::{client_config, reloading_client},
    error::ClaimError,
    lifetime::Expiry,
};
