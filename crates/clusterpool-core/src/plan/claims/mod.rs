//! Step 1 of a plan: which claim holds which member, and when a claim expires.

pub mod bind;
mod cross_namespace;
mod expiry;
mod marks;
pub mod queue;
pub mod readiness;
pub mod sleep;
mod turns;
