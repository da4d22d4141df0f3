//! Finds the pools to simulate, and reads them as the controller would.

use anyhow::{bail, ensure};
use clusterpool::{
    Snapshot,
    core::{Policy, Time},
};

use super::{Args, claims_file::Arrival};
use crate::{args::Global, manifest, terminal::plain};

pub(super) struct Pool {
    pub namespace: String,
    pub name: String,
    pub policy: Policy,
    was_read_with_config: bool,
}

impl Pool {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The namespace and name of the limit that it shares.
    pub fn group(&self) -> Option<(&str, &str)> {
        Some((&self.namespace, &self.policy.shared_limit.as_ref()?.name))
    }

    /// Whether it matters how long these claims last, and nothing says.
    pub fn lacks_holds(&self, claims: &[Arrival]) -> bool {
        let is_capped = self.policy.max_size.is_some() || self.policy.shared_limit.is_some();
        let is_unsaid = self.policy.default_lifetime.is_none() && claims.iter().all(|claim| claim.hold.is_none());
        is_capped && is_unsaid && !claims.is_empty()
    }

    pub fn ensure_valid(&self) -> anyhow::Result<()> {
        let problems = &self.policy.problems;
        let hint =
            if self.was_read_with_config { "" } else { ". If your controller has a --config file, pass it here too" };
        ensure!(problems.is_empty(), "{} is invalid: {}{hint}", plain(&self.name), plain(&problems.join("; ")));
        Ok(())
    }
}

/// At least one.
pub(super) fn read(global: &Global, args: &Args) -> anyhow::Result<Vec<Pool>> {
    let mut snapshot = Snapshot::new(args.settings.load_with_local_kind(&global.domain)?, Time::UNIX_EPOCH);
    let namespace = global.namespace.as_deref().unwrap_or("default");
    manifest::insert_all(&mut snapshot, manifest::read(&args.files, false, namespace, &global.domain)?)?;
    let pools = snapshot.map_pools(|pool| {
        let mut policy = pool.policy.clone();
        // What a pool depends on has no bearing on its size, so it need not be in the files.
        policy.problems.retain(|problem| !pool.missing.contains(problem));
        Pool {
            namespace: pool.namespace.into(),
            name: pool.name.into(),
            policy,
            was_read_with_config: args.settings.has_file(),
        }
    });
    ensure!(!pools.is_empty(), "the input has no ClusterPool of {}", global.domain);
    Ok(pools)
}

/// The place of the one pool that is wanted.
pub(super) fn choose(pools: &[Pool], wanted: Option<&str>) -> anyhow::Result<usize> {
    let is_wanted = |place: &usize| wanted.is_none_or(|it| it == pools[*place].name || it == pools[*place].full_name());
    let [place] = (0..pools.len()).filter(is_wanted).collect::<Vec<_>>()[..] else {
        let names = plain(&pools.iter().map(|pool| pool.name.as_str()).collect::<Vec<_>>().join(", "));
        if let Some(wanted) = wanted.filter(|_| !(0..pools.len()).any(|place| is_wanted(&place))) {
            bail!("no pool is named {}; the input has: {names}", plain(wanted));
        }
        bail!("choose one pool with --pool, or give the claims a column named pool; the input has: {names}");
    };
    Ok(place)
}
