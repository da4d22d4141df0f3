//! What has gone wrong for one pool, and when to try again. A restart forgets it, and finds out anew.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use clusterpool_core::{Refusal, Time};

use super::task::{Purpose, Subject};
use crate::{cache::Source, engine::request::RequestError, k8s::Id};

#[derive(Debug, Clone, Default, Hash)]
pub(super) struct Retries {
    /// Objects whose state is unknown after a failed write. The pool plans nothing until each has been read.
    pub unconfirmed: BTreeMap<(Source, Id), UnconfirmedWrite>,
    /// Names of creates that may yet take effect. They are used first, so that a late one collides.
    pub unsettled_names: Vec<String>,
    pub refusal: Option<Refusal>,
    refusals_in_a_row: u32,
    by_subject: BTreeMap<Subject, Retry>,
}

/// A write that may have worked, and is counted if the read shows that it did.
#[derive(Debug, Clone, Hash)]
pub(super) struct UnconfirmedWrite {
    pub purpose: Option<Purpose>,
    pub uid: Option<Box<str>>,
}

#[derive(Debug, Clone, Hash)]
struct Retry {
    failures: u32,
    at: Time,
    message: String,
}

fn doubled(milliseconds: i64, times: u32, longest: TimeDelta) -> TimeDelta {
    TimeDelta::milliseconds(milliseconds << times.min(20)).min(longest)
}

impl Retries {
    pub fn fail(&mut self, subject: Subject, error: &RequestError, now: Time) {
        let failures = self.by_subject.get(&subject).map_or(0, |retry| retry.failures);
        // A first conflict only means that someone else wrote. The read that follows settles it.
        let is_routine = failures == 0 && error.shows_stale_view();
        let delay = if is_routine { TimeDelta::zero() } else { doubled(50, failures, TimeDelta::seconds(30)) };
        let retry = Retry { failures: failures.saturating_add(1), at: now + delay, message: error.message.clone() };
        self.by_subject.insert(subject, retry);
    }

    pub fn succeed(&mut self, subject: &Subject) {
        self.by_subject.remove(subject);
    }

    pub fn allows(&self, subject: &Subject, now: Time) -> bool {
        self.by_subject.get(subject).is_none_or(|retry| retry.at <= now)
    }

    pub fn last_error(&self, subject: &Subject) -> Option<&str> {
        self.by_subject.get(subject).map(|retry| retry.message.as_str())
    }

    /// Forgets subjects that were not tried again, and returns when the next retry is due.
    pub fn next_retry(&mut self, now: Time) -> Option<Time> {
        self.by_subject.retain(|_, retry| now < retry.at + TimeDelta::minutes(2));
        self.by_subject.values().map(|retry| retry.at).filter(|at| *at > now).min()
    }

    /// `sees_quota` says whether a watch will tell when quota frees. If so, polling can be rare.
    pub fn refuse(&mut self, error: &RequestError, slot: Option<String>, sees_quota: bool, now: Time) {
        let mut refusal = Refusal::new(&error.message, now);
        let earlier = self.refusal.take();
        if earlier.is_none() {
            // A definite no is worth a longer wait than a hiccup.
            self.refusals_in_a_row = if error.may_have_worked() || error.shows_stale_view() { 0 } else { 2 };
        }
        let longest = TimeDelta::minutes(if refusal.throttle.is_some() && sees_quota { 5 } else { 1 });
        // Creates that were sent together are one refusal.
        refusal.retry_at = earlier.as_ref().map(|it| it.retry_at).filter(|at| *at > now).unwrap_or_else(|| {
            self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
            now + doubled(125, self.refusals_in_a_row, longest)
        });
        refusal.slots = earlier.map(|earlier| earlier.slots).unwrap_or_default();
        // A create that may have worked is tried again on its own slot, where it would collide.
        if let Some(slot) = slot.filter(|_| refusal.throttle.is_none() && !error.may_have_worked()) {
            refusal.slots.retain(|other| *other != slot);
            refusal.slots.push(slot);
        }
        self.refusal = Some(refusal);
    }

    /// Returns whether the pool was waiting for this.
    pub fn quota_freed(&mut self, now: Time) -> bool {
        let Some(refusal) = self.refusal.as_mut().filter(|refusal| refusal.throttle.is_some()) else { return false };
        // The API server's own view of the quota may lag ours, so the next tries come quickly too.
        (refusal.retry_at, self.refusals_in_a_row) = (now, 0);
        true
    }
}
