//! Arguments that several commands take.

mod domain;
mod global;
pub mod selector;

pub use self::{
    domain::Domain,
    global::{Global, object_name},
};
