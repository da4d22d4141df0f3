//! Which of one pool's writes have failed, and when to try each again. A restart forgets it, and finds out anew.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use chrono::TimeDelta;
use clusterpool_core::{
    MonotonicTime, State,
    unstable::{Backoff, WorkItem, Write},
};

use super::{
    request::{ErrorKind, Request, RequestError},
    task::{Intent, Subject},
};
use crate::store::{Index, Record, Scope, Source};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const BACKOFF: Backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
/// A claim whose mark failed may do better with the next member, so it waits little.
const BACKOFF_AFTER_A_MARK: Backoff = Backoff::new(FIRST_RETRY, Duration::from_secs(1));
/// A failure that has not been tried again for this long no longer matters.
const FORGET_AFTER: TimeDelta = TimeDelta::minutes(2);
const LONG: TimeDelta = TimeDelta::seconds(3);
/// Conflicts are ordinary, until this many come in a row.
const MOST_CONFLICTS: u32 = 5;
/// The same write this many times in a row means that something undoes it.
const MOST_REPEATS: u32 = 5;

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct Retries {
    by_subject: BTreeMap<Subject, Retry>,
    last_writes: BTreeMap<Subject, LastWrite>,
}

#[derive(Debug, Clone, Hash)]
pub(crate) struct Retry {
    failures: u32,
    pub since: MonotonicTime,
    pub at: MonotonicTime,
    pub error: RequestError,
}

impl Retry {
    /// Whether it is more than someone else having written first.
    pub fn is_trouble(&self, intent: Intent) -> bool {
        // After the read that follows a conflict, a companion's name is known to be taken.
        let conflicts = if intent == Intent::Write(Write::Complete) { 2 } else { MOST_CONFLICTS };
        !self.error.shows_stale_view() || self.failures >= conflicts
    }
}

#[derive(Debug, Clone)]
struct LastWrite {
    digest: u64,
    repeats: u32,
    at: MonotonicTime,
}

/// Only a repeat bears on what is sent, and the exhaustive check must not tell like states apart.
impl Hash for LastWrite {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.repeats.hash(state);
    }
}

impl Retries {
    pub fn fail(&mut self, subject: Subject, error: &RequestError, now: MonotonicTime) {
        self.back_off(BACKOFF, subject, error, now);
    }

    /// The fault may be the member's or the claim's, so both back off.
    pub fn fail_mark(&mut self, member: Subject, claim: Subject, error: &RequestError, now: MonotonicTime) {
        self.back_off(BACKOFF, member, error, now);
        self.back_off(BACKOFF_AFTER_A_MARK, claim, error, now);
    }

    fn back_off(&mut self, backoff: Backoff, subject: Subject, error: &RequestError, now: MonotonicTime) {
        let (failures, since) = self.by_subject.get(&subject).map_or((0, now), |retry| (retry.failures, retry.since));
        // A first conflict only means that someone else wrote. The read that follows settles it.
        let is_routine = failures == 0 && error.shows_stale_view();
        let failures = failures.saturating_add(1);
        let due = if is_routine { now } else { backoff.retry_at(failures, now) };
        let at = due.max(now + error.retry_after);
        self.by_subject.insert(subject, Retry { failures, since, at, error: error.clone() });
    }

    pub fn succeed(&mut self, subject: &Subject) {
        self.by_subject.remove(subject);
    }

    /// Notes the last write of a task that worked. Backs off if it is the same as the ones before.
    pub fn wrote(&mut self, subject: &Subject, request: &Request, now: MonotonicTime) {
        let mut hasher = DefaultHasher::new();
        (&request.verb, &request.uid).hash(&mut hasher);
        let digest = hasher.finish();

        let repeats =
            self.last_writes.remove(subject).filter(|last| last.digest == digest).map_or(1, |last| last.repeats + 1);
        self.last_writes.insert(subject.clone(), LastWrite { digest, repeats, at: now });
        if repeats < MOST_REPEATS {
            self.succeed(subject);
        } else {
            self.fail(
                subject.clone(),
                &RequestError::new(ErrorKind::NotStored, "something keeps undoing the write"),
                now,
            );
        }
    }

    /// The object is gone, and a namesake starts afresh.
    pub fn forget(&mut self, source: &Source, name: &str) {
        let is_about_it = |subject: &Subject| subject.source == *source && *subject.name == *name;
        self.by_subject.retain(|subject, _| !is_about_it(subject) || subject.intent == Intent::Confirm);
    }

    /// An edit may have fixed what was refused.
    pub fn forget_dry_runs(&mut self) {
        self.by_subject.retain(|subject, _| subject.intent != Intent::Write(Write::DryRun));
    }

    pub fn allows(&self, subject: &Subject, now: MonotonicTime) -> bool {
        self.by_subject.get(subject).is_none_or(|retry| retry.at <= now)
    }

    /// The error, unless it is an ordinary conflict.
    pub fn last_error(&self, subject: &Subject) -> Option<&str> {
        self.by_subject
            .get(subject)
            .filter(|retry| retry.is_trouble(subject.intent))
            .map(|retry| retry.error.message.as_str())
    }

    pub fn has_long_failed(&self, subject: &Subject, now: MonotonicTime) -> bool {
        self.by_subject.get(subject).is_some_and(|retry| retry.is_trouble(subject.intent) && now - retry.since >= LONG)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Subject, &Retry)> {
        self.by_subject.iter()
    }

    /// Forgets the failures that were not tried again, or whose objects show that the write is no longer needed.
    pub fn expire(&mut self, index: &Index, scope: &Scope, now: MonotonicTime) {
        self.last_writes.retain(|_, write| now < write.at + LONGEST_RETRY * 2);
        self.by_subject.retain(|subject, retry| {
            // The status of a claim that has moved to another pool, or has gone, is no longer this one's to write.
            let is_filed_here = |claim: &Arc<Record>| claim.scopes().any(|filed| filed == *scope);
            if subject.intent == Intent::ClaimStatus
                && !index.get(&Source::Claims, &scope.claim_id(&subject.name)).is_some_and(is_filed_here)
            {
                return false;
            }
            let is_member = matches!(subject.source, Source::Members(_));
            let record =
                is_member.then(|| index.get(&subject.source, &index.member_id(scope, &subject.name))).flatten();
            now < retry.at + FORGET_AFTER && !record.is_some_and(|record| is_achieved(subject.intent, record))
        });
    }

    /// Forgets the failures that are due, but that a whole pass has no task for. Returns whether there were any.
    ///
    /// Those that `plan` passes over on purpose stay, or it would stop passing over them.
    pub fn forget_unwanted(
        &mut self,
        is_wanted: impl Fn(&Subject) -> bool,
        is_bound: impl Fn(&str) -> bool,
        now: MonotonicTime,
    ) -> bool {
        let before = self.by_subject.len();
        self.by_subject.retain(|subject, retry| {
            let is_always_tried = matches!(
                subject.intent,
                Intent::Write(Write::Update | Write::DryRun | Write::Other)
                    | Intent::ClaimStatus
                    | Intent::Finalizer
                    | Intent::ShownElsewhere
            ) || (subject.intent == Intent::Write(Write::Bind) && is_bound(&subject.name));
            !is_always_tried || now < retry.at || retry.error.kind == ErrorKind::NotStored || is_wanted(subject)
        });
        self.by_subject.len() < before
    }

    /// When a retry is next due, or is to be forgotten.
    pub fn next_change(&self, now: MonotonicTime) -> Option<MonotonicTime> {
        self.by_subject.values().map(|retry| if retry.at > now { retry.at } else { retry.at + FORGET_AFTER }).min()
    }
}

fn is_achieved(intent: Intent, record: &Record) -> bool {
    let member = record.as_member().map(|stored| &stored.member);
    match intent {
        Intent::Write(Write::Complete) => record.as_member().is_some_and(|stored| {
            !stored.member.is_incomplete()
                && !stored.member.work_left.iter().any(|item| matches!(item, WorkItem::Make(_)))
        }),
        Intent::Write(Write::Delete) => member.is_some_and(|member| member.state == State::Deleting),
        Intent::Write(Write::Mark) => member
            .and_then(|member| member.mark.as_ref())
            .is_some_and(|mark| !mark.claim.is_empty() && !mark.claim_uid.is_empty()),
        _ => false,
    }
}
