//! The three writes of a binding: mark the member, commit the claim, show the result.

use std::sync::Arc;

use chrono::SecondsFormat;
use clusterpool_core::{Claim, Member, Time, Write};

use super::{Built, Skip, Writer, claim_status::show};
use crate::{
    cache::{Record, Source},
    engine::{
        request::{Request, Verb},
        task::{Intent, Lane, Purpose, Subject, Task},
    },
    k8s::Key,
};

fn timestamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

impl Writer<'_> {
    pub(super) fn bind(&self, member: &Member, claim: &Claim) -> Built {
        let (member_record, (claim_record, stored)) = (self.member(member)?.0, self.claim(claim)?);
        let mark = member.mark.as_deref();
        let token = mark.and_then(|mark| mark.token.as_deref()).unwrap_or(&member_record.uid);
        // A lifetime begins anew only if the claim has never been shown its member.
        let bound_at = mark.map_or(claim.bound_at, |mark| mark.bound_at).filter(|_| claim.shown.is_some());
        let bound_at = bound_at.unwrap_or_else(|| chrono::SubsecRound::trunc_subsecs(self.now, 3));

        let commit = self.annotate([
            (Key::MEMBER, Some(member.name.as_str())),
            (Key::TOKEN, Some(token)),
            (Key::BOUND_AT, Some(&timestamp(bound_at))),
            (Key::POOL, stored.selector.is_some().then_some(self.pool_name()?)),
        ]);
        let committed = match claim.shown {
            None => Purpose::Bound { member: member_record.id.name.clone(), waiting_since: claim.created },
            Some(_) => Purpose::Routine("RepairBinding"),
        };
        let task = Task::empty(
            Lane::Urgent,
            Subject::new(Source::Claims, claim_record.id.name.clone(), Intent::Write(Write::Bind)),
        )
        .then(self.mark(member, claim, token, Some(bound_at))?, Purpose::Marked)
        .then(Request::on(Source::Claims, claim_record, Verb::Patch(commit)), committed);
        if claim.shown.is_some() {
            return Ok(task);
        }
        let expires = self.policy.expiry(claim, bound_at);
        let status = self.bound_status(stored, member, Some(token), expires, !claim.has_subjects)?;
        Ok(task.then(show(claim_record, &status)?, Purpose::Routine("Show")))
    }

    pub(super) fn restore(&self, member: &Member, claim: &Claim) -> Built {
        let mark = member.mark.as_ref().ok_or_else(|| Skip::missing("the mark"))?;
        let token = mark.token.as_ref().ok_or_else(|| Skip::missing("the token"))?;
        let request = self.mark(member, claim, token, mark.bound_at)?;
        let task = Task::new(Lane::Urgent, request, Purpose::Routine("Restore")).about(Intent::Write(Write::Update));
        // A lagging watch may show a claim that has since been replaced.
        Ok(self.if_unchanged(task, Source::Claims, &claim.name))
    }

    fn mark(&self, member: &Member, claim: &Claim, token: &str, bound_at: Option<Time>) -> Built<Request> {
        let mut patch = self.annotate([
            (Key::CLAIM, Some(claim.name.as_str())),
            (Key::MEMBER_UID, Some(&self.member(member)?.0.uid)),
            (Key::TOKEN, Some(token)),
            (Key::BOUND_AT, bound_at.map(timestamp).as_deref()),
        ]);
        self.stamp(&mut patch, "labels", [(Key::CLAIM_UID, Some(claim.uid.as_str()))]);
        self.on_member(member, Verb::Patch(patch))
    }

    /// Gives selector claims to pools.
    pub fn moves(&self, moves: Vec<(&Arc<Record>, Option<String>)>) -> Vec<Task> {
        let task = |(claim, pool): (&Arc<Record>, Option<String>)| {
            let patch = Verb::Patch(self.annotate([(Key::POOL, pool.as_deref())]));
            Task::new(Lane::Urgent, Request::on(Source::Claims, claim, patch), Purpose::Routine("ChoosePool"))
        };
        moves.into_iter().map(task).collect()
    }
}
