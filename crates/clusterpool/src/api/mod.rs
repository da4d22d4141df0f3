//! The ClusterPool and ClusterClaim resources. Doc comments here become the CRDs' descriptions.

mod claim;
mod duration;
mod last_good;
mod member_namespace;
mod pool;
mod pool_status;
mod preparation;
pub(crate) mod rules;
mod schema;
mod shared_limit;
mod sizing;
mod teams;

pub use claim::{
    ClaimLimits, ClaimPhase, ClaimPower, ClaimTerms, ClusterClaim, ClusterClaimSpec, ClusterClaimStatus, SecretKeyRef,
    Subject, SubjectKind,
};
pub use duration::{Duration, DurationError};
pub(crate) use last_good::pack;
pub use last_good::{FailingStatus, KeptMemberStatus, LastGoodError, UnprovenVersion};
pub use member_namespace::{CopiedKind, CopiedObject, MemberNamespace};
pub use pool::{
    Alerts, ClaimLifetime, ClusterPool, ClusterPoolSpec, Companion, Dependency, InventoryEntry, OnFailure, Rollout,
    RolloutStrategy,
};
pub use pool_status::{BackoffStatus, ClusterPoolStatus, FailedSlot, ReadinessLossStatus};
pub use preparation::{Addon, AddonKind, After, HealthCheck, MemberStep, ReadinessCheck};
pub use shared_limit::{GivenUpStatus, SharedLimit, SharedLimitStatus};
pub use sizing::{Autoscale, Schedule, Window};
pub use teams::ClaimsFrom;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub(crate) use self::schema::drop_null_values;
use crate::k8s::Domain;

/// The CRD of one of our resources, in the given domain's API group.
pub(crate) fn crd_in<K: CustomResourceExt>(domain: &Domain) -> CustomResourceDefinition {
    let mut crd = K::crd();
    if crd.spec.group != domain.as_str() {
        crd.metadata.name = Some(format!("{}.{}", crd.spec.names.plural, domain.as_str()));
        domain.as_str().clone_into(&mut crd.spec.group);
        // The short names stay with the stock CRDs, or kubectl could not tell which is meant.
        crd.spec.names.short_names = None;
    }
    for version in &mut crd.spec.versions {
        if let Some(schema) = version.schema.as_mut().and_then(|it| it.open_api_v3_schema.as_mut()) {
            drop_null_values(schema);
        }
    }
    crd
}
