//! A few requests that are sent in order, and stop at the first that fails.

use std::{collections::VecDeque, sync::Arc};

use clusterpool_core::{DeleteReason, ExpireReason, Time};

use crate::{
    cache::{Record, Source},
    engine::request::{ErrorKind, Request, RequestError, Verb},
    k8s::Id,
};

/// What a task is about. Failures back off by subject, so that one bad object holds up no other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Subject {
    pub source: Source,
    pub name: Arc<str>,
    pub intent: Intent,
}

/// A read backs off apart from the write that it is to confirm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Intent {
    Write,
    Confirm,
}

impl Subject {
    pub fn new(source: Source, name: impl Into<Arc<str>>) -> Self {
        Self { source, name: name.into(), intent: Intent::Write }
    }

    pub fn of(request: &Request) -> Self {
        Self::new(request.source.clone(), request.id.name.clone())
    }
}

#[derive(Debug, Clone, Hash)]
pub(super) struct Task {
    pub subject: Subject,
    pub lane: Lane,
    pub steps: VecDeque<Step>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    /// Someone is waiting for it.
    Urgent,
    /// It makes a member or its companions, and a failure is the pool's refusal.
    Creation {
        slot: Option<String>,
    },
    Background,
}

#[derive(Debug, Clone, Hash)]
pub(super) struct Step {
    pub request: Request,
    pub purpose: Purpose,
    /// For a read, what it must show for the task to go on.
    pub expect: Option<Expect>,
}

/// Why a request is made: for logs, metrics and Events.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// Of interest only in the log, under this reason.
    Routine(&'static str),
    Created,
    Deleted(DeleteReason),
    Bound {
        member: Arc<str>,
        waiting_since: Time,
    },
    Expired(ExpireReason),
    Lost,
}

impl Purpose {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Routine(reason) => reason,
            Self::Created => "Fill",
            Self::Deleted(reason) => reason.as_str(),
            Self::Bound { .. } => "Bound",
            Self::Expired(reason) => reason.as_str(),
            Self::Lost => "Lost",
        }
    }
}

#[derive(Debug, Clone, Hash)]
pub(super) enum Expect {
    /// No object of this UID.
    Gone { uid: Box<str> },
    /// This resourceVersion, or no object at all.
    Unchanged(Option<Box<str>>),
}

impl Expect {
    fn is_met_by(&self, record: Option<&Record>) -> bool {
        match self {
            Self::Gone { uid } => record.is_none_or(|record| record.uid != *uid),
            Self::Unchanged(version) => record.map(|record| &record.resource_version) == version.as_ref(),
        }
    }
}

impl Step {
    /// Whether the object in the reply lets the task go on.
    pub fn check(&self, record: Option<&Record>, is_last: bool) -> Result<(), RequestError> {
        if self.expect.as_ref().is_some_and(|expect| !expect.is_met_by(record)) {
            return Err(RequestError::new(ErrorKind::Outdated, "a live read showed a change"));
        }
        // Without this, a write that the server quietly undoes would be repeated as fast as it can be sent.
        if is_last
            && record.is_some_and(|record| Some(&record.resource_version) == self.request.resource_version.as_ref())
        {
            let message = "the write changed nothing: does the CRD have every field that is written?";
            return Err(RequestError::new(ErrorKind::NotStored, message));
        }
        Ok(())
    }
}

impl Task {
    pub fn next_request(&self) -> Option<&Request> {
        self.steps.front().map(|step| &step.request)
    }

    pub fn new(lane: Lane, request: Request, purpose: Purpose) -> Self {
        Self::empty(lane, Subject::of(&request)).then(request, purpose)
    }

    pub fn empty(lane: Lane, subject: Subject) -> Self {
        Self { subject, lane, steps: VecDeque::new() }
    }

    pub fn then(mut self, request: Request, purpose: Purpose) -> Self {
        self.steps.push_back(Step { request, purpose, expect: None });
        self
    }

    /// Puts a live read first, since a watch may lag by any amount.
    pub fn only_if(mut self, source: Source, id: Id, expect: Expect) -> Self {
        let request = Request::new(source, id, Verb::Get);
        self.steps.push_front(Step { request, purpose: Purpose::Routine("Confirm"), expect: Some(expect) });
        self
    }

    /// Our own write moves an object's resourceVersion on, and later steps build on exactly that.
    pub fn follow(&mut self, source: &Source, written: &Record) {
        let later = self.steps.iter_mut().map(|step| &mut step.request);
        for request in later.filter(|request| request.source == *source && request.id == written.id) {
            request.resource_version = Some(written.resource_version.clone());
        }
    }
}
