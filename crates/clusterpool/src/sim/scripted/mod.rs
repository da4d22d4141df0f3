//! The engine under a script. Minutes of backoff and hours of timeout pass at once.

mod timers;
mod writes;
