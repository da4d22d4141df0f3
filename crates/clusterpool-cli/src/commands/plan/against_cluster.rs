//! `plan --live`: what applying the files would do to the pools in the cluster. It changes nothing.

use std::collections::{HashMap, HashSet};

use chrono::SecondsFormat;
use clusterpool::{
    Config, Snapshot,
    api::{ClusterPoolSpec, ClusterPoolStatus},
    core::Time,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    dry_run,
    edit::{Edit, changed_fields, earlier_expiries},
    explain::Explanation,
};
use crate::{
    args::Domain,
    connection::Connection,
    live::{COPIED_KINDS, GRANT_KINDS, Live},
    manifest::{Identity, Manifest, identity, insert_all, is_pool},
};

pub async fn try_against_cluster(
    connection: &Connection,
    config: &Config,
    mut manifests: Vec<Manifest>,
    now: Time,
    with_dry_run: bool,
) -> anyhow::Result<Vec<Explanation>> {
    let (mut before, mut after) = (Snapshot::new(config.clone(), now), Snapshot::new(config.clone(), now));
    let (mut unlisted, mut neighbours) = (HashMap::new(), HashSet::new());
    for pool in
        manifests.iter_mut().map(|manifest| &mut manifest.object).filter(|object| is_pool(&connection.domain, object))
    {
        let Identity { namespace, name, .. } = identity(pool);
        let live = Live { connection, namespace: &crate::args::object_name(namespace).map_err(anyhow::Error::msg)? };
        let stored = live.pool(name).await?;
        let mut objects = live.members_and_claims(stored.as_ref().unwrap_or(pool)).await?;
        objects.extend(live.dependencies(pool).await?);
        for other in live.group_of(pool).await? {
            if neighbours.insert(format!("{namespace}/{}", identity(&other).name)) {
                objects.extend(live.members_and_claims(&other).await?);
                objects.extend(live.dependencies(&other).await.unwrap_or_default());
                objects.push(other);
            }
        }
        if let Some(stored) = stored {
            objects.extend(live.dependencies(&stored).await?);
            objects.extend(last_good_dependencies(&live, &stored).await);
            let made = live.made_for(&stored, pool).await?;
            objects.extend(made.objects);
            unlisted.insert(format!("{namespace}/{name}"), made.unlisted);
            carry_over(&connection.domain, &stored, pool)?;
            before.insert(stored)?;
        }
        for object in objects {
            // The controller passes over a claim that it can't read, and so does `plan`.
            _ = before.insert(object.clone());
            _ = after.insert(object);
        }
    }
    // Of two pools with one name the later wins.
    let pools = manifests.iter().map(|manifest| &manifest.object).filter(|object| is_pool(&connection.domain, object));
    let pools: HashMap<_, _> =
        pools.map(|pool| (format!("{}/{}", identity(pool).namespace, identity(pool).name), pool.clone())).collect();
    insert_all(&mut after, manifests)?;

    let earlier = before.map_pools(|pool| (Explanation::new(&pool, now), pool.version_inputs));
    let earlier: HashMap<_, _> =
        earlier.iter().map(|(explanation, inputs)| (&explanation.pool, (explanation, inputs))).collect();
    let mut explanations = after.map_pools(|pool| {
        let mut explanation = Explanation::new(&pool, now);
        let earlier = earlier.get(&explanation.pool);
        let changed = earlier.filter(|(earlier, _)| earlier.version != explanation.version);
        let unlisted = unlisted.remove(&explanation.pool).unwrap_or_default();
        for (kinds, action) in [(GRANT_KINDS, "grant"), (COPIED_KINDS, "updateCopies")] {
            if unlisted.iter().any(|kind| kinds.contains(&kind.as_str())) {
                explanation.omit(action);
            }
        }
        let shortened =
            earlier.map(|(earlier, _)| earlier_expiries(&earlier.expiries, &explanation.expiries)).unwrap_or_default();
        let claims_ending_earlier = u32::try_from(shortened.len()).unwrap_or(u32::MAX);
        explanation.edit = Some(Edit {
            live_version: earlier.map(|(earlier, _)| earlier.version.clone()),
            new_version: explanation.version.clone(),
            changes_version: changed.is_some(),
            changed_fields: changed.map(|(_, inputs)| changed_fields(inputs, &pool.version_inputs)).unwrap_or_default(),
            would_replace: explanation.counts.stale,
            already_stale: earlier.map_or(0, |(earlier, _)| earlier.counts.stale),
            claimed_untouched: explanation.counts.claimed.saturating_sub(claims_ending_earlier),
            claims_ending_earlier,
            first_earlier_expiry: shortened.iter().min().map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)),
            unlisted_kinds: unlisted,
        });
        explanation
    });
    explanations.retain(|explanation| pools.contains_key(&explanation.pool));
    for explanation in &mut explanations {
        if with_dry_run
            && explanation.problems.is_empty()
            && let Some(pool) = pools.get(&explanation.pool)
        {
            explanation.problems = dry_run::problems(connection, &after, pool).await?;
        }
    }
    Ok(explanations)
}

/// Those that can't be read are left out, and the plan then says that the last good version lacks them.
async fn last_good_dependencies(live: &Live<'_>, stored: &Value) -> Vec<Value> {
    let undone = || {
        let status = ClusterPoolStatus::deserialize(&stored["status"]).ok()?;
        let spec = ClusterPoolSpec::deserialize(&stored["spec"]).ok()?;
        status.undo(&spec).ok().filter(|undone| *undone != spec)
    };
    let Some(undone) = undone() else { return Vec::new() };
    live.dependencies(&json!({"spec": undone})).await.unwrap_or_default()
}

/// `kubectl apply` keeps what other commands set, such as a restart, a pause or a deferral.
fn carry_over(domain: &Domain, stored: &Value, edited: &mut Value) -> anyhow::Result<()> {
    let (old, new) = (identity(&stored["spec"]["template"]), identity(&edited["spec"]["template"]));
    anyhow::ensure!(
        !edited["spec"]["template"].is_object() || (old.group, old.kind) == (new.group, new.kind),
        "pool {}: the template's group and kind are immutable",
        identity(stored).name
    );
    anyhow::ensure!(
        stored["spec"]["memberNamespace"].is_object() == edited["spec"]["memberNamespace"].is_object(),
        "pool {}: memberNamespace can't be added to a pool or removed from it: make a new pool",
        identity(stored).name
    );
    let applied = stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
    let applied: Value = applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let [deferred, suspended_uid] = ["deferred", "suspended-uid"].map(|key| format!("{domain}/{key}"));
    for [part, map, key] in [
        ["spec", "rollout", "restartedAt"],
        ["spec", "rollout", "paused"],
        ["metadata", "annotations", &deferred],
        ["metadata", "annotations", &suspended_uid],
    ] {
        let can_hold_it = edited[part].is_object() && (edited[part][map].is_null() || edited[part][map].is_object());
        if can_hold_it && applied[part][map].get(key).is_none() && edited[part][map].get(key).is_none() {
            edited[part][map][key] = stored[part][map][key].clone();
        }
    }
    // These tell a pool that has been working from a new one, and its own members from restored ones.
    if edited["metadata"].is_object() {
        for field in ["uid", "finalizers"] {
            edited["metadata"][field] = stored["metadata"][field].clone();
        }
    }
    edited["status"] = stored["status"].clone();
    Ok(())
}
