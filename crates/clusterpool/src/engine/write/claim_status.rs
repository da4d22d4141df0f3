use clusterpool_core::{Claim, Condition, Member, Standing, State, Time, Wait};

use super::{Writer, grants::grant_subject};
use crate::{
    api::{ClaimPhase, ClusterClaimStatus},
    cache::{ClaimRecord, Record, Source},
    engine::{
        request::{Request, Verb},
        task::{Lane, Purpose, Task},
    },
    k8s::to_api_time,
};

/// Beyond this, places are not told exactly, or each bind would rewrite every claim in the queue.
const LAST_EXACT_PLACE: usize = 20;

impl Writer<'_> {
    /// Writes a claim's standing, if its status says otherwise.
    pub(in crate::engine) fn report(&self, claim: &Claim, standing: &Standing<'_>) -> Option<Task> {
        let record = self.claim(claim)?;
        let stored = record.as_claim()?;
        let status = match *standing {
            Standing::Bound { member, expires, granted, .. } => {
                self.bound_status(stored, member, member.mark.as_ref()?.token.as_deref(), expires, granted)?
            }
            Standing::Pending { wait, place, .. } => self.pending_status(stored, wait, place),
            Standing::Lost { expires, .. } => self.lost_status(stored, expires)?,
            _ => return None,
        };
        let request = Self::show(record, &status)?;
        Some(match standing {
            Standing::Pending { .. } => Task::new(Lane::Background, request, Purpose::Routine("Waiting")),
            Standing::Lost { .. } => self.if_unchanged(
                Task::new(Lane::Urgent, request, Purpose::Lost),
                self.members()?,
                &claim.pairing()?.member,
            ),
            _ => Task::new(Lane::Urgent, request, Purpose::Routine("Show")),
        })
    }

    pub(super) fn show(claim: &Record, status: &ClusterClaimStatus) -> Option<Request> {
        if claim.as_claim()?.status == *status {
            return None;
        }
        Some(Request::on(Source::Claims, claim, Verb::PatchStatus(serde_json::to_value(status).ok()?)))
    }

    fn claim_status(&self, stored: &ClaimRecord, phase: ClaimPhase, ready: &Condition) -> ClusterClaimStatus {
        ClusterClaimStatus {
            phase: Some(phase),
            pool: stored.pool.clone(),
            conditions: vec![self.condition(ready, &stored.status.conditions, stored.generation)],
            ..ClusterClaimStatus::default()
        }
    }

    pub(super) fn bound_status(
        &self,
        stored: &ClaimRecord,
        member: &Member,
        token: Option<&str>,
        expires: Option<Time>,
        granted: bool,
    ) -> Option<ClusterClaimStatus> {
        let kubeconfig = self.member(member)?.as_member()?.kubeconfig.clone();
        let (reason, message) = match () {
            () if member.state != State::Ready => {
                ("MemberNotReady", format!("{} is {}", member.name, member.state.as_str()))
            }
            () if granted => ("Bound", format!("{} is ready", member.name)),
            () if kubeconfig.is_none() => ("GrantingAccess", format!("{} names no kubeconfig Secret", member.name)),
            () => {
                let error = self.retries.last_error(&grant_subject(&stored.claim.uid));
                ("GrantingAccess", error.unwrap_or("letting the subjects read the kubeconfig").to_owned())
            }
        };
        Some(ClusterClaimStatus {
            member: Some(member.name.clone()),
            token: token.map(Into::into),
            version: member.version.as_ref().map(ToString::to_string),
            kubeconfig_secret_ref: kubeconfig,
            expires_at: expires.map(to_api_time),
            ..self.claim_status(stored, ClaimPhase::Bound, &Condition::new("Ready", reason == "Bound", reason, message))
        })
    }

    fn pending_status(&self, stored: &ClaimRecord, wait: Wait, place: usize) -> ClusterClaimStatus {
        let message = match (wait, &stored.pool) {
            (Wait::ClaimInvalid, _) => format!("{wait}: {}", stored.claim.problem.as_deref().unwrap_or_default()),
            (Wait::NoSuchPool, Some(pool)) => format!("{wait}: {pool}"),
            (Wait::NoSuchPool, None) => format!("{wait}: none matches the selector"),
            _ if place > LAST_EXACT_PLACE => format!("{wait}; beyond place {LAST_EXACT_PLACE} in the queue"),
            _ => format!("{wait}; place {place} in the queue"),
        };
        self.claim_status(stored, ClaimPhase::Pending, &Condition::new("Ready", false, wait.as_str(), message))
    }

    /// It keeps the member that it was shown, so that it is never shown another.
    fn lost_status(&self, stored: &ClaimRecord, expires: Option<Time>) -> Option<ClusterClaimStatus> {
        let named = stored.claim.named.as_ref().or(stored.claim.shown.as_ref())?;
        let name: String = named.member.chars().take(253).collect();
        let ready =
            Condition::new("Ready", false, "MemberLost", format!("{name} is gone, or is not marked for this claim"));
        Some(ClusterClaimStatus {
            member: stored.claim.shown.as_ref().map(|shown| shown.member.clone()),
            token: stored.claim.shown.as_ref().and_then(|shown| shown.token.clone()),
            version: stored.status.version.clone(),
            expires_at: expires.map(to_api_time),
            ..self.claim_status(stored, ClaimPhase::Lost, &ready)
        })
    }
}
