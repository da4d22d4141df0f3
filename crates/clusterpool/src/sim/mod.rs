//! The real engine against a modelled API server and clock. `docs/promises.md` says how to run the long form.

mod admission;
mod bad_edits;
mod builds;
mod claims_from;
mod conformity;
mod convergence;
mod excuses;
mod exhaustive;
mod fixtures;
mod histories;
mod inside;
mod judge;
mod namespaces;
mod neighbours;
mod node;
mod scripted;
mod server;
mod sharing;
mod sleep;
mod stage;
mod standby;
mod targets;
mod teams;
mod troubles;
mod versions;
mod world;

/// With the system's allocator, the simulator spends a third of its time in malloc and free.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A number from the environment, by which the long form asks for more.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
