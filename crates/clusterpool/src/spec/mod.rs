//! A pool's spec, checked and hashed once per change, from which members and companions are built.

mod alerts;
mod allowance;
mod check;
mod compile;
mod exclusive;
pub mod limits;
mod manifests;
mod member_namespace;
mod placeholder;
mod preparation;
mod retained;
mod rollout;
mod sizing;
mod teams;

pub(crate) use self::{
    alerts::{alert_rules, object_only_labels},
    allowance::Allowance,
    check::is_token_type,
    compile::{Compiled, KnownSpec, Needed, Rendered, Tracked, allows_companion_kind},
    exclusive::Held,
    manifests::{Manifest, Wait, documents_in, in_order, read_document, read_manifests},
    teams::ClaimsFromRule,
};
