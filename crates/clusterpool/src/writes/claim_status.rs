use clusterpool_core::{
    Claim, Condition, Member, Standing, Time, Visibility, Wait, conditions, reasons,
    unstable::{Access, Staleness, Write},
};

use super::{Built, Skip, Writer, grants::grant_subject, status_body::timed, with_foreign_conditions};
use crate::{
    api::{ClaimLimits, ClaimPhase, ClusterClaimStatus, SecretKeyRef},
    k8s::to_api_time,
    requests::{
        request::{Request, Verb},
        task::{Intent, Priority, Purpose, Subject, Task},
    },
    store::{ClaimRecord, Record, Scope, Source},
};

/// Beyond this, places are not told exactly, or each bind would rewrite every claim in the queue.
const LAST_EXACT_PLACE: usize = 20;

pub(super) fn show(claim: &Record, status: &ClusterClaimStatus) -> Built<Request> {
    let stored = claim.as_claim().ok_or_else(|| Skip::missing("the claim"))?;
    if stored.status == *status {
        return Err(Skip::Done);
    }
    Ok(Request::on(
        Source::Claims,
        claim,
        Verb::PatchStatus(with_foreign_conditions(status, &stored.foreign_conditions)?),
    ))
}

fn is_new_trouble(reason: &str, earlier: &ClusterClaimStatus) -> bool {
    match reason {
        reasons::MEMBER_NOT_READY => earlier.is_ready(),
        reasons::WAKE_FAILED => earlier.ready_condition().is_some_and(|ready| ready.reason != reason),
        _ => false,
    }
}

impl Writer<'_> {
    /// Writes a claim's standing, if its status says otherwise.
    pub fn tell(&self, claim: &Claim, standing: &Standing<'_>) -> Built {
        let (record, stored) = self.claim(claim)?;
        let task = match *standing {
            Standing::Pending { wait, place } => self.tell_pending(record, stored, wait, place)?,
            Standing::Bound { member, expires, granted } => {
                let token = member.mark.as_ref().and_then(|mark| mark.token.as_deref());
                let status = self.bound_status(stored, member, token, expires, granted)?;
                let purpose = match status.ready_condition() {
                    Some(ready) if is_new_trouble(&ready.reason, &stored.status) => {
                        Purpose::Unready(ready.message.clone())
                    }
                    _ => Purpose::Routine("Show"),
                };
                Task::new(Priority::Urgent, show(record, &status)?, purpose)
            }
            Standing::Lost { expires } => self.tell_lost(record, stored, expires)?,
        };
        Ok(task.about(Intent::ClaimStatus).named(&claim.name))
    }

    fn tell_pending(&self, record: &Record, stored: &ClaimRecord, wait: Wait, place: usize) -> Built {
        let is_answered_by_another = self.turned_away.contains(&stored.claim.uid)
            && stored.status.phase == Some(ClaimPhase::Pending)
            && !stored.is_told_no_such_pool();
        if wait == Wait::NoSuchPool && is_answered_by_another {
            return Err(Skip::Done);
        }
        let status = self.pending_status(stored, wait, place);
        Ok(Task::new(Priority::Background, show(record, &status)?, Purpose::Routine("Waiting")))
    }

    fn tell_lost(&self, record: &Record, stored: &ClaimRecord, expires: Option<Time>) -> Built {
        let pairing = stored.claim.pairing().ok_or_else(|| Skip::missing("the member of a lost claim"))?;
        let named = stored.claim.in_annotation.as_ref().unwrap_or(pairing);
        let status = self.lost_status(stored, &named.member, expires);
        let task = Task::new(Priority::Urgent, show(record, &status)?, Purpose::Lost);
        if matches!(self.scope, Scope::Team { .. }) {
            return Ok(task);
        }
        let found = self.index.get(&self.members()?, &self.member_id(&pairing.member));
        if found.is_some_and(|member| member.scope == *self.scope && self.index.accepted_member(member).is_none()) {
            return Err(Skip::Waiting(format!("the namespace of {} is not known as the pool's", pairing.member)));
        }
        Ok(self.if_unchanged(task, self.members()?, &pairing.member))
    }

    fn claim_status(&self, stored: &ClaimRecord, phase: ClaimPhase, ready: &Condition) -> ClusterClaimStatus {
        let message = "the pool, selector and subjects are immutable, so those in status.terms still hold";
        let edit =
            stored.is_edited.then(|| Condition::new(conditions::EDIT_IGNORED, true, reasons::IMMUTABLE, message));
        let conditions = std::iter::once(ready).chain(&edit);
        ClusterClaimStatus {
            phase: Some(phase),
            pool: stored.pool.clone(),
            terms: stored.terms.as_deref().cloned(),
            limits: self.limits(stored),
            conditions: conditions
                .map(|new| timed(new, &stored.status.conditions, stored.generation, self.now))
                .collect(),
            ..ClusterClaimStatus::default()
        }
    }

    /// A namespace that the pool does not admit learns nothing of it.
    fn limits(&self, stored: &ClaimRecord) -> Option<ClaimLimits> {
        let (_, pool) = self.pool().ok()?;
        if self.policy.visibility != Visibility::Everything {
            return stored.status.limits;
        }
        let mut limits = ClaimLimits {
            max_lifetime: self.policy.maximum_lifetime_of(stored.claim.team()).map(Into::into),
            hibernate_after: self.policy.hibernate_after.map(Into::into),
            ..ClaimLimits::default()
        };
        if let Some(team) = stored.claim.team() {
            let rule = self.index.rule_for(pool, team)?;
            (limits.max_claims, limits.max_priority) = (rule.max_claims, Some(rule.max_priority));
        }
        Some(limits).filter(|limits| *limits != ClaimLimits::default())
    }

    pub(super) fn bound_status(
        &self,
        stored: &ClaimRecord,
        member: &Member,
        token: Option<&str>,
        expires: Option<Time>,
        granted: bool,
    ) -> Built<ClusterClaimStatus> {
        let held = self.member(member)?.1;
        let refusal = self.table.retries.last_error(&grant_subject(&stored.claim.uid));
        let kubeconfig_copy = (stored.claim.is_cross_namespace || member.has_own_namespace)
            .then(|| self.claim(&stored.claim))
            .transpose()?
            .map(|(claim, _)| self.index.kubeconfig_copy(claim, held));
        let access = match (&kubeconfig_copy, refusal) {
            _ if granted => Access::Granted,
            _ if held.kubeconfig.is_none() => Access::NoSecret,
            (_, Some(refusal)) => Access::Refused(refusal),
            // A job goes on with the old copy for the moment that it takes to write the new.
            (Some(kubeconfig_copy), None) if kubeconfig_copy.is_usable => Access::Granted,
            (Some(kubeconfig_copy), None) if kubeconfig_copy.copy.is_none() => {
                Access::Refused("waiting for the member's kubeconfig Secret, to copy it")
            }
            _ => Access::Pending,
        };
        let kubeconfig = held.kubeconfig.clone().and_then(|original| match kubeconfig_copy {
            None => Some(original),
            Some(kubeconfig_copy) => {
                kubeconfig_copy.copy.map(|copy| SecretKeyRef { name: copy.id.name.to_string(), key: original.key })
            }
        });
        let power = self.power_reports.get(stored.claim.uid.as_str()).cloned().unwrap_or_default();
        let ready = match power.wake_failure {
            Some(message) => Condition::new(conditions::READY, false, reasons::WAKE_FAILED, message),
            None => Condition::of_bound_claim(member, access),
        };
        let mut status = ClusterClaimStatus {
            power: power.request.map(|request| crate::api::ClaimPower { request, error: power.refusal }),
            member: Some(member.name.clone()),
            member_namespace: held.own_namespace.as_deref().map(Into::into),
            token: token.map(Into::into),
            version: member.version.as_ref().map(ToString::to_string),
            kubeconfig_secret_ref: kubeconfig,
            expires_at: expires.map(to_api_time),
            ..self.claim_status(stored, ClaimPhase::Bound, &ready)
        };
        let stale = self.stale_condition(stored, member);
        status.conditions.extend(stale.map(|new| timed(&new, &stored.status.conditions, stored.generation, self.now)));
        Ok(status)
    }

    /// It tells of the moment of binding, so a later edit of the pool changes no claim.
    fn stale_condition(&self, stored: &ClaimRecord, member: &Member) -> Option<Condition> {
        let message = if stored.claim.in_status.is_some() {
            stored.status.staleness()?.to_owned()
        } else {
            let staleness = Staleness::of(self.policy, member, self.monotonic_now)?;
            format!("{} was stale when this claim got it: {staleness}", member.name)
        };
        Some(Condition::new(conditions::MEMBER_STALE, true, reasons::STALE, message))
    }

    fn pending_status(&self, stored: &ClaimRecord, wait: Wait, place: usize) -> ClusterClaimStatus {
        let message = match (wait, &stored.pool) {
            (Wait::ClaimInvalid, _) => format!("{wait}: {}", stored.claim.problem.as_deref().unwrap_or_default()),
            (Wait::NoSuchPool, pool) => {
                let wanted = match pool {
                    Some(pool) if stored.selector.is_none() => format!("named {pool}"),
                    _ => "that matches the selector".into(),
                };
                match &stored.pool_namespace {
                    Some(pools) => format!(
                        "namespace {pools} has no pool {wanted}, or its claimsFrom does not admit this namespace, which the claim is in"
                    ),
                    None => format!("{wait}: namespace {} has none {wanted}", self.scope.namespace()),
                }
            }
            (Wait::MaxClaimsReached, _) => match self.limits(stored).and_then(|limits| limits.max_claims) {
                Some(0) => format!("{wait}, which is 0"),
                Some(most) => format!("{wait} of {most}, so this claim waits for another to end"),
                None => wait.to_string(),
            },
            _ => wait.to_string(),
        };
        let own_error = self.table.retries.last_error(&Subject::new(
            Source::Claims,
            stored.claim.name.as_str(),
            Intent::Write(Write::Bind),
        ));
        let cause = self.causes.iter().find(|(caused, _)| *caused == wait).map(|(_, cause)| cause.as_str());
        let cause = own_error.or(cause).map(|cause| format!(": {cause}")).unwrap_or_default();
        let queue = match wait {
            // The queue does not move.
            Wait::NoSuchPool | Wait::PoolDeleting | Wait::PoolInvalid | Wait::PoolSuspended => String::new(),
            _ if place == 0 => String::new(),
            _ if place > LAST_EXACT_PLACE => format!("; this claim is beyond place {LAST_EXACT_PLACE} in the queue"),
            _ => format!("; this claim is at place {place} in the queue"),
        };
        let message = format!("{message}{cause}{queue}");
        self.claim_status(
            stored,
            ClaimPhase::Pending,
            &Condition::new(conditions::READY, false, wait.as_str(), message),
        )
    }

    /// A lost claim keeps the member that it was shown, so that it is never shown another.
    fn lost_status(&self, stored: &ClaimRecord, named: &str, expires: Option<Time>) -> ClusterClaimStatus {
        let name: String = named.chars().take(253).collect();
        let message =
            format!("{name} is gone, or no longer belongs to this claim; make a new claim to get another cluster");
        let ready = Condition::new(conditions::READY, false, reasons::MEMBER_LOST, message);
        ClusterClaimStatus {
            member: stored.claim.in_status.as_ref().map(|shown| shown.member.clone()),
            token: stored.claim.in_status.as_ref().and_then(|shown| shown.token.clone()),
            member_namespace: stored.status.member_namespace.clone(),
            version: stored.status.version.clone(),
            expires_at: expires.map(to_api_time),
            ..self.claim_status(stored, ClaimPhase::Lost, &ready)
        }
    }
}
