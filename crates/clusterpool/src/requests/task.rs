//! A few requests that are sent in order, and stop at the first that fails.

use std::{collections::VecDeque, sync::Arc};

use clusterpool_core::{DeleteReason, ExpireReason, MonotonicTime, Throttle, Time, unstable::Write};

use super::request::{ErrorKind, Request, RequestError, Verb};
use crate::{
    inputs::PlannedSpec,
    k8s::Id,
    store::{Record, Scope, Source},
};

/// What a task is about. Failures back off by subject, so that one bad object holds up no other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Subject {
    pub source: Source,
    pub name: Arc<str>,
    pub intent: Intent,
}

/// What a task does to its subject. Each backs off apart, so that a refused delete holds up no mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Intent {
    /// `plan` hears of it as a pending write.
    Write(Write),
    ClaimStatus,
    PoolStatus,
    Finalizer,
    /// Its failure has a condition of its own.
    ShownElsewhere,
    /// A read that finds out whether a write worked.
    Confirm,
}

impl Subject {
    pub fn new(source: Source, name: impl Into<Arc<str>>, intent: Intent) -> Self {
        Self { source, name: name.into(), intent }
    }

    pub fn of(request: &Request, write: Write) -> Self {
        Self::new(request.source.clone(), request.id.name.clone(), Intent::Write(write))
    }
}

#[derive(Debug, Clone, Hash)]
pub(crate) struct Task {
    pub subject: Subject,
    pub priority: Priority,
    pub steps: VecDeque<TaskStep>,
    /// Set once it has left its pass for being slow: when the request that was slow was sent.
    pub slow_since: Option<MonotonicTime>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Priority {
    /// Someone is waiting for it.
    Urgent,
    /// It makes a member or its companions, and a failure is the pool's refusal.
    Creation {
        slot: Option<String>,
        /// The member is of the last good version, and not of the current one.
        is_last_good: bool,
    },
    Background,
}

#[derive(Debug, Clone, Hash)]
pub(crate) struct TaskStep {
    pub request: Request,
    pub purpose: Purpose,
    /// For a read or a dry run, what it must show for the task to go on.
    pub expect: Option<Expect>,
}

/// Why a request is made: for logs, metrics and Events.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// Of interest only in the log, under this reason.
    Routine(&'static str),
    /// The last request of a dry run of this spec.
    DryRun(Option<PlannedSpec>),
    Created,
    Marked,
    Powered {
        awake: bool,
    },
    Deleted {
        reason: DeleteReason,
        /// What was wrong with the member, in its provisioner's words.
        cause: Option<String>,
        holder: Option<Holder>,
    },
    Bound {
        holder: Option<Holder>,
        member: Arc<str>,
        waiting_since: Time,
        member_ready_since: Option<Time>,
    },
    Expired(ExpireReason),
    /// A claim is told, in these words, that its member has stopped being ready.
    Unready(String),
    Lost,
}

/// Who has or had a member, for the log and Events.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    /// The claim. Its namespace is its team.
    pub claim: Id,
    pub job: Option<String>,
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "claim {}/{}", self.claim.namespace, self.claim.name)?;
        self.job.iter().try_for_each(|job| write!(f, " of the job {job}"))
    }
}

impl Purpose {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Routine(reason) => reason,
            Self::DryRun(_) => "DryRun",
            Self::Created => "Fill",
            Self::Powered { awake: true } => "Resume",
            Self::Powered { awake: false } => "Hibernate",
            Self::Marked => "Mark",
            Self::Deleted { reason, .. } => reason.as_str(),
            Self::Bound { .. } => "Bound",
            Self::Expired(reason) => reason.as_str(),
            Self::Unready(_) => clusterpool_core::reasons::MEMBER_NOT_READY,
            Self::Lost => "Lost",
        }
    }
}

#[derive(Debug, Clone, Hash)]
pub(crate) enum Expect {
    /// This UID, or no object at all.
    Uid(Option<Box<str>>),
    /// For a dry run: that it is accepted, or that only its name is taken.
    Acceptable,
    /// For a dry run before a delete: the same, or that only a quota is full, since the delete will make room.
    AcceptableOnceThereIsRoom,
    /// This resourceVersion, or no object at all.
    Unchanged(Option<Box<str>>),
    /// A Secret with this key, whose value goes into the next step.
    Key(String),
    /// A Secret or ConfigMap that may be copied, whose content goes into the next step.
    Content,
    /// No object of this name, whether or not it is ours.
    Absent,
}

impl Expect {
    fn is_met_by(&self, record: Option<&Record>) -> bool {
        match self {
            Self::Uid(uid) => record.is_none_or(|record| Some(&record.uid) == uid.as_ref()),
            Self::Acceptable | Self::AcceptableOnceThereIsRoom | Self::Key(_) | Self::Content => true,
            Self::Absent => record.is_none(),
            Self::Unchanged(version) => record.map(|record| &record.resource_version) == version.as_ref(),
        }
    }
}

impl TaskStep {
    /// Whether the task goes on despite this error. A dry run that is inconclusive leaves it to the real create.
    pub fn tolerates(&self, error: &RequestError) -> bool {
        // An embedder may have granted no right on Secrets.
        if self.request.source == Source::Leftovers {
            return error.kind == ErrorKind::Status(403);
        }
        if matches!(self.expect, Some(Expect::AcceptableOnceThereIsRoom)) {
            return error.kind == ErrorKind::Status(409) || Throttle::parse(&error.message).is_some();
        }
        let is_name_taken = error.kind == ErrorKind::Status(409) && matches!(self.expect, Some(Expect::Acceptable));
        matches!(self.request.verb, Verb::DryRun(_))
            && !matches!(self.request.source, Source::Members(_))
            && (error.may_have_worked() || is_name_taken)
    }

    /// Whether the object in the reply lets the task go on.
    pub fn check(&self, record: Option<&Record>, must_change: bool) -> Result<(), RequestError> {
        if self.expect.as_ref().is_some_and(|expect| !expect.is_met_by(record)) {
            return Err(RequestError::new(ErrorKind::Outdated, "a live read showed a change"));
        }
        // Without this, a write that the server quietly undoes would be repeated as fast as it can be sent.
        if must_change
            && record.is_some_and(|record| Some(&record.resource_version) == self.request.resource_version.as_ref())
        {
            let message = "the write changed nothing: does the CRD have every field that is written?";
            return Err(RequestError::new(ErrorKind::NotStored, message));
        }
        Ok(())
    }
}

impl Task {
    pub fn about(mut self, intent: Intent) -> Self {
        self.subject.intent = intent;
        self
    }

    /// For a task about a claim, which `plan` may know by a longer name than its own.
    pub fn named(mut self, claim: &str) -> Self {
        self.subject.name = claim.into();
        self
    }

    pub fn touches(&self, source: &Source, id: &Id) -> bool {
        self.steps.iter().any(|step| step.request.source == *source && step.request.id == *id)
    }

    /// The namespace of the claim that it is about, if that is not its scope's own.
    pub fn team(&self, scope: &Scope) -> Option<&Arc<str>> {
        let is_for_claim = |request: &&Request| {
            matches!(request.source, Source::Claims | Source::Copies | Source::Roles | Source::RoleBindings)
        };
        let requests = self.steps.iter().map(|step| &step.request).filter(is_for_claim);
        requests.map(|request| &request.id.namespace).find(|namespace| *namespace != scope.namespace())
    }

    /// Whether it has made a namespace for the member that it is to create. To drop it now would waste that namespace.
    pub fn has_made_namespace(&self, scope: &Scope) -> bool {
        self.subject.intent == Intent::Write(Write::Create)
            && self.steps.back().is_some_and(|step| step.request.id.namespace != *scope.namespace())
            && self.steps.iter().all(|step| step.request.source != Source::MemberNamespaces)
    }

    pub fn slot(&self) -> Option<&str> {
        if let Priority::Creation { slot, .. } = &self.priority { slot.as_deref() } else { None }
    }

    pub fn next_request(&self) -> Option<&Request> {
        self.steps.front().map(|step| &step.request)
    }

    pub fn new(priority: Priority, request: Request, purpose: Purpose) -> Self {
        Self::empty(priority, Subject::of(&request, Write::Other)).then(request, purpose)
    }

    pub fn empty(priority: Priority, subject: Subject) -> Self {
        Self { subject, priority, steps: VecDeque::new(), slow_since: None }
    }

    pub fn then(mut self, request: Request, purpose: Purpose) -> Self {
        self.steps.push_back(TaskStep { request, purpose, expect: None });
        self
    }

    /// Puts a live read first, since a watch may lag by any amount.
    pub fn only_if(mut self, source: Source, id: Id, expect: Expect) -> Self {
        let request = Request::new(source, id, Verb::Get);
        self.steps.push_front(TaskStep { request, purpose: Purpose::Routine("Confirm"), expect: Some(expect) });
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
