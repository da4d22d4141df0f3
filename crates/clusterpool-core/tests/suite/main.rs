//! Tests of the public API against recorded data and drawn inputs.
#![allow(clippy::unwrap_used, clippy::panic, reason = "test helpers fail by panicking")]

mod decisions;
mod fuzz;
mod stored;
mod vectors;
