//! The types that `plan` takes and returns. Nothing here imports from another folder.

pub mod action;
pub mod backoff;
pub mod binding;
pub mod claim;
pub mod companion;
pub mod json_size;
pub mod member;
pub mod memory;
pub mod namespace;
pub mod options;
pub mod pending_write;
pub mod policy;
pub mod power;
pub mod preparation;
pub mod revision;
pub mod schedule;
pub mod shared_limit;
pub mod sighting;
pub mod slot;
pub mod status;
pub mod teams;
pub mod throttle;
pub mod time;
pub mod version;
#[cfg_attr(not(feature = "schedules"), path = "no_window.rs")]
pub mod window;
