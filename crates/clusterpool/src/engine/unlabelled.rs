//! A member that loses its pool label drops out of the watch just as a deleted one does. The live read that comes
//! before a claim is called lost, or a companion or namespace is deleted, tells the two apart.

use serde_json::json;

use super::{state::Engine, verify::Exchange};
use crate::{
    k8s::{Key, Raw},
    requests::{
        request::{Request, RequestError, Verb},
        task::{Purpose, TaskStep},
    },
    store::{Scope, Source},
};

impl Engine {
    /// If the read found a member without its label, replaces what the task would have done to a member that is gone.
    /// Returns whether it did.
    pub(super) fn handle_unlabelled(&self, exchange: &mut Exchange<'_>, found: &Raw) -> Result<bool, RequestError> {
        let (read, domain) = (&exchange.step.request, &self.reader.config.domain);
        let Some(pool) = exchange.scope.pool() else { return Ok(false) };
        let label = |key| domain.find(found.meta.labels.as_ref(), key).filter(|value| !value.is_empty());
        let annotation = |key| domain.find(found.meta.annotations.as_ref(), key);
        let is_check_for_absence =
            matches!((&read.source, &read.verb), (Source::Members(_), Verb::Get)) && exchange.step.expect.is_some();
        // A member in its own namespace also needs the annotation that says where its pool is.
        let apart = (read.id.namespace != pool.namespace).then_some(&*pool.namespace);
        let is_labelled = label(Key::POOL).is_some() && (apart.is_none() || annotation(Key::POOL_NAMESPACE).is_some());
        if !is_check_for_absence || is_labelled {
            return Ok(false);
        }

        let next = exchange.task.next_request();
        let companion = next.and_then(|next| self.index.get(&next.source, &next.id)).filter(|record| {
            let key = record.as_companion().and_then(|stored| stored.companion.key.as_deref());
            record.as_member_namespace().is_some() || (key.is_some() && key == annotation(Key::COMPANION_KEY))
        });
        let claim = annotation(Key::CLAIM_REF).or(annotation(Key::CLAIM));
        let holder = claim.and_then(|claim| self.holder_uid(exchange.scope, claim, found));

        let (request, reason) = if holder.is_some() || (claim.is_some() && companion.is_some()) {
            let mut patch = json!({});
            let labels = [(Key::POOL, Some(&*pool.name)), (Key::CLAIM_UID, label(Key::CLAIM_UID).or(holder))];
            domain.stamp(&mut patch, "labels", labels);
            domain.stamp(&mut patch, "annotations", [(Key::POOL_NAMESPACE, apart)]);
            let request = Request {
                uid: found.meta.uid.as_deref().map(Into::into),
                resource_version: found.meta.resource_version.as_deref().map(Into::into),
                ..Request::new(read.source.clone(), read.id.clone(), Verb::Patch(patch))
            };
            (request, "RestoreLabel")
        } else if let Some((companion, next)) = companion.zip(next) {
            // Someone took this unclaimed member out of the pool. Its companions and its namespace go with it.
            let patch = json!({"metadata": {"labels": domain.entries([(Key::MADE_FOR, None)])}});
            (Request::on(next.source.clone(), companion, Verb::Patch(patch)), "LeaveWithMember")
        } else {
            return Ok(false);
        };
        if self.index.pool(pool).is_some_and(|pool| pool.suspended) {
            let message = format!(
                "{} has lost its pool label, which can't be put back while the pool is suspended",
                read.id.name
            );
            return Err(RequestError::not_sent(message));
        }
        exchange.task.steps = [TaskStep { request, purpose: Purpose::Routine(reason), expect: None }].into();
        Ok(true)
    }

    /// The UID of the claim that the member is marked for, if that is one of this pool's and names the member in turn.
    fn holder_uid(&self, pool: &Scope, claim: &str, member: &Raw) -> Option<&str> {
        let record = self.index.get(&Source::Claims, &pool.claim_id(claim))?;
        let pairing = record.as_claim()?.claim.pairing()?;
        let token = self.reader.config.domain.find(member.meta.annotations.as_ref(), Key::TOKEN)?;
        let names_member =
            member.meta.name.as_ref() == Some(&pairing.member) && pairing.token.as_deref() == Some(token);
        (record.scope == *pool && names_member).then_some(&record.uid)
    }
}
