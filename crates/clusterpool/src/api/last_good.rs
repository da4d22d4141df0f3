//! What a pool's status keeps so that it can survive a bad edit. Only those who can read the pool can read it.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Addon, ClusterPoolSpec, ClusterPoolStatus, Companion, Dependency, MemberNamespace, ReadinessCheck};
use crate::spec::limits;

/// The copy must leave room in the pool's object for a new spec.
const MOST_PACKED_BYTES: usize = 128 << 10;
/// No API server stores a larger object.
const MOST_UNPACKED_BYTES: u64 = 3 << 20;

/// A version of which no member has been ready, and one has failed or been refused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailingStatus {
    /// The version.
    pub version: String,
    /// A digest of the template's labels that fail with it.
    pub template_labels: Option<String>,
    /// MembersFailing, CreateRefused, PreparationBlocked or ProvisionerError.
    pub reason: String,
    /// The words of the provisioner or the API server.
    pub message: String,
}

/// A version of which no member has been ready.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnprovenVersion {
    /// The version.
    pub version: String,
    /// It has failed or was undone, so its unfinished members are deleted.
    pub abandoned: bool,
}

/// The failed member that keepFailed keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptMemberStatus {
    /// Its name.
    pub name: String,
    /// Its creation time.
    pub created: Time,
    /// When it would have been deleted.
    pub since: Time,
}

/// Why a pool's last good spec can't be had.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LastGoodError {
    /// The pool has no last good version.
    #[error("no member of the pool has been ready yet")]
    NeverReady,
    /// The spec was too large to store.
    #[error("its spec was not stored, as it compresses to more than the limit of {} KiB", MOST_PACKED_BYTES >> 10)]
    TooLarge,
    /// The stored spec can't be read.
    #[error("its spec in status.lastGoodSpec can't be read: {0}")]
    Unreadable(String),
}

/// The fields of a spec that shape its members.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MemberFields {
    template: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    member_namespace: Option<MemberNamespace>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companions: Vec<Companion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<Dependency>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    addons: Vec<Addon>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    readiness_checks: Vec<ReadinessCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restarted_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    track_metadata: Option<bool>,
}

/// The text for `status.lastGoodSpec`. `None` if it would be too large.
pub(crate) fn pack(spec: &ClusterPoolSpec) -> Option<String> {
    let rollout = spec.rollout.as_ref();
    let fields = MemberFields {
        template: spec.template.clone(),
        member_namespace: spec.member_namespace.clone(),
        companions: spec.companions.clone(),
        depends_on: spec.depends_on.clone(),
        addons: spec.addons.clone(),
        readiness_checks: spec.readiness_checks.clone(),
        restarted_at: rollout.and_then(|rollout| rollout.restarted_at.clone()),
        track_metadata: rollout.and_then(|rollout| rollout.track_metadata),
    };
    let (json, mut zipped) = (serde_json::to_vec(&fields).ok()?, Vec::new());
    read::GzEncoder::new(&json[..], Compression::default()).read_to_end(&mut zipped).ok()?;
    Some(BASE64_STANDARD.encode(zipped)).filter(|text| text.len() <= MOST_PACKED_BYTES)
}

fn unpack(text: &str) -> anyhow::Result<MemberFields> {
    let mut json = String::new();
    read::GzDecoder::new(&BASE64_STANDARD.decode(text)?[..]).take(MOST_UNPACKED_BYTES).read_to_string(&mut json)?;
    limits::check_spec_text(&json).map_err(anyhow::Error::msg)?;
    Ok(serde_json::from_str(&json)?)
}

impl ClusterPoolStatus {
    /// The given spec, with the template, member namespace, companions, dependencies, addons and readiness checks of the last good
    /// version in place of its own. `rollout.restartedAt` and `rollout.trackMetadata` go back too.
    ///
    /// # Errors
    /// If the pool has no last good version, or its spec is not stored.
    pub fn undo(&self, spec: &ClusterPoolSpec) -> Result<ClusterPoolSpec, LastGoodError> {
        self.last_good_version.as_ref().ok_or(LastGoodError::NeverReady)?;
        let text = self.last_good_spec.as_ref().ok_or(LastGoodError::TooLarge)?;
        let fields = unpack(text).map_err(|error| LastGoodError::Unreadable(error.to_string()))?;
        let MemberFields {
            template,
            member_namespace,
            companions,
            depends_on,
            addons,
            readiness_checks,
            restarted_at,
            track_metadata,
        } = fields;
        let mut undone = ClusterPoolSpec {
            template,
            member_namespace,
            companions,
            depends_on,
            addons,
            readiness_checks,
            ..spec.clone()
        };
        if undone.rollout.is_some() || restarted_at.is_some() || track_metadata.is_some() {
            let rollout = undone.rollout.get_or_insert_default();
            (rollout.restarted_at, rollout.track_metadata) = (restarted_at, track_metadata);
        }
        Ok(undone)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn spec(fields: &Value) -> ClusterPoolSpec {
        let mut spec = json!({"size": 1, "template": {"apiVersion": "v1", "kind": "Box"}});
        json_patch::merge(&mut spec, fields);
        serde_json::from_value(spec).unwrap()
    }

    fn stored(text: Option<String>) -> ClusterPoolStatus {
        ClusterPoolStatus { last_good_version: Some("v1-a".into()), last_good_spec: text, ..Default::default() }
    }

    #[test]
    fn an_undo_restores_what_shapes_members_and_nothing_else() {
        let good = json!({"template": {"spec": {"a": 1}}, "addons": [{"kind": "Secret", "name": "a"}]});
        let edit = json!({
            "size": 5, "template": {"spec": {"b": 2}}, "readinessChecks": [{"apiVersion": "v1", "kind": "Node"}],
            "rollout": {"paused": true, "restartedAt": "2026-01-01T00:00:00Z"},
        });
        let mut wanted = spec(&good);
        (wanted.size, wanted.rollout) = (5, spec(&json!({"rollout": {"paused": true}})).rollout);
        assert_eq!(stored(pack(&spec(&good))).undo(&spec(&edit)), Ok(wanted));
    }

    #[test]
    fn a_spec_that_does_not_compress_is_not_stored() {
        let mut rng = fastrand::Rng::with_seed(0);
        let large = spec(&json!({"template": {"a": (0..200_000).map(|_| rng.alphanumeric()).collect::<String>()}}));
        assert_eq!(stored(pack(&large)).undo(&large), Err(LastGoodError::TooLarge));
    }

    #[test]
    fn a_stored_spec_that_unzips_without_end_is_refused() {
        let bomb = spec(&json!({"template": {"a": "x".repeat(4 << 20)}}));
        assert!(matches!(stored(pack(&bomb)).undo(&bomb), Err(LastGoodError::Unreadable(_))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn fuzz_a_damaged_stored_spec_is_refused_or_whole(place in 0_usize..80, letter in "[a-zA-Z0-9+/=]") {
            let good = spec(&json!({"template": {"spec": {"a": 1}}}));
            let mut text = pack(&good).unwrap();
            text.replace_range(place..=place, &letter);
            prop_assert!(stored(Some(text)).undo(&good).ok().is_none_or(|undone| undone == good));
        }
    }
}
