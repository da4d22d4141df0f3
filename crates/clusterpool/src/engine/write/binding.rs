//! The three writes of a binding: mark the member, commit the claim, show the result.

use std::sync::Arc;

use clusterpool_core::{Binding, Claim, Mark, Member, Write};
use serde_json::Value;

use super::{Built, Skip, Writer, claim_status::show};
use crate::{
    MemberContext,
    bodies::{self, timestamp},
    cache::{Record, Source},
    engine::{
        request::{Request, Verb},
        task::{Intent, Lane, Purpose, Subject, Task},
    },
    k8s::Key,
};

impl Writer<'_> {
    pub(super) fn bind(&self, member: &Member, claim: &Claim) -> Built {
        let ((member_record, built), (claim_record, stored)) = (self.member(member)?, self.claim(claim)?);
        let mut binding = Binding::new(self.policy, member, claim, self.now);
        // The member's first UID, by which a claim can name it even if its mark is stripped.
        if member.mark.as_ref().is_none_or(|mark| mark.token.is_none()) {
            binding.token = member_record.uid.to_string();
        }
        let own_patch = if member.mark.is_none() && claim.shown.is_none() {
            let context = MemberContext::of(self.scope.namespace(), self.pool_name()?, member);
            (self.member_kind()?.bind_patch)(&binding, &context).map_err(Skip::Unbuildable)?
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
        let committed = match claim.shown {
            None => Purpose::Bound {
                member: member_record.id.name.clone(),
                waiting_since: claim.created,
                member_ready_since: built.proven_at,
            },
            Some(_) => Purpose::Routine("RepairBinding"),
        };
        let task = Task::empty(
            Lane::Urgent,
            Subject::new(Source::Claims, claim_record.id.name.clone(), Intent::Write(Write::Bind)),
        )
        .then(self.mark(member, &binding.mark(), own_patch)?, Purpose::Marked)
        .then(Request::on(Source::Claims, claim_record, Verb::Patch(commit)), committed);
        if claim.shown.is_some() {
            return Ok(task);
        }
        let expires = self.policy.expiry(claim, binding.bound_at);
        let status = self.bound_status(stored, member, Some(&binding.token), expires, !claim.has_subjects)?;
        Ok(task.then(show(claim_record, &status)?, Purpose::Routine("Show")))
    }

    pub(super) fn restore(&self, member: &Member, claim: &Claim) -> Built {
        let mut mark = member.mark.as_deref().cloned().ok_or_else(|| Skip::missing("the mark"))?;
        mark.claim_uid.clone_from(&claim.uid);
        let request = self.mark(member, &mark, None)?;
        let task = Task::new(Lane::Urgent, request, Purpose::Routine("Restore")).about(Intent::Write(Write::Update));
        // A lagging watch may show a claim that has since been replaced.
        Ok(self.if_unchanged(task, Source::Claims, &claim.name))
    }

    fn mark(&self, member: &Member, mark: &Mark, own_patch: Option<Value>) -> Built<Request> {
        let patch = bodies::mark(self.config, mark, &self.member(member)?.0.uid, own_patch);
        self.on_member(member, Verb::Patch(patch.map_err(Skip::Unbuildable)?))
    }

    /// Gives selector claims to pools.
    pub fn moves(&self, moves: Vec<(&Arc<Record>, Option<String>)>) -> Vec<Task> {
        let task = |(claim, pool): (&Arc<Record>, Option<String>)| {
            let kind = pool.as_ref().map(|_| self.config.pool_kind_name());
            let patch = Verb::Patch(self.annotate([(Key::POOL, pool.as_deref()), (Key::POOL_KIND, kind)]));
            Task::new(Lane::Urgent, Request::on(Source::Claims, claim, patch), Purpose::Routine("ChoosePool"))
        };
        moves.into_iter().map(task).collect()
    }
}
