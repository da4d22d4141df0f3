//! Arguments that several commands take.

mod global;
pub mod selector;

pub use self::global::{Global, object_name};
