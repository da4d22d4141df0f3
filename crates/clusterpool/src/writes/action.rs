//! Turns each [`Action`] into a task.

use clusterpool_core::{Action, Claim, ExpireReason};

use super::{Built, Skip, Writer};
use crate::{
    requests::{
        request::{Request, Verb},
        task::{Priority, Purpose, Task},
    },
    store::Source,
};

impl Writer<'_> {
    pub fn task_for(&mut self, action: &Action<'_>) -> Built {
        let claim_named =
            |name: &str| Some(&self.index.get(&Source::Claims, &self.scope.claim_id(name))?.as_claim()?.claim);
        if let Some(veto) = action.veto(claim_named) {
            return Err(Skip::Waiting(veto.to_string()));
        }
        match action {
            Action::Bind { member, claim } => self.bind(member, claim),
            Action::Restore { member, claim } => self.restore(member, claim),
            Action::SetDeadline { member } => self.set_deadline(member),
            Action::Grant { member, claim } => self.grant(member, claim),
            Action::CopyKubeconfig { member, claim } => self.copy_kubeconfig(member, claim),
            Action::Revoke { grant } => self.revoke(grant),
            Action::Expire { claim, reason } => self.expire(claim, *reason),
            Action::Create { slot } => self.create(slot.as_deref(), None),
            Action::CreateLastGood { slot } => {
                let last_good = self.last_good.ok_or_else(|| Skip::missing("the last good spec"))?;
                self.create(slot.as_deref(), Some(last_good))
            }
            Action::DryRun { slot } => self.dry_run(slot.as_deref()),
            Action::Complete { member } => self.complete(member),
            Action::Delete { member, reason, keep, cause } => self.delete(member, *reason, keep, cause.clone()),
            Action::CreateLateCompanions { member, places } => self.create_late_companions(member, places),
            Action::RecordProgress { member, left } => self.record_progress(member, left),
            Action::RecordReady { member } => self.record_ready(member),
            // It is no request to the management cluster.
            Action::Probe { .. } => Err(Skip::Done),
            Action::Hibernate { member } => self.set_power(member, false),
            Action::Resume { member } => self.set_power(member, true),
            Action::SetClaimedPower { member, power, request, .. } => self.set_claimed_power(member, *power, *request),
            Action::UpdateCopies { namespace } => self.update_copies(namespace),
            Action::DeleteNamespace { namespace } => self.delete_namespace(namespace),
            Action::DeleteCompanion { companion } => self.delete_companion(companion),
            Action::RestoreCompanion { companion, member } => self.restore_companion(companion, member),
        }
    }

    fn expire(&self, claim: &Claim, reason: ExpireReason) -> Built {
        let mut request = Request::on(Source::Claims, self.claim(claim)?.0, Verb::Delete);
        // A team could otherwise keep its claim for ever, by writing to it faster than we can delete it.
        let is_final = reason == ExpireReason::Maximum;
        if is_final {
            request.resource_version = None;
        }
        let task = Task::new(Priority::Urgent, request, Purpose::Expired(reason)).named(&claim.name);
        if claim.renewal.is_none() || is_final {
            return Ok(task);
        }
        // The read finds out whether the API has been away, before a delete can be queued behind the outage.
        Ok(self.if_unchanged(task, Source::Claims, &claim.name))
    }
}
