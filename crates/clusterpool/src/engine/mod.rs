//! The controller without its I/O: watch events and replies go in, and requests and outputs come out.
//!
//! The real controller and the simulator both drive this. A pool has one pass of tasks under way at a time, and is
//! planned again when that pass ends, so every plan sees the outcome of the one before.

mod dispatch;
mod ingest;
mod output;
mod pass;
mod queue;
mod reconcile;
mod replies;
pub(crate) mod request;
mod retries;
mod state;
mod task;
mod watches;
mod write;

pub(crate) use self::{
    dispatch::Ticket,
    ingest::WatchEvent,
    output::{Output, Report},
    state::Engine,
    task::Purpose,
    write::Skip,
};
