//! The three writes of a binding: mark the member, commit the claim, show the result.

use clusterpool_core::{Binding, Claim, Mark, Member, unstable::Write};
use serde_json::{Value, json};

use super::{
    Built, Skip, Writer,
    claim_status::show,
    member_body::{mark_patch, timestamp},
};
use crate::{
    MemberContext,
    k8s::Key,
    requests::{
        request::{Request, Verb},
        task::{Holder, Intent, Priority, Purpose, Subject, Task},
    },
    spec::Compiled,
    store::{ClaimRecord, MemberRecord, Source},
};

impl Writer<'_> {
    pub(super) fn bind(&self, member: &Member, claim: &Claim) -> Built {
        let ((member_record, built), (claim_record, stored)) = (self.member(member)?, self.claim(claim)?);
        let mut binding = Binding::new(self.policy, member, claim, self.now);
        // The member's first UID, by which a claim can name it even if its mark is stripped.
        if member.mark.as_ref().is_none_or(|mark| mark.token.is_none()) {
            let shown = claim.in_status.as_ref().and_then(|shown| shown.token.as_deref());
            let uid_before_restore = built.member.origin.earlier_uid().filter(|uid| Some(*uid) == shown);
            uid_before_restore.unwrap_or(&member_record.uid).clone_into(&mut binding.token);
        }
        let own_patch = if member.mark.is_none() && claim.in_status.is_none() {
            let context = MemberContext::of(&member_record.id.namespace, self.pool_name()?, member);
            let own = (self.member_kind()?.bind_patch)(&binding, &context).map_err(Skip::Unbuildable)?;
            self.with_claim_labels(own, built, stored)
        } else {
            None
        };

        let commit = self.annotate([
            (Key::MEMBER, Some(member.name.as_str())),
            (Key::TOKEN, Some(&binding.token)),
            (Key::BOUND_AT, Some(&timestamp(binding.bound_at))),
            (Key::POOL, stored.selector.is_some().then_some(self.pool_name()?)),
            (Key::POOL_KIND, Some(self.config.pool_kind_name())),
        ]);
        let committed = match claim.in_status {
            None => Purpose::Bound {
                holder: Some(Holder { claim: claim_record.id.clone(), job: stored.job.clone() }),
                member: member_record.id.name.clone(),
                waiting_since: claim.created,
                member_ready_since: member.proven_at.map(|time| time + (self.now - self.monotonic_now)),
            },
            Some(_) => Purpose::Routine("RepairBinding"),
        };
        let mut mark = binding.mark();
        mark.job.clone_from(member.mark.as_ref().map_or(&stored.job, |earlier| &earlier.job));
        (mark.is_cross_namespace, mark.deadline) =
            (claim.is_cross_namespace, member.mark.as_ref().and_then(|mark| mark.deadline));
        let task = Task::empty(
            Priority::Urgent,
            Subject::new(Source::Claims, claim.name.as_str(), Intent::Write(Write::Bind)),
        )
        .then(self.mark(member, mark, own_patch)?, Purpose::Marked)
        .then(Request::on(Source::Claims, claim_record, Verb::Patch(commit)), committed);
        if claim.is_cross_namespace || member.has_own_namespace {
            // The next plan shows the member, and with it whether the copy was made.
            return self.copy(task, claim_record, built);
        }
        if claim.in_status.is_some() {
            return Ok(task);
        }
        let expires = self.policy.expiry(claim, binding.bound_at);
        let status = self.bound_status(stored, member, Some(&binding.token), expires, !claim.has_subjects)?;
        Ok(task.then(show(claim_record, &status)?, Purpose::Routine("Show")))
    }

    pub(super) fn restore(&self, member: &Member, claim: &Claim) -> Built {
        let task = self.mark_again(member, Some(&claim.uid), "Restore")?;
        // A lagging watch may show a claim that has since been replaced.
        Ok(self.if_unchanged(task, Source::Claims, &claim.name))
    }

    pub(super) fn set_deadline(&self, member: &Member) -> Built {
        self.mark_again(member, None, "SetDeadline")
    }

    /// Writes the member's mark with its present UID and deadline, and for another claim if one is given.
    fn mark_again(&self, member: &Member, claim_uid: Option<&str>, reason: &'static str) -> Built {
        let mut mark = member.mark.as_deref().cloned().ok_or_else(|| Skip::missing("the mark"))?;
        if let Some(claim_uid) = claim_uid {
            claim_uid.clone_into(&mut mark.claim_uid);
        }
        let request = self.mark(member, mark, None)?;
        Ok(Task::new(Priority::Urgent, request, Purpose::Routine(reason)).about(Intent::Write(Write::Update)))
    }

    fn mark(&self, member: &Member, mut mark: Mark, own_patch: Option<Value>) -> Built<Request> {
        mark.deadline = self.policy.deadline(&mark, self.now).filter(|_| mark.is_cross_namespace);
        let patch = mark_patch(self.config, &mark, &self.member(member)?.0.uid, own_patch);
        self.on_member(member, Verb::Patch(patch.map_err(Skip::Unbuildable)?))
    }

    /// Adds the claim's labels that the pool asks for, but none that is ours, the template's, the member's or the kind's.
    fn with_claim_labels(&self, mut patch: Option<Value>, member: &MemberRecord, claim: &ClaimRecord) -> Option<Value> {
        let Ok(Compiled { spec, .. }) = self.compiled() else { return patch };
        let is_free = |key: &&String| {
            !self.config.domain.owns(key)
                && spec.template["metadata"]["labels"][key].is_null()
                && member.label_keys.as_ref().is_none_or(|keys| !keys.contains(*key))
        };
        for (key, value) in spec.claim_labels.iter().filter(is_free).filter_map(|key| claim.labels.get_key_value(key)) {
            // A kind's patch of another shape is refused with the mark.
            let metadata = patch
                .get_or_insert_with(|| json!({}))
                .as_object_mut()
                .map(|it| it.entry("metadata").or_insert(json!({})));
            let labels = metadata.and_then(Value::as_object_mut).map(|it| it.entry("labels").or_insert(json!({})));
            if let Some(labels) = labels.and_then(Value::as_object_mut) {
                labels.entry(key).or_insert(value.as_str().into());
            }
        }
        patch
    }

    /// Gives a selector claim to a pool, or to none.
    pub fn give_to_pool(&self, claim: &Claim, pool: Option<&str>) -> Built {
        let kind = pool.map(|_| self.config.pool_kind_name());
        let patch = Verb::Patch(self.annotate([(Key::POOL, pool), (Key::POOL_KIND, kind)]));
        let request = Request::on(Source::Claims, self.claim(claim)?.0, patch);
        let task = Task::new(Priority::Urgent, request, Purpose::Routine("ChoosePool"));
        Ok(task.about(Intent::Write(Write::Bind)).named(&claim.name))
    }
}
