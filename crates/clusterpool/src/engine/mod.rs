//! The controller without its I/O: watch events and replies go in, and requests and outputs come out.
//!
//! The real controller and the simulator both drive this. A pool has one pass of tasks under way at a time, and is
//! planned again when that pass ends, so every plan sees the outcome of the one before. A write that is slow or has
//! failed leaves the pass, and `plan` hears of it as a pending write.

mod gather;
mod group;
mod history;
mod ingest;
mod neighbours;
mod orphans;
mod output;
mod pass;
mod probes;
mod queue;
mod reconcile;
mod replies;
mod scope_state;
mod state;
mod takeover;
mod unlabelled;
mod verify;
mod watches;

pub(crate) use self::{
    ingest::WatchEvent,
    output::{FailingVersion, Output, Report, Usage},
    state::Engine,
    takeover::Proof,
};
