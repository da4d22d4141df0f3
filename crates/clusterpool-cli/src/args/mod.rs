//! Arguments that several commands take.

mod domain;
mod global;
mod plugins;
pub mod selector;

pub use self::{
    domain::Domain,
    global::{Global, object_name},
    plugins::Plugins,
};
