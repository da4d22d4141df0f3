//! What has gone wrong for one pool, and when to try again. A restart forgets it, and finds out anew.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use clusterpool_core::{Refusal, State, Time};

use super::{
    request::{Request, RequestError, Verb},
    task::{Intent, Lane, Purpose, Subject, Task},
};
use crate::{
    cache::{Record, Source},
    k8s::Id,
};

const FIRST_RETRY: TimeDelta = TimeDelta::milliseconds(50);
const LONGEST_RETRY: TimeDelta = TimeDelta::seconds(30);
/// A failure that has not been tried again for this long no longer matters.
const FORGET_AFTER: TimeDelta = TimeDelta::minutes(2);
const FIRST_CREATE_RETRY: TimeDelta = TimeDelta::milliseconds(125);
const LONGEST_CREATE_RETRY: TimeDelta = TimeDelta::minutes(1);
/// A watch will tell when quota frees, so polling can be rare.
const LONGEST_QUOTA_RETRY: TimeDelta = TimeDelta::minutes(5);
/// A definite no is worth a longer wait than a hiccup, so it counts as this many refusals more.
const HEAD_START_OF_A_DEFINITE_NO: u32 = 2;

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct Retries {
    /// Objects whose state is unknown after a failed write. The pool plans nothing until each has been read.
    unconfirmed: BTreeMap<(Source, Id), UnconfirmedWrite>,
    /// Names of creates that may yet take effect. They are used first, so that a late one collides.
    unsettled_names: Vec<String>,
    refusal: Option<Refusal>,
    refusals_in_a_row: u32,
    by_subject: BTreeMap<Subject, Retry>,
}

/// A write that may have worked, and is counted if the read shows that it did.
#[derive(Debug, Clone, Hash)]
pub(super) struct UnconfirmedWrite {
    purpose: Option<Purpose>,
    uid: Option<Box<str>>,
}

impl UnconfirmedWrite {
    /// The purpose, if the object now shows that it was achieved.
    pub fn settle(self, record: Option<&Record>) -> Option<Purpose> {
        let same = record.filter(|record| self.uid.as_ref().is_none_or(|uid| *uid == record.uid));
        self.purpose.filter(|purpose| match purpose {
            Purpose::Created => same.is_some(),
            Purpose::Deleted(_) => {
                same.and_then(Record::as_member).is_none_or(|stored| stored.member.state == State::Deleting)
            }
            Purpose::Bound { .. } => same.and_then(Record::as_claim).is_some_and(|stored| stored.claim.named.is_some()),
            _ => false,
        })
    }
}

#[derive(Debug, Clone, Hash)]
struct Retry {
    failures: u32,
    at: Time,
    message: String,
}

fn doubled(first: TimeDelta, times: u32, longest: TimeDelta) -> TimeDelta {
    (first * (1 << times.min(20))).min(longest)
}

impl Retries {
    pub fn fail(&mut self, subject: Subject, error: &RequestError, now: Time) {
        let failures = self.by_subject.get(&subject).map_or(0, |retry| retry.failures);
        // A first conflict only means that someone else wrote. The read that follows settles it.
        let is_routine = failures == 0 && error.shows_stale_view();
        let delay = if is_routine { TimeDelta::zero() } else { doubled(FIRST_RETRY, failures, LONGEST_RETRY) };
        let retry = Retry { failures: failures.saturating_add(1), at: now + delay, message: error.message.clone() };
        self.by_subject.insert(subject, retry);
    }

    pub fn succeed(&mut self, task: &Task, now: Time) {
        self.by_subject.remove(&task.subject);
        // A success says nothing about creates that were refused after it was sent.
        if matches!(task.lane, Lane::Creation { .. }) {
            self.refusal.take_if(|refusal| refusal.retry_at <= now);
        }
    }

    pub fn allows(&self, subject: &Subject, now: Time) -> bool {
        self.by_subject.get(subject).is_none_or(|retry| retry.at <= now)
    }

    pub fn last_error(&self, subject: &Subject) -> Option<&str> {
        self.by_subject.get(subject).map(|retry| retry.message.as_str())
    }

    /// Forgets subjects that were not tried again, and returns when the next retry is due.
    pub fn next_retry(&mut self, now: Time) -> Option<Time> {
        self.by_subject.retain(|_, retry| now < retry.at + FORGET_AFTER);
        self.by_subject.values().map(|retry| retry.at).filter(|at| *at > now).min()
    }

    pub fn leave_unconfirmed(&mut self, request: &Request, purpose: Option<Purpose>) {
        let write = UnconfirmedWrite { purpose, uid: request.uid.clone() };
        self.unconfirmed.insert((request.source.clone(), request.id.clone()), write);
    }

    pub fn take_unconfirmed(&mut self, request: &Request) -> Option<UnconfirmedWrite> {
        self.unconfirmed.remove(&(request.source.clone(), request.id.clone()))
    }

    /// The reads that are due, if any write is unconfirmed.
    pub fn confirming_reads(&self, now: Time) -> Option<Vec<Task>> {
        let read = |(source, id): &(Source, Id)| {
            let request = Request::new(source.clone(), id.clone(), Verb::Get);
            let subject = Subject { intent: Intent::Confirm, ..Subject::of(&request) };
            Task::empty(Lane::Urgent, subject).then(request, Purpose::Routine("SettleDoubt"))
        };
        let reads = self.unconfirmed.keys().map(read).filter(|task| self.allows(&task.subject, now));
        (!self.unconfirmed.is_empty()).then(|| reads.collect())
    }

    pub fn unsettled_names(&self) -> &[String] {
        &self.unsettled_names
    }

    pub fn unsettle_name(&mut self, name: &str) {
        self.settle_name(name);
        self.unsettled_names.push(name.to_owned());
    }

    pub fn settle_name(&mut self, name: &str) {
        self.unsettled_names.retain(|unsettled| unsettled != name);
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    pub fn drop_refusal(&mut self) {
        self.refusal = None;
    }

    /// Notes that a create failed. `sees_quota` says whether a watch will tell when quota frees.
    pub fn refuse(&mut self, error: &RequestError, slot: Option<String>, sees_quota: bool, now: Time) -> Refusal {
        let mut refusal = Refusal::new(&error.message, now);
        let earlier = self.refusal.take();
        if earlier.is_none() {
            let is_hiccup = error.may_have_worked() || error.shows_stale_view();
            self.refusals_in_a_row = if is_hiccup { 0 } else { HEAD_START_OF_A_DEFINITE_NO };
        }
        let longest = if refusal.throttle.is_some() && sees_quota { LONGEST_QUOTA_RETRY } else { LONGEST_CREATE_RETRY };
        // Creates that were sent together are one refusal.
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.retry_at > now) {
            refusal.retry_at = earlier.retry_at;
        } else {
            self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
            refusal.retry_at = now + doubled(FIRST_CREATE_RETRY, self.refusals_in_a_row, longest);
        }
        refusal.slots = earlier.map(|earlier| earlier.slots).unwrap_or_default();
        // A create that may have worked is tried again on its own slot, where it would collide.
        if let Some(slot) = slot.filter(|_| refusal.throttle.is_none() && !error.may_have_worked()) {
            refusal.slots.retain(|other| *other != slot);
            refusal.slots.push(slot);
        }
        self.refusal.insert(refusal).clone()
    }

    /// Returns whether the pool was waiting for this.
    pub fn quota_freed(&mut self, now: Time) -> bool {
        let Some(refusal) = self.refusal.as_mut().filter(|refusal| refusal.throttle.is_some()) else { return false };
        // The API server's own view of the quota may lag ours, so the next tries come quickly too.
        (refusal.retry_at, self.refusals_in_a_row) = (now, 0);
        true
    }
}
