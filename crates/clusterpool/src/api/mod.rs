//! The ClusterPool and ClusterClaim resources. Doc comments here become the CRDs' descriptions.

mod claim;
mod duration;
mod pool;
mod pool_status;

pub use claim::{ClaimPhase, ClusterClaim, ClusterClaimSpec, ClusterClaimStatus, SecretKeyRef, Subject, SubjectKind};
pub use duration::{Duration, DurationError};
pub use pool::{
    Alerts, ClaimLifetime, ClusterPool, ClusterPoolSpec, Companion, Dependency, InventoryEntry, Rollout,
    RolloutStrategy,
};
pub use pool_status::{BackoffStatus, ClusterPoolStatus, FailedSlot};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{Schema, transform::transform_subschemas};

use crate::domain::Domain;

/// The CRD of one of our resources, in the given domain's API group.
pub(crate) fn crd_in<K: CustomResourceExt>(domain: &Domain) -> CustomResourceDefinition {
    let mut crd = K::crd();
    if crd.spec.group != domain.as_str() {
        crd.metadata.name = Some(format!("{}.{}", crd.spec.names.plural, domain.as_str()));
        domain.as_str().clone_into(&mut crd.spec.group);
        // The short names stay with the stock CRDs, or kubectl could not tell which is meant.
        crd.spec.names.short_names = None;
    }
    crd
}

/// Kubernetes knows no unsigned formats, so a `u32` is published as an `int32` with a minimum of 0.
fn signed_formats(schema: &mut Schema) {
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), "int32".into());
        schema.insert("maximum".into(), i32::MAX.into());
    }
    transform_subschemas(&mut signed_formats, schema);
}
