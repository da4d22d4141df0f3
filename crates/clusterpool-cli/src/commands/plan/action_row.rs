//! One action of a plan, in words.

use clusterpool::core::{Action, Companion, DeleteReason, Member, Plan};
use clusterpool_core::unstable::ClaimedPower;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct ActionRow {
    pub action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub companion: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    #[serde(skip)]
    pub why: String,
}

impl ActionRow {
    /// `None` for the controller's own records and probes, which change nothing that a user would ask about.
    pub fn of(action: &Action<'_>, plan: &Plan<'_>) -> Option<Self> {
        Some(match action {
            Action::Probe { .. } | Action::RecordProgress { .. } | Action::RecordReady { .. } => return None,
            Action::CreateLateCompanions { member, .. } => {
                Self::new("complete", "it lacks late companions").with_member(member)
            }
            Action::Bind { member, claim } => {
                let is_half_made = member.mark.is_some();
                let why = if is_half_made { "their binding is half made" } else { "the claim is next in the queue" };
                Self::new("bind", why).with_member(member).with_claim(&claim.name)
            }
            Action::Restore { member, claim } => {
                Self::new("restore", "both came from a backup").with_member(member).with_claim(&claim.name)
            }
            Action::SetDeadline { member } => {
                Self::new("setDeadline", "the pool's maximum lifetime has changed").with_member(member)
            }
            Action::Grant { member, claim } => {
                Self::new("grant", "its subjects lack access").with_member(member).with_claim(&claim.name)
            }
            Action::CopyKubeconfig { member, claim } => {
                let why = "the claim's namespace needs a current copy";
                Self::new("copyKubeconfig", why).with_member(member).with_claim(&claim.name)
            }
            Action::Revoke { grant } => Self::new("revoke", "the claim has ended").with_claim(&grant.claim),
            Action::Expire { claim, reason } => Self {
                reason: Some(reason.as_str()),
                ..Self::new("expire", reason.to_string()).with_claim(&claim.name)
            },
            Action::Create { slot } => Self { slot: slot.clone(), ..Self::new("create", why_create(plan)) },
            Action::CreateLastGood { slot } => {
                let why = "the pool is short, and is refilled from its last good version";
                Self { slot: slot.clone(), ..Self::new("createLastGood", why) }
            }
            Action::DryRun { slot } => {
                Self { slot: slot.clone(), ..Self::new("dryRun", "no member has been made from this spec yet") }
            }
            Action::Complete { member } => Self::new("complete", "it lacks companions").with_member(member),
            Action::SetClaimedPower { member, claim, power, request } => {
                let (action, why) = match (*power != ClaimedPower::Asleep, member.wanted_awake) {
                    (true, false) => ("resume", "its claim asks for that"),
                    (false, true) if member.mark.as_ref()?.power_request.as_deref() == *request => {
                        ("hibernate", "hibernateAfter has passed")
                    }
                    (false, true) => ("hibernate", "its claim asks for that"),
                    _ => return None,
                };
                Self::new(action, why).with_member(member).with_claim(&claim.name)
            }
            Action::Delete { member, reason: reason @ DeleteReason::GivenUp, cause: Some(cause), .. } => Self {
                reason: Some(reason.as_str()),
                ..Self::new("delete", format!("{reason}: {cause}")).with_member(member)
            },
            Action::Delete { member, reason, keep, .. } => {
                let kept = keep.iter().map(|companion| format!("; {} {} is kept", companion.kind, companion.name));
                let why: String = std::iter::once(reason.to_string()).chain(kept).collect();
                Self { reason: Some(reason.as_str()), ..Self::new("delete", why).with_member(member) }
            }
            Action::Hibernate { member } => {
                Self::new("hibernate", "runningCount is met without it").with_member(member)
            }
            Action::Resume { member } => Self::new("resume", "runningCount or a claim needs it").with_member(member),
            Action::UpdateCopies { namespace } => Self {
                namespace: Some(namespace.name.clone()),
                ..Self::new("updateCopies", "a copy is missing, or differs from its original")
            },
            Action::DeleteNamespace { namespace } => {
                Self { namespace: Some(namespace.name.clone()), ..Self::new("deleteNamespace", "its member is gone") }
            }
            Action::DeleteCompanion { companion } => {
                Self::new("deleteCompanion", "no member will use it").with_companion(companion)
            }
            Action::RestoreCompanion { companion, member } => {
                Self::new("restoreCompanion", "both came from a backup").with_member(member).with_companion(companion)
            }
        })
    }

    fn new(action: &'static str, why: impl Into<String>) -> Self {
        Self { action, why: why.into(), ..Self::default() }
    }

    fn with_member(self, member: &Member) -> Self {
        Self { member: Some(member.name.clone()), ..self }
    }

    fn with_claim(self, claim: &str) -> Self {
        Self { claim: Some(claim.into()), ..self }
    }

    fn with_companion(self, companion: &Companion) -> Self {
        Self { companion: Some(companion.name.clone()), ..self }
    }
}

fn why_create(plan: &Plan<'_>) -> String {
    if plan.falls_back {
        return "one member tries the current version again".into();
    }
    let counts = plan.status.counts;
    let wanted = u64::from(plan.target) + u64::from(counts.pending_claims);
    let surge = if u64::from(counts.unclaimed()) >= wanted { ", and a surge" } else { "" };
    format!("the pool has {} unclaimed, and wants {wanted}{surge}", counts.unclaimed())
}
