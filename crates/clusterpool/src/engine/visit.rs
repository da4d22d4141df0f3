//! All that the engine asks of a member, and all that it can hear back.

use std::sync::Arc;

use clusterpool_core::vetting::Setback;

use crate::{
    api::{ReadinessCheck, SecretKeyRef},
    cache::Scope,
    spec::Manifest,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct VisitTicket {
    pub pool: Scope,
    pub member: Arc<str>,
    /// Tells it from a visit to the same member that was recalled.
    pub(super) number: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Visit {
    pub ticket: VisitTicket,
    pub kubeconfig: Option<SecretKeyRef>,
    pub job: Job,
}

#[derive(Debug, Clone)]
pub(crate) enum Job {
    /// Earlier visits have applied the first `applied`.
    Apply { manifests: Arc<[Manifest]>, applied: usize },
    /// Each with its place in the spec.
    Probe(Vec<(usize, ReadinessCheck)>),
}

#[derive(Debug, Clone)]
pub(crate) struct VisitReport {
    /// How many manifests have been applied in all.
    pub applied: usize,
    pub result: Result<(), Setback>,
}
