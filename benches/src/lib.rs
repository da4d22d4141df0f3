//! Inputs that both benchmarks use.

pub mod sorting;

use clusterpool::core::{Member, Policy, State, Time, Version, VersionInputs};
use serde_json::json;

/// The yardstick: shuffled pairs of integers, to be sorted.
pub fn pairs(count: u32) -> Vec<(u64, u64)> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).map(|_| (rng.u64(..), rng.u64(..))).collect()
}

/// A full pool in random order. A tenth of its members have no version and four tenths an old one, and about a
/// hundred were made in each second, so that names must break ties.
pub fn pool(count: u32) -> (Policy, Vec<Member>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let [old, current]: [Version; 2] = [1, 2].map(|image| VersionInputs::new(&json!({"spec": image})).version());
    let member = |_| {
        let suffix: String = (0..6).map(|_| rng.lowercase()).collect();
        let created = Time::UNIX_EPOCH + std::time::Duration::from_secs(rng.u32(..=count / 100).into());
        let mut member = Member::new(format!("integration-{suffix}"), State::Ready, created);
        member.version = match rng.u8(..10) {
            0 => None,
            1..5 => Some(old.clone()),
            _ => Some(current.clone()),
        };
        member
    };
    let members = (0..count).map(member).collect();
    (Policy::new(count, current), members)
}
