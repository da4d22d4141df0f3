//! All that the engine asks of the API server, and all that it can hear back.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::{
    k8s::{Id, Raw},
    store::{Record, Source},
};

#[derive(Debug, Clone, Hash)]
pub(crate) struct Request {
    pub source: Source,
    pub id: Id,
    pub verb: Verb,
    /// The write fails unless the object still has this UID.
    pub uid: Option<Box<str>>,
    /// The write fails unless the object is unchanged.
    pub resource_version: Option<Box<str>>,
}

#[derive(Debug, Clone, Hash)]
pub(crate) enum Verb {
    /// A live read, which no cache answers.
    Get,
    Create(Value),
    /// A create that the server checks, and does not store.
    DryRun(Value),
    /// A JSON merge patch.
    Patch(Value),
    PatchStatus(Value),
    Delete,
}

impl Verb {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Get | Self::DryRun(_))
    }

    /// The object or patch, if it may hold metadata.
    pub fn metadata_sent(&self) -> Option<&Value> {
        match self {
            Self::Create(sent) | Self::DryRun(sent) | Self::Patch(sent) => Some(sent),
            Self::Get | Self::PatchStatus(_) | Self::Delete => None,
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create(_) => "create",
            Self::DryRun(_) => "try creating",
            Self::Patch(_) => "patch",
            Self::PatchStatus(_) => "patch status of",
            Self::Delete => "delete",
        }
    }
}

impl Request {
    /// A request with no precondition: a read, or a create, which its name guards.
    pub fn new(source: Source, id: Id, verb: Verb) -> Self {
        Self { source, id, verb, uid: None, resource_version: None }
    }

    /// A write that fails unless the object is exactly as it was when the decision was made.
    pub fn on(source: Source, record: &Record, verb: Verb) -> Self {
        let (uid, resource_version) = (Some(record.uid.clone()), Some(record.resource_version.clone()));
        Self { source, id: record.id.clone(), verb, uid, resource_version }
    }

    /// The body as it goes on the wire, with the preconditions in it.
    pub fn body(&self) -> Option<Value> {
        let given = [("uid", &self.uid), ("resourceVersion", &self.resource_version)];
        let preconditions = given.into_iter().filter_map(|(field, value)| Some((field, value.as_deref()?)));
        let mut patch = match &self.verb {
            Verb::Get => return None,
            Verb::Create(object) | Verb::DryRun(object) => return Some(object.clone()),
            Verb::Delete => {
                return Some(
                    json!({"propagationPolicy": "Background", "preconditions": preconditions.collect::<Value>()}),
                );
            }
            Verb::Patch(patch) => patch.clone(),
            Verb::PatchStatus(status) => json!({"status": status}),
        };
        for (field, value) in preconditions {
            patch["metadata"][field] = value.into();
        }
        Some(patch)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Reply {
    /// It worked, and the object is now like this.
    Object(Raw),
    /// It worked, and there is no such object.
    Gone,
    Failed(RequestError),
}

impl Reply {
    /// Reads the object that came back. A write that ends an object's life also returns it, one last time.
    pub fn of(request: &Request, object: Raw) -> Self {
        let ends_it = match request.verb {
            // A namespace has its finalizers in its spec, and only the namespace controller ends it.
            _ if request.source == Source::MemberNamespaces => false,
            Verb::Get | Verb::Create(_) | Verb::DryRun(_) => false,
            Verb::Delete => !object.lingers(),
            Verb::Patch(_) | Verb::PatchStatus(_) => object.is_deleting() && !object.lingers(),
        };
        if ends_it { Self::Gone } else { Self::Object(object) }
    }
}

#[derive(Debug, Clone, Hash)]
pub(crate) struct RequestError {
    pub kind: ErrorKind,
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: TimeDelta,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ErrorKind {
    /// The server answered with this HTTP status.
    Status(u16),
    /// No answer came, or none that could be read.
    NoAnswer,
    /// The error arose before anything was sent.
    NotSent,
    /// A live read showed that the plan was made on an old view.
    Outdated,
    /// The server accepted the write, but its reply does not show it.
    NotStored,
    /// A live read showed something that a slot's last member left.
    Leftover,
}

impl RequestError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: TimeDelta::zero() }
    }

    pub fn not_sent(message: String) -> Self {
        Self::new(ErrorKind::NotSent, message)
    }

    pub fn may_have_worked(&self) -> bool {
        matches!(self.kind, ErrorKind::NoAnswer | ErrorKind::Status(408 | 500..))
    }

    pub fn is_rate_limit(&self) -> bool {
        self.kind == ErrorKind::Status(429)
    }

    /// Whether it may pass by itself.
    pub fn is_transient(&self) -> bool {
        self.may_have_worked() || self.is_rate_limit()
    }

    /// The object is not as we thought: changed, gone, replaced or already there.
    pub fn shows_stale_view(&self) -> bool {
        matches!(self.kind, ErrorKind::Outdated | ErrorKind::Status(404 | 409))
    }
}
