use clusterpool_core::{
    Demand, FailureBackoff, Memory, ReadinessLoss, conditions, reasons,
    unstable::{Failure, KeptMember, Revision},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FailingStatus, KeptMemberStatus, MemberStep, UnprovenVersion, schema::signed_formats};
use crate::k8s::{from_api_time, to_api_time};

/// What the controller last saw of a pool.
// Every field is always written, so that a merge patch of the whole status also clears what is unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(!default, transform = signed_formats, transform = all_optional)]
#[non_exhaustive]
pub struct ClusterPoolStatus {
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// The version of the spec as it is now.
    pub version: Option<String>,
    /// Unclaimed members: provisioning, ready, standby and failed.
    pub size: u32,
    /// The unclaimed members that the pool aims to keep: its size, or what a schedule or autoscale makes of it.
    pub target_size: Option<u32>,
    /// The label selector of its members, which a HorizontalPodAutoscaler needs.
    pub selector: Option<String>,
    /// Unclaimed members that are ready.
    pub ready: u32,
    /// Unclaimed members that are asleep, or on their way there or back.
    pub standby: u32,
    /// Unclaimed members that are being built.
    pub provisioning: u32,
    /// Unclaimed members that have failed.
    pub failed: u32,
    /// Members that are being deleted.
    pub deleting: u32,
    /// Unclaimed members that are due for replacement.
    pub stale: u32,
    /// Members held by claims.
    pub claimed: u32,
    /// Claims with no member.
    pub pending_claims: u32,
    /// Set if the pool shares a limit with others.
    pub shared_limit: Option<super::SharedLimitStatus>,
    /// Ready, Valid, AllMembersCurrent, Progressing, CapacityAvailable, Throttled, UpdateDeferred, MembersHealthy,
    /// Reconciling and Stalled; AlertsConfigured with spec.alerts; and Sized with schedules or autoscale.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Set while members of the current version fail.
    pub backoff: Option<BackoffStatus>,
    /// Set while the current version is failing: no member of it has been ready, and one has failed or been refused.
    pub failing: Option<FailingStatus>,
    /// The latest version of which a member has been ready.
    pub last_good_version: Option<String>,
    /// A digest of the template's labels that it had.
    pub last_good_labels: Option<String>,
    /// The fields of its spec that shape members, as JSON in gzip and base64. At most 128 KiB.
    pub last_good_spec: Option<String>,
    /// New members are built from the last good version, since the current one is failing or paused.
    pub uses_last_good: bool,
    /// Set while those members fail too.
    pub last_good_backoff: Option<BackoffStatus>,
    /// The current version, and earlier ones that have unfinished members, if no member of them has been ready.
    pub unproven_versions: Vec<UnprovenVersion>,
    /// The failed member that keepFailed keeps. It is in none of the counts.
    pub kept_member: Option<KeptMemberStatus>,
    /// Inventory slots whose last member failed. They are tried last.
    pub failed_slots: Vec<FailedSlot>,
    /// Slots whose stale member was deleted, and whose replacement has yet to be made.
    pub swapping_slots: Vec<String>,
    /// Set from the deletion of a member for losing readiness until a replacement has worked.
    pub readiness_loss: Option<ReadinessLossStatus>,
    /// Members that the API server stored without the labels or annotations that they were sent with.
    pub altered_members: Vec<String>,
    /// The kinds of its retained companions, as apiVersion/kind. They are cleaned up even once the spec drops them.
    pub retained_kinds: Vec<String>,
    /// What autoscale has learned, in a form that only the controller reads.
    pub demand_history: Option<String>,
    /// With addons, late companions or checks: up to 50 members that have yet to pass, those in trouble first.
    pub member_steps: Option<Vec<MemberStep>>,
}

impl ClusterPoolStatus {
    /// The condition of the given type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// What the pool had learned of its claims. If that is unreadable, or should be there and is not, a fresh start.
    pub(crate) fn demand(&self, now: clusterpool_core::Time) -> Option<Demand> {
        let sized = self.condition(conditions::SIZED);
        let went_by_demand = sized.is_some_and(|sized| ![reasons::SIZE, reasons::SCHEDULE].contains(&&*sized.reason));
        match self.demand_history.as_deref().map(str::parse) {
            Some(Ok(demand)) => Some(demand),
            None if !went_by_demand => None,
            _ => Some(Demand::after_loss(self.target_size.filter(|_| went_by_demand).unwrap_or(0), now)),
        }
    }

    /// What the pool has stored for its next plan.
    pub(crate) fn memory(&self) -> Memory {
        let mut memory = Memory::default();
        memory.backoff = self.backoff.as_ref().map(BackoffStatus::read);
        memory.last_good_backoff = self.last_good_backoff.as_ref().map(BackoffStatus::read);
        let revision = |version: &str, labels: &Option<String>| Revision {
            version: version.into(),
            template_labels: labels.clone(),
        };
        memory.last_good = self.last_good_version.as_ref().map(|version| revision(version, &self.last_good_labels));
        memory.failing = self.failing.as_ref().map(|stored| Failure {
            revision: revision(&stored.version, &stored.template_labels),
            reason: stored.reason.clone(),
            message: stored.message.clone(),
        });
        memory.unproven_versions =
            self.unproven_versions.iter().map(|it| (it.version.as_str().into(), it.abandoned)).collect();
        memory.kept = self.kept_member.as_ref().map(|stored| KeptMember {
            name: stored.name.clone(),
            created: from_api_time(&stored.created),
            since: from_api_time(&stored.since),
        });
        memory.failed_slots =
            self.failed_slots.iter().map(|slot| (slot.name.clone(), from_api_time(&slot.member_created))).collect();
        memory.swapping = self.swapping_slots.iter().cloned().collect();
        memory.readiness_loss = self
            .readiness_loss
            .as_ref()
            .map(|loss| ReadinessLoss::new(&loss.member, from_api_time(&loss.newest_proven)));
        memory.altered_members.clone_from(&self.altered_members);
        memory.given_up = self.shared_limit.as_ref().map(super::SharedLimitStatus::read_given_up).unwrap_or_default();
        memory
    }
}

fn all_optional(schema: &mut schemars::Schema) {
    schema.remove("required");
}

/// A pause in creation after members failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackoffStatus {
    /// The version that failed.
    pub version: String,
    /// A digest of the template's labels that failed with it.
    pub template_labels: Option<String>,
    /// Rounds of failure in a row.
    pub failures: u32,
    /// When creation resumes.
    pub until: Time,
    /// The creation time of the newest member that failed.
    pub newest_failure: Time,
    /// The provisioner's own words.
    pub message: String,
}

impl BackoffStatus {
    pub(crate) fn of(backoff: &FailureBackoff) -> Self {
        Self {
            version: backoff.version.to_string(),
            template_labels: backoff.template_labels.clone(),
            failures: backoff.failures,
            until: to_api_time(backoff.until),
            newest_failure: to_api_time(backoff.newest_failure),
            message: backoff.message.clone(),
        }
    }

    fn read(&self) -> FailureBackoff {
        let (until, newest_failure) = (from_api_time(&self.until), from_api_time(&self.newest_failure));
        let version = self.version.as_str().into();
        let mut backoff = FailureBackoff::new(version, self.failures, until, newest_failure, self.message.clone());
        backoff.template_labels.clone_from(&self.template_labels);
        backoff
    }
}

/// The one member that may be deleted for losing readiness.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReadinessLossStatus {
    /// Its name.
    pub member: String,
    /// The creation time of the newest member that had been ready by then. A newer one is a replacement.
    pub newest_proven: Time,
}

/// An inventory slot whose last member failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FailedSlot {
    /// The slot.
    pub name: String,
    /// The creation time of that member.
    pub member_created: Time,
}
