//! A pool's spec, checked and hashed once per change, from which members and companions are built.

mod alerts;
mod check;
mod compile;
mod placeholder;

pub(crate) use self::{
    alerts::alert_rules,
    compile::{Compiled, Needed, Tracked, allows_companion_kind},
};
