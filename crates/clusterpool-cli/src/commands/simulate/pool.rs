//! Finds the pool to simulate, and reads it as the controller would.

use anyhow::{bail, ensure};
use clusterpool::{
    Snapshot,
    core::{Policy, Time},
};

use super::Args;
use crate::{args::Global, manifest, terminal::plain};

/// The pool's name and policy.
pub(super) fn read(global: &Global, args: &Args) -> anyhow::Result<(String, Policy)> {
    let mut snapshot = Snapshot::new(args.settings.load_with_local_kind(&global.domain)?, Time::UNIX_EPOCH);
    let namespace = global.namespace.as_deref().unwrap_or("default");
    manifest::insert_all(&mut snapshot, manifest::read(&args.files, false, namespace, &global.domain)?)?;
    let mut pools = snapshot.map_pools(|pool| {
        let mut policy = pool.policy.clone();
        // What a pool depends on has no bearing on its size, so it need not be in the files.
        policy.problems.retain(|problem| !pool.missing.contains(problem));
        (pool.name.to_owned(), policy)
    });
    ensure!(!pools.is_empty(), "the input has no ClusterPool of {}", global.domain);
    let names = plain(&pools.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "));
    pools.retain(|(name, _)| args.pool.as_ref().is_none_or(|wanted| wanted == name));
    let Ok([(name, policy)]) = <[_; 1]>::try_from(pools) else {
        bail!("choose one pool with --pool; the input has: {names}");
    };
    ensure!(policy.problems.is_empty(), "{} is invalid: {}", plain(&name), plain(&policy.problems.join("; ")));
    Ok((name, policy))
}
