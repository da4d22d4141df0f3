//! The engine under a script. Minutes of backoff and hours of timeout pass at once.

mod bad_edits;
mod claims;
mod loops;
mod namespaces;
mod preparation;
mod refusals;
mod routing;
mod sharing;
mod sizing;
mod sleep;
mod teams;
mod timers;
mod writes;
