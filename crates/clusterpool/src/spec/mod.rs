//! A pool's spec, checked and hashed once per change, from which members and companions are built.

mod check;
mod compile;
mod placeholder;

pub(crate) use self::compile::{Compiled, Tracked, allows_companion_kind};
