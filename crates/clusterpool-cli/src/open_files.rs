//! The limit on open files. Each watch is a connection, so a controller can need more than the usual 1,024.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What macOS allows when the hard limit reads as unlimited.
const OPEN_MAX: u64 = 10_240;

/// Raises the soft limit to the hard one, as Go programs do.
pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let set = |soft| setrlimit(Resource::Nofile, Rlimit { current: soft, maximum });
    if let Err(error) = set(maximum).or_else(|_| set(current.map(|soft| soft.max(OPEN_MAX)))) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
