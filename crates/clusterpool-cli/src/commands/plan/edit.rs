//! How a pool in a file differs from the one in the cluster.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use clusterpool::core::Time;
use serde::Serialize;
use serde_json::Value;

use crate::terminal::{plain, short_version};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    /// Unset if the pool is new.
    pub live_version: Option<String>,
    #[serde(skip)]
    pub new_version: String,
    pub changes_version: bool,
    pub changed_fields: Vec<String>,
    /// Unclaimed members that would be stale.
    pub would_replace: u32,
    pub already_stale: u32,
    pub claimed_untouched: u32,
    /// Bound claims that a new or lower `claimLifetime` would cut short.
    pub claims_ending_earlier: u32,
    /// When the first of those would end.
    pub first_earlier_expiry: Option<String>,
    /// What the user has no right to list, and the plan so knows nothing of.
    pub unlisted_kinds: Vec<String>,
}

/// When each bound claim ends, if ever, by its name.
pub type Expiries = HashMap<String, Option<Time>>;

/// The new expiries of the claims that would end earlier.
pub fn earlier_expiries(before: &Expiries, after: &Expiries) -> Vec<Time> {
    let if_earlier = |(claim, new): (&String, &Option<Time>)| {
        let old = before.get(claim)?;
        // A claim's status has whole seconds.
        new.filter(|new| old.is_none_or(|old| new.timestamp() < old.timestamp()))
    };
    after.iter().filter_map(if_earlier).collect()
}

pub fn changed_fields(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (input, field) in [
        ("template", "spec.template"),
        ("metadata", "spec.template.metadata"),
        ("addons", "spec.addons"),
        ("companions", "spec.companions"),
        ("memberNamespace", "spec.memberNamespace"),
        ("restartedAt", "spec.rollout.restartedAt"),
    ] {
        differences(&before[input], &after[input], field, &mut paths);
    }
    let dependencies = keys(&before["dependencies"], &after["dependencies"]).into_iter();
    let changed = dependencies.filter(|key| before["dependencies"][key] != after["dependencies"][key]);
    paths.extend(changed.map(|key| format!("spec.dependsOn: the content of {}", key.trim_start_matches('/'))));
    paths
}

fn keys<'a>(a: &'a Value, b: &'a Value) -> BTreeSet<&'a String> {
    a.as_object().into_iter().chain(b.as_object()).flat_map(serde_json::Map::keys).collect()
}

fn differences(before: &Value, after: &Value, path: &str, paths: &mut Vec<String>) {
    match (before, after) {
        (Value::Object(_), Value::Object(_)) => {
            for key in keys(before, after) {
                differences(&before[key], &after[key], &format!("{path}.{key}"), paths);
            }
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            for (index, (a, b)) in a.iter().zip(b).enumerate() {
                differences(a, b, &format!("{path}[{index}]"), paths);
            }
        }
        _ => {
            let [a, b] = [before, after].map(clusterpool::core::canonical_json);
            if a != b {
                paths.push(path.to_owned());
            }
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.live_version {
            None => writeln!(f, "  The pool is not in the cluster yet.")?,
            Some(live) if self.changes_version => {
                let [old, new] = [live, &self.new_version].map(|version| plain(&short_version(Some(version))));
                writeln!(f, "  This edit changes the version from {old} to {new}, through:")?;
            }
            Some(_) => writeln!(f, "  This edit does not change the version.")?,
        }
        self.changed_fields.iter().try_for_each(|field| writeln!(f, "    {}", plain(field)))?;
        writeln!(
            f,
            "  Clusters it would replace: {} ({} stale already). Claimed, and left alone: {}.",
            self.would_replace, self.already_stale, self.claimed_untouched
        )?;
        if let Some(first) = &self.first_earlier_expiry {
            writeln!(
                f,
                "  Claims that would end earlier: {}, the first at {first}. The new claimLifetime counts from the edit.",
                self.claims_ending_earlier
            )?;
        }
        if !self.unlisted_kinds.is_empty() {
            let kinds = plain(&self.unlisted_kinds.join(", "));
            writeln!(f, "  Left out of this plan, since you may not list them: {kinds}.")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clusterpool::core::VersionInputs;
    use serde_json::json;

    #[test]
    fn an_edit_of_the_labels_of_member_namespaces_is_named() {
        let [old, new] = ["a", "b"].map(|team| VersionInputs::new(&json!({})).member_namespace(&json!({"team": team})));
        assert_eq!(super::changed_fields(old.document(), new.document()), ["spec.memberNamespace.labels.team"]);
    }
}
